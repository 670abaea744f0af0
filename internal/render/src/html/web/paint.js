// Draws lanes on a canvas, in a time that depends on its width and not on the number of events.

import { stepOf } from "./data.js";
import { firstAbove } from "./lane.js";
import { clamp, count, duration } from "./util.js";

/** @import { Model } from "./data.js" */
/** @import { Lane } from "./lane.js" */

/** How strongly the events are drawn that a search does not match. */
const UNMATCHED = 0.3;
/** A counter is a tint, so that its value can be read on it and beside it alike. */
const COUNTER = 0.35;

/** Maps the stretch of time on show to pixels. */
export class Scale {
  /**
   * @param {number} from
   * @param {number} to
   * @param {number} left
   * @param {number} right
   */
  constructor(from, to, left, right) {
    this.from = from;
    this.to = to;
    this.left = left;
    this.right = right;
    /** Nanoseconds in a pixel. */
    this.pixel = (to - from) / Math.max(1, right - left);
  }

  /** @param {number} time */
  x(time) {
    return this.left + (time - this.from) / this.pixel;
  }

  /**
   * The left edge and width of a stretch: never too thin to see, nor far off the canvas.
   * @param {number} from
   * @param {number} to
   */
  box(from, to) {
    const [x, end] = [from, to].map((time) => clamp(this.x(time), -9, this.right + 9));
    return [x, Math.max(2, end - x)];
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x - this.left) * this.pixel;
  }
}

export class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Model} model
   */
  constructor(canvas, model) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("this browser cannot draw on a canvas");
    this.canvas = canvas;
    this.context = context;
    this.model = model;
    this.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    /** @type {Map<string, string>} */
    this.colors = new Map();
    /** @type {Map<Lane, Uint32Array> | undefined} During a search, the events that match. */
    this.matches = undefined;
  }

  /** Clears the canvas, at the screen's own resolution. */
  begin() {
    const { canvas, context } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) => Math.round(n * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
    context.resetTransform();
    context.clearRect(0, 0, width, height);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = this.font;
    context.textBaseline = "middle";
  }

  /**
   * The present theme's value of a colour.
   * @param {string} name
   */
  color(name) {
    let color = name.startsWith("#") ? name : this.colors.get(name);
    if (!color) {
      this.context.fillStyle = getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
      this.colors.set(name, (color = this.context.fillStyle));
    }
    return color;
  }

  /**
   * Writes as much of a text as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  text(text, x, y, room) {
    let shown = text.slice(0, room / 3);
    const width = this.context.measureText(shown).width;
    if (width > room || shown !== text) {
      const fits = Math.floor((shown.length * (room - 10)) / Math.max(width, room));
      if (fits < 3) return;
      shown = `${shown.slice(0, fits)}…`;
    }
    this.context.fillText(shown, x, y, room);
  }

  /**
   * @param {Lane} lane
   * @param {Scale} scale
   * @param {number} top
   * @param {number} height
   */
  lane(lane, scale, top, height) {
    const { context, model } = this;
    const counter = lane.track.role === "counter";
    const range = counter ? lane.weight[lane.heaviest(0, lane.length)] - lane.least || 1 : 1;
    const matches = this.matches?.get(lane);
    const [first, last] = lane.within(scale.from, scale.to);
    // Neighbouring pixels that look alike are one rectangle.
    let run = { x: 0, end: 0, color: "", alpha: 0, height: 0 };
    const flush = () => {
      context.globalAlpha = run.alpha;
      context.fillStyle = run.color;
      context.fillRect(run.x, top + height - run.height, run.end - run.x, run.height);
    };
    /** @type {[number, number, number, boolean][]} */
    const labels = [];

    for (let i = first, next; i < last; i = next) {
      let x = Math.max(scale.left, scale.x(lane.start[i]));
      let end = Math.min(scale.right, scale.x(lane.end[i]));
      let shown = i;
      let alpha = 1;
      next = i + 1;
      if (end - x < 1) {
        // Everything that ends in this pixel is drawn as the heaviest, as strongly as they fill it.
        x = Math.floor(x);
        end = x + 1;
        next = Math.max(next, firstAbove(lane.end, scale.time(end), i));
        shown = lane.heaviest(i, next);
        const filled = (lane.busy[next] - lane.busy[i]) / scale.pixel;
        if (filled > 0) alpha = 0.5 + 0.5 * Math.min(1, filled);
        if (Math.abs(alpha - run.alpha) < 0.06) alpha = run.alpha;
      } else if (lane.count[i] > 1) {
        alpha = 0.6;
      }
      // A match is drawn in full, even where a heavier event shares its pixel.
      const match = matches?.[firstAbove(matches, i - 1)] ?? next;
      const faded = this.matches !== undefined && match >= next && !["steps", "gaps"].includes(lane.track.role);
      if (match < next && !counter) [shown, alpha] = [match, 1];
      if (faded) alpha *= UNMATCHED;
      if (counter) alpha *= COUNTER;
      if (end - x > 26 && height > 10) labels.push([i, x, end, faded]);
      else if (lane.start[shown] === lane.end[shown] && !counter) {
        // An instant is a tick, with its name after it if there is room.
        end = x + 2;
        const free = next < last ? scale.x(lane.start[next]) : scale.right;
        if (free - x > 40 && height > 10) labels.push([shown, x, free, faded]);
      }
      if (end - x > 3 && !counter) end -= 0.75;
      const color = this.color(model.kinds[lane.kind[shown]].color);
      const tall = counter ? 1 + Math.round(((height - 1) * (lane.weight[shown] - lane.least)) / range) : height;
      if (x <= run.end && color === run.color && alpha === run.alpha && tall === run.height) {
        run.end = end;
      } else {
        flush();
        run = { x, end, color, alpha, height: tall };
      }
    }
    flush();
    context.globalAlpha = 1;
    for (const [index, x, end, faded] of labels) {
      context.fillStyle = faded ? this.color("muted") : this.ink(lane, index);
      this.text(this.label(lane, index, end - x - 8), x + 5, top + height / 2 + 0.5, end - x - 8);
    }
  }

  /**
   * The colour of an event's label.
   * @param {Lane} lane
   * @param {number} index
   */
  ink(lane, index) {
    const onBackground = lane.start[index] === lane.end[index] || lane.count[index] > 1 || lane.track.role === "counter";
    return onBackground ? this.color("text") : inkOn(this.color(this.model.kindOf({ lane, index }).color));
  }

  /**
   * @param {Lane} lane
   * @param {number} index
   * @param {number} room
   */
  label(lane, index, room) {
    const [{ name }, role] = [this.model.kindOf({ lane, index }), lane.track.role];
    if (lane.count[index] > 1) return `${count(lane.count[index])} merged`;
    if (role === "gaps") return room < 42 ? "" : duration(lane.end[index] - lane.start[index]);
    if (role === "counter") return lane.weight[index].toLocaleString("en", { maximumSignificantDigits: 12 });
    return role === "steps" ? `#${stepOf({ lane, index }).number} ${name}` : name;
  }

  /**
   * A curve from an instant in one lane to an instant in another.
   * @param {Scale} scale
   * @param {{time: number, y: number}} from
   * @param {{time: number, y: number}} to
   */
  link(scale, from, to) {
    const [x0, x1] = [from, to].map(({ time }) => clamp(scale.x(time), -1e5, 1e5));
    const middle = (from.y + to.y) / 2;
    this.context.moveTo(x0, from.y);
    this.context.bezierCurveTo(x0, middle, x1, middle, x1, to.y);
  }
}

/**
 * The colour of text on a background.
 * @param {string} background `#rrggbb`.
 */
function inkOn(background) {
  const rgb = parseInt(background.slice(1), 16);
  const brightness = 0.299 * (rgb >> 16) + 0.587 * ((rgb >> 8) & 255) + 0.114 * (rgb & 255);
  return brightness > 138 ? "#14171c" : "#ffffff";
}
