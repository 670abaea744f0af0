// The timeline's events, decoded from the JSON that `data.rs` writes, and the links between them.

import { Lane, firstAbove } from "./lane.js";

/**
 * What events of one sort have in common.
 * @typedef {object} Kind
 * @property {string} name
 * @property {string} what A few words, such as "Kernel".
 * @property {string} color `#rrggbb`, or the name of a CSS variable.
 * @property {[string, string][]} facts
 * @property {number[]} groups The groups of the tables' rows that count it.
 */

/** @typedef {[number[], number[]]} PackedKind Its name, `what`, colour and facts as numbers of texts; its groups. */

/** @typedef {[number, number]} Stretch A start and an end. */

/** @typedef {"spans" | "ranges" | "calls" | "events" | "waits" | "samples"} ThreadRole */

/**
 * @typedef {object} TrackData
 * @property {string} group The device or thread.
 * @property {string} name
 * @property {"steps" | "gaps" | "causes" | "work" | "counter" | "bars" | ThreadRole} role
 * @property {number} owner The index of the device or thread.
 * @property {[number, string][]} lanes How many events each has, and their bytes in base64.
 */

/**
 * @typedef {object} TimelineData
 * @property {Stretch} extent From the first event to the last.
 * @property {Stretch} work The same for the GPUs' work, if there is any.
 * @property {Stretch | null} steady The steps past warm-up.
 * @property {Stretch | null} typical One of those.
 * @property {PackedKind[]} kinds
 * @property {string[]} texts
 * @property {TrackData[]} tracks
 * @property {number[][]} groups The links of rows that are about the same name.
 * @property {number[][]} targets For each link, the start and the length of its event, and the tracks that may have it.
 */

/** @typedef {{lane: Lane, index: number}} Item One event. */

/**
 * @param {Item} item
 * @returns {Stretch}
 */
export function stretchOf({ lane, index }) {
  return [lane.start[index], lane.end[index]];
}

/** @param {Item} item */
export function lengthOf({ lane, index }) {
  return lane.end[index] - lane.start[index];
}

/** @param {Item} item */
export function isMerged({ lane, index }) {
  return lane.count[index] > 1;
}

/**
 * @param {Item | undefined} a
 * @param {Item | undefined} b
 */
export function isSame(a, b) {
  return a?.lane === b?.lane && a?.index === b?.index;
}

/**
 * A step's figures. A host that runs ahead begins the `next` step before this one's `ns` are over.
 * @param {Item} step
 */
export function stepOf({ lane, index }) {
  const [place, device, busyNs, idleNs, untilNext, ns] = lane.figuresOf(index);
  const start = lane.start[index];
  return { number: place + 1, device, busyNs, idleNs, start, next: start + untilNext, ns };
}

/**
 * When a piece of work was submitted, or the work that ends a gap. Failing that, when that work began.
 * @param {Item} item
 */
export function submittedAt({ lane, index }) {
  if (lane.thread[index] >= 0) return lane.originTime[index];
  return lane.track.role === "gaps" ? lane.end[index] : lane.start[index];
}

/** Every lane, and the links between their events. */
export class Model {
  /** @param {TimelineData} data */
  constructor(data) {
    this.data = data;
    this.lanes = data.tracks.flatMap((track) => track.lanes.map((lane) => new Lane(track, lane, data.texts)));
    /** @type {Kind[]} */
    this.kinds = data.kinds.map(([words, groups]) => {
      const [name, what, color, ...rest] = words.map((word) => data.texts[word]);
      return { name, what, color, groups, facts: rest.flatMap((text, at) => (at % 2 ? [] : [[text, rest[at + 1]]])) };
    });
    /** @type {Map<string, Lane[]>} */
    this.roles = new Map();
    for (const lane of this.lanes) {
      for (const key of [lane.track.role, `${lane.track.role} ${lane.track.owner}`]) {
        if (!this.roles.get(key)?.push(lane)) this.roles.set(key, [lane]);
      }
    }
  }

  /**
   * @param {TrackData["role"]} role
   * @param {number} [owner]
   */
  lanesOf(role, owner) {
    return this.roles.get(owner === undefined ? role : `${role} ${owner}`) ?? [];
  }

  /** @param {Item} item */
  kindOf({ lane, index }) {
    return this.kinds[lane.kind[index]];
  }

  /**
   * The links of the rows that count an event. Each GPU has its own rows of causes.
   * @param {Item} item
   */
  rowsOf(item) {
    const [{ groups, targets, tracks }, { track }] = [this.data, item.lane];
    const links = this.kindOf(item).groups.flatMap((group) => groups[group]);
    return track.role === "causes" ? links.filter((link) => tracks[targets[link][2]] === track) : links;
  }

  /**
   * The event that a link leads to. If that was merged, it is the block; if it is not drawn, there is none.
   * @param {number} link
   * @returns {{stretch: Stretch, item?: Item}}
   */
  target(link) {
    const [start, ns, ...tracks] = this.data.targets[link];
    /** @type {Stretch} */
    const stretch = [start, start + ns];
    for (const track of tracks.map((track) => this.data.tracks[track])) {
      const around = this.lanes.flatMap((lane) => {
        const [low, high] = lane.track === track ? lane.within(start - 0.5, start) : [0, 0];
        const touching = Array.from({ length: high - low }, (_, n) => ({ lane, index: low + n }));
        return touching.filter(({ index }) =>
          lane.end[index] >= start + ns || (track.role === "steps" && lane.start[index] === start),
        );
      });
      // A link may be to a part of a sleep, to the instant at which a counter took a value, or to a step that
      // the next cuts short.
      const mayDiffer = ["steps", "waits", "samples", "counter"].includes(track.role);
      const exact = around.filter((item) => item.lane.start[item.index] === start && lengthOf(item) === ns);
      const item =
        exact.find((item) => this.rowsOf(item).includes(link)) ??
        exact.at(-1) ??
        around.filter((item) => mayDiffer || isMerged(item)).at(-1);
      if (item) return { stretch, item };
    }
    return { stretch };
  }

  /**
   * The call that submitted a piece of work.
   * @param {Item} work
   * @returns {Item | undefined}
   */
  launchOf({ lane: { track, thread, originTime }, index: work }) {
    for (const lane of this.lanesOf("calls", track.role === "work" ? thread[work] : -1)) {
      const index = firstAbove(lane.start, originTime[work]) - 1;
      if (lane.start[index] === originTime[work] && lane.count[index] === 1) return { lane, index };
    }
    return undefined;
  }

  /**
   * The events that one leads to: a call's work, work's call, or the work that ended a gap.
   * @param {Item} item
   * @returns {Item[]}
   */
  linked(item) {
    const { role, owner } = item.lane.track;
    /** @type {Item[]} */
    const found = [];
    if (item.lane.count[item.index] > 1) return found;
    if (role === "work") {
      const launch = this.launchOf(item);
      if (launch) found.push(launch);
    } else if (role === "calls") {
      const start = item.lane.start[item.index];
      for (const lane of this.lanesOf("work")) {
        for (let index = -1; (index = lane.originTime.indexOf(start, index + 1)) >= 0; ) {
          if (lane.thread[index] === owner) found.push({ lane, index });
        }
      }
    } else if (role === "gaps") {
      const end = item.lane.end[item.index];
      for (const lane of this.lanesOf("work", owner)) {
        const index = firstAbove(lane.start, end) - 1;
        if (lane.start[index] === end) found.push({ lane, index });
      }
    }
    return found;
  }
}
