// One row of the timeline's events, decoded from the bytes that `lanes.rs` writes.

/** @import { TrackData } from "./data.js" */

/**
 * The first index from `first` on whose value exceeds `limit`.
 * @param {Float64Array | Uint32Array} sorted
 * @param {number} limit
 * @param {number} [first]
 */
export function firstAbove(sorted, limit, first = 0) {
  let low = first;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** One row of events that do not overlap, in time order. */
export class Lane {
  /**
   * @param {TrackData} track
   * @param {[number, string]} encoded
   * @param {string[]} texts
   */
  constructor(track, [length, base64], texts) {
    this.track = track;
    this.length = length;
    /** Where it is drawn. */
    this.top = 0;
    this.height = 0;
    this.start = new Float64Array(length);
    this.end = new Float64Array(length);
    this.kind = new Uint32Array(length);
    /** How many events each stands for: more than one where they were merged. */
    this.count = new Uint32Array(length).fill(1);
    /** An index into the texts, or -1. */
    this.note = new Int32Array(length).fill(-1);
    const links = ["work", "gaps", "waits"].includes(track.role) ? length : 0;
    /** The thread that submitted a piece of work or the work after a gap, or ended a wait (or -1), and when. */
    this.thread = new Int32Array(links).fill(-1);
    this.originTime = new Float64Array(links);
    /** The summed duration of the events before each index. */
    this.busy = new Float64Array(length + 1);
    /** @type {number[]} Each event's figures, if it has any, one after another. */
    this.figures = [];
    /** Where each event's figures begin. */
    this.firstFigure = new Uint32Array(track.role === "steps" || track.role === "causes" ? length + 1 : 0);
    this.decode(atob(base64));

    /** What decides which of several events in one pixel is shown. */
    this.weight = new Float64Array(length);
    this.least = 0;
    for (let i = 0; i < length; i++) {
      const weight = track.role === "counter" ? Number(texts[this.note[i]]) : this.end[i] - this.start[i];
      this.weight[i] = Number.isFinite(weight) ? weight : 0;
      this.least = Math.min(this.least, this.weight[i]);
    }
    /** A segment tree of the heaviest event under each node. */
    this.tree = new Uint32Array(2 * length);
    for (let i = 0; i < length; i++) this.tree[length + i] = i;
    for (let i = length - 1; i > 0; i--) this.tree[i] = this.heavier(this.tree[2 * i], this.tree[2 * i + 1]);
  }

  /** @param {string} bytes */
  decode(bytes) {
    let at = 0;
    const next = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        const byte = bytes.charCodeAt(at++);
        value += (byte & 127) * scale;
        if (!(byte & 128)) return value;
      }
    };
    for (let i = 0, time = 0; i < this.length; i++) {
      time += next();
      let busy = next();
      this.start[i] = time;
      this.end[i] = time + busy;
      const word = next();
      this.kind[i] = word >>> 3;
      if (word & 1) [this.count[i], busy] = [next(), next()];
      if (word & 2) this.note[i] = next();
      if (word & 4) {
        this.thread[i] = next();
        const lead = next();
        this.originTime[i] = time - (lead % 2 ? (1 - lead) / 2 : lead / 2);
      }
      this.busy[i + 1] = this.busy[i] + busy;
      if (this.track.role === "steps" || (this.track.role === "causes" && word & 1)) {
        for (let left = next(); left > 0; left--) this.figures.push(next());
      }
      if (this.firstFigure.length) this.firstFigure[i + 1] = this.figures.length;
    }
  }

  /**
   * For a step, those that `data.rs` lists. For merged parts of gaps, the kind and the time of each cause.
   * @param {number} index
   */
  figuresOf(index) {
    return this.figures.slice(this.firstFigure[index], this.firstFigure[index + 1]);
  }

  /**
   * @param {number} a
   * @param {number} b
   */
  heavier(a, b) {
    return this.weight[b] > this.weight[a] ? b : a;
  }

  /**
   * The heaviest event from `low` up to `high`.
   * @param {number} low
   * @param {number} high
   */
  heaviest(low, high) {
    let best = low;
    for (low += this.length, high += this.length; low < high; low >>= 1, high >>= 1) {
      if (low & 1) best = this.heavier(best, this.tree[low++]);
      if (high & 1) best = this.heavier(best, this.tree[--high]);
    }
    return best;
  }

  /**
   * The indices of the events that touch a stretch of time, as a half-open range.
   * @param {number} from
   * @param {number} to
   * @returns {[number, number]}
   */
  within(from, to) {
    const low = firstAbove(this.end, from);
    return [low, firstAbove(this.start, to, low)];
  }

  /**
   * The event at, or closest to, an instant.
   * @param {number} time
   */
  nearest(time) {
    const after = firstAbove(this.start, time);
    if (after === 0 || after === this.length) return Math.max(0, after - 1);
    return time - this.end[after - 1] <= this.start[after] - time ? after - 1 : after;
  }
}
