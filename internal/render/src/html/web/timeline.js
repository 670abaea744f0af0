// The timeline: what is in view, and what is selected.

import { chainOf } from "./chain.js";
import { isMerged, lengthOf, stepOf, stretchOf } from "./data.js";
import { describe, describeStretch, summarize } from "./details.js";
import { AXIS, HEADING, draw } from "./draw.js";
import { Overview } from "./overview.js";
import { Painter, Scale } from "./paint.js";
import { byId, clamp, duration, padded } from "./util.js";

/** @import { Item, Model, Stretch, TrackData } from "./data.js" */
/** @import { Lane } from "./lane.js" */

/** @type {Record<string, number | undefined>} */
const HEIGHTS = { counter: 30, causes: 24, gaps: 15, steps: 15 };
/** The roles of the tracks that are shown even with no event in view. */
const ALWAYS_SHOWN = ["steps", "gaps", "causes"];
const NARROWEST_NS = 20;
/** Work is shown with its launch if that makes the view no more than this many times as long. */
const NEAR = 20;

export class Timeline {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.scroller = byId("scroller", HTMLElement);
    this.canvas = byId("lanes", HTMLCanvasElement);
    this.overview = new Overview(model);
    this.painter = new Painter(this.canvas, model);
    /** The stretch of time in view. */
    this.from = 0;
    this.to = 1;
    /** @type {Item | undefined} */
    this.selected = undefined;
    /** @type {Stretch | undefined} What is selected, if that is no event. */
    this.stretch = undefined;
    /** @type {Item[]} */
    this.linked = [];
    /** @type {Item[]} The waits behind the selection, and then their culprit. */
    this.chain = [];
    /** @type {Stretch | undefined} The stretch being swept out with the pointer. */
    this.sweep = undefined;
    this.pending = false;
    /** Is called before a move that the browser's Back button should undo. */
    this.beforeJump = () => {};
    /** Is called after any change to the view or the selection. */
    this.afterChange = () => {};

    /** @type {{name: string, top: number}[]} */
    this.headings = [];
    /** @type {Set<Lane>} The lanes that take up room. */
    this.open = new Set();
    this.scroller.addEventListener("scroll", () => this.invalidate());
    new ResizeObserver(() => this.invalidate()).observe(this.canvas);
    this.reset();
    this.select(undefined);
  }

  /** Shows a typical step or, with no steps, all of the GPUs' work. */
  reset() {
    const { typical, work } = this.model.data;
    if (typical) this.fit(...typical);
    else this.fit(...work, 0.01);
  }

  /** Makes room for each lane that has events in view. Only `fit` takes it back, so that little jumps. */
  arrange() {
    this.headings = [];
    let top = AXIS;
    /** @type {TrackData | undefined} */
    let above;
    for (const lane of this.model.lanes) {
      const [{ track }, [low, high]] = [lane, lane.within(this.from - 1, this.to)];
      if (low < high || (ALWAYS_SHOWN.includes(track.role) && track !== above)) this.open.add(lane);
      [lane.top, lane.height] = [top, 0];
      if (!this.open.has(lane)) continue;
      if (track.group !== above?.group) {
        if (above) top += 5;
        this.headings.push({ name: track.group, top });
        top += HEADING + 4;
      } else if (track !== above && above.role !== "gaps") {
        top += 4;
      }
      [lane.top, lane.height, above] = [top, HEIGHTS[track.role] ?? 19, track];
      top += lane.height + 1;
    }
    this.scroller.style.setProperty("--full", `${Math.max(top + 6, 120)}px`);
  }

  get scale() {
    const width = this.canvas.clientWidth;
    return new Scale(this.from, this.to, Math.round(Math.min(128, width / 4)), width);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const whole = padded(this.model.data.extent);
    const width = clamp(to - from, NARROWEST_NS, whole.to - whole.from);
    this.from = clamp((from + to - width) / 2, whole.from, whole.to - width);
    this.to = this.from + width;
    Object.assign(this.canvas.dataset, { from: this.from, to: this.to });
    byId("span", HTMLElement).textContent = `${duration(width)} in view`;
    this.arrange();
    this.invalidate();
    this.afterChange();
  }

  /**
   * Shows a stretch, with a share of its length to spare on each side.
   * @param {number} from
   * @param {number} to
   * @param {number} [spare]
   */
  fit(from, to, spare = 0.3) {
    const margin = to > from ? (to - from) * spare : 5000;
    this.open.clear();
    this.show(from - margin, to + margin);
  }

  /**
   * @param {number} factor Below 1 to zoom in.
   * @param {number} [anchor] The instant that stays put: by default the selection, or the middle.
   */
  zoom(factor, anchor) {
    const middle = this.selection && middleOf(this.selection);
    anchor ??= middle !== undefined && middle > this.from && middle < this.to ? middle : (this.from + this.to) / 2;
    factor = Math.max(factor, NARROWEST_NS / (this.to - this.from));
    this.show(anchor - (anchor - this.from) * factor, anchor + (this.to - anchor) * factor);
  }

  /** @param {number} ns */
  pan(ns) {
    this.show(this.from + ns, this.to + ns);
  }

  /** The time of whatever is selected. */
  get selection() {
    return this.selected ? stretchOf(this.selected) : this.stretch;
  }

  /**
   * Selects an event, or else a stretch of time, or else nothing.
   * @param {Item | undefined} item
   * @param {Stretch} [stretch]
   */
  select(item, stretch) {
    this.selected = item;
    this.stretch = item ? undefined : stretch;
    this.linked = item ? this.model.linked(item) : [];
    this.chain = item ? chainOf(this.model, item) : [];
    const panel = byId("details", HTMLElement);
    /** @type {(next: Item) => void} */
    const visit = (next) => {
      this.beforeJump();
      this.visit(next);
    };
    if (item) panel.replaceChildren(...describe(this.model, item, this, visit));
    else if (stretch) panel.replaceChildren(...describeStretch(this.model, stretch, visit));
    else panel.replaceChildren("Select an event, or drag along the ruler to select a stretch of time.");
    this.invalidate();
    this.afterChange();
  }

  /**
   * Selects an event, and moves as little as will bring it into view.
   * @param {Item} item
   */
  visit(item) {
    const { lane, index } = item;
    this.select(item);
    if (lane.end[index] < this.from || lane.start[index] > this.to) {
      this.pan(middleOf(stretchOf(item)) - (this.from + this.to) / 2);
    }
    this.scrollTo(lane);
    if (document.activeElement === document.body) this.canvas.focus({ preventScroll: true });
  }

  /** @param {Lane} lane */
  scrollTo(lane) {
    const lowest = lane.top + lane.height + 6 - this.canvas.clientHeight;
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, lowest, lane.top - AXIS - HEADING - 4);
  }

  /**
   * Selects an event and zooms to it.
   * @param {Item} item
   */
  frame(item) {
    this.fit(...surroundingsOf(this.model, item));
    this.visit(item);
  }

  /** Zooms to whatever is selected. */
  frameSelection() {
    if (this.selected) this.frame(this.selected);
    else if (this.stretch) this.fit(...this.stretch, 0.05);
  }

  /**
   * Selects what a link leads to, and zooms to it.
   * @param {number} link
   */
  follow(link) {
    const { item, stretch } = this.model.target(link);
    this.select(item, stretch);
    this.frameSelection();
  }

  /** Scrolls the page to the timeline, and gives it the keyboard. */
  reveal() {
    byId("timeline", HTMLElement).scrollIntoView({ block: "start" });
    this.canvas.focus({ preventScroll: true });
  }

  /**
   * The event at a point of the canvas.
   * @param {number} x
   * @param {number} y
   * @returns {Item | undefined}
   */
  at(x, y) {
    const [scale, top] = [this.scale, y + this.scroller.scrollTop];
    const lane = this.model.lanes.find((lane) => lane.height && top >= lane.top && top <= lane.top + lane.height);
    if (!lane || x < scale.left || y < AXIS) return undefined;
    for (const reach of [0.5, 4]) {
      const [low, high] = lane.within(scale.time(x - reach), scale.time(x + reach));
      if (low < high) return { lane, index: lane.heaviest(low, high) };
    }
    return undefined;
  }

  /**
   * Shows a tooltip for the event at a point, or hides it.
   * @param {PointerEvent} [pointer]
   */
  hover(pointer) {
    const [tip, item] = [byId("tip", HTMLElement), pointer && this.at(pointer.offsetX, pointer.offsetY)];
    tip.hidden = !item;
    this.canvas.style.cursor = item ? "pointer" : pointer && pointer.offsetY < AXIS ? "text" : "";
    if (!item || !pointer) return;
    tip.replaceChildren(...summarize(this.model, item));
    const x = clamp(pointer.clientX + 12, 0, innerWidth - tip.offsetWidth - 20);
    tip.style.translate = `${x}px ${Math.min(pointer.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }

  /** Forgets the colours, for a new theme. */
  restyle() {
    this.painter.colors.clear();
    this.overview.painter.colors.clear();
    this.invalidate();
  }

  invalidate() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      draw(this);
      this.overview.draw(this.scale);
    });
  }
}

/** @param {Stretch} stretch */
export function middleOf([from, to]) {
  return (from + to) / 2;
}

/**
 * What to show of an event: work with its launch if that is near, and an instant with its nearest neighbour.
 * @param {Model} model
 * @param {Item} item
 * @returns {Stretch}
 */
function surroundingsOf(model, item) {
  const [{ lane, index }, [from, to], launch] = [item, stretchOf(item), model.launchOf(item)];
  if (launch) {
    const [entered] = stretchOf(launch);
    if (to - entered < NEAR * lengthOf(item)) return [Math.min(from, entered), to];
  }
  if (lane.track.role === "steps" && !isMerged(item)) return [from, from + stepOf(item).ns];
  if (to > from) return [from, to];
  const reach = Math.min(...[from - lane.start[index - 1], lane.start[index + 1] - from].filter((ns) => ns > 0));
  return Number.isFinite(reach) ? [from - reach, to + reach] : [from, to];
}
