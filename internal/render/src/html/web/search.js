// Finds events by name, counts them, and goes from one to the next in either direction.

import { isSame, stretchOf } from "./data.js";
import { firstAbove } from "./lane.js";
import { byId, count } from "./util.js";

/** @import { Item } from "./data.js" */
/** @import { Lane } from "./lane.js" */
/** @import { Timeline } from "./timeline.js" */

/** Matches are in order of their start and, where that is the same, from the top lane down. */
export class Search {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.input = byId("search", HTMLInputElement);
    /** @type {Map<Lane, Uint32Array>} The matches in each lane that has any, from the top down. */
    this.matches = new Map();
    this.total = 0;
    /** @type {Item | undefined} The match that was last gone to. */
    this.current = undefined;
    this.hasMerged = timeline.model.lanes.some((lane) => lane.count.some((n) => n > 1));

    this.input.addEventListener("input", () => this.find(this.input.value));
    this.input.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") this.go(shiftKey ? -1 : 1);
      if (key !== "Escape") return;
      this.find("");
      timeline.canvas.focus({ preventScroll: true });
    });
    byId("next", HTMLElement).addEventListener("click", () => this.go(1));
    byId("previous", HTMLElement).addEventListener("click", () => this.go(-1));
    this.report();
  }

  /** @param {string} text */
  find(text) {
    const [{ model, painter }, query] = [this.timeline, text.toLowerCase()];
    if (this.input.value !== text) this.input.value = text;
    const isMatch = model.kinds.map(({ name }) => query !== "" && name.toLowerCase().includes(query));
    [this.matches, this.total, this.current] = [new Map(), 0, undefined];
    for (const lane of isMatch.includes(true) ? model.lanes : []) {
      const found = [];
      for (let index = 0; index < lane.length; index++) if (isMatch[lane.kind[index]]) found.push(index);
      if (found.length) this.matches.set(lane, Uint32Array.from(found));
      this.total += found.length;
    }
    painter.matches = this.total ? this.matches : undefined;
    this.report();
    this.timeline.invalidate();
    this.timeline.afterChange();
  }

  /**
   * Goes to the next match or the one before, starting from the view and going round at the ends.
   * @param {1 | -1} direction
   */
  go(direction) {
    const { timeline, current } = this;
    if (!this.total) return;
    const goesOn = current && isSame(current, timeline.selected);
    if (!goesOn) timeline.beforeJump();
    const [time, item] = goesOn ? [stretchOf(current)[0], current] : [direction > 0 ? timeline.from : timeline.to];
    this.current = this.neighbour(direction, time, item) ?? this.neighbour(direction, -direction * Infinity);
    if (this.current) timeline.frame(this.current);
    byId("timeline", HTMLElement).scrollIntoView({ block: "start" });
    this.report();
  }

  /**
   * For each lane, how many of its matches come before an instant, or before a match that starts then.
   * @param {number} time
   * @param {Item} [item]
   */
  countsBefore(time, item) {
    let isAbove = item !== undefined;
    return [...this.matches].map(([lane, found]) => {
      isAbove &&= lane !== item?.lane;
      const events = lane === item?.lane ? item.index : firstAbove(lane.start, isAbove ? time : Math.ceil(time) - 0.5);
      return { lane, found, before: firstAbove(found, events - 1) };
    });
  }

  /**
   * The nearest match on one side of the same.
   * @param {1 | -1} direction
   * @param {number} time
   * @param {Item} [item]
   * @returns {Item | undefined}
   */
  neighbour(direction, time, item) {
    const nearest = this.countsBefore(time, item).flatMap(({ lane, found, before }) => {
      const index = found[direction < 0 ? before - 1 : before + Number(lane === item?.lane)];
      return index === undefined ? [] : [{ lane, index }];
    });
    return nearest.sort((a, b) => stretchOf(a)[0] - stretchOf(b)[0]).at(direction < 0 ? -1 : 0);
  }

  report() {
    const { current, total, input } = this;
    let words = `${count(total)} ${total === 1 ? "match" : "matches"}`;
    if (current) {
      const before = this.countsBefore(stretchOf(current)[0], current).reduce((sum, lane) => sum + lane.before, 0);
      words = `${count(before + 1)} of ${count(total)}`;
    }
    byId("matches", HTMLElement).textContent = input.value && words + (this.hasMerged ? "; merged events may hide more" : "");
    input.classList.toggle("fruitless", input.value !== "" && !total);
    for (const id of ["previous", "next"]) byId(id, HTMLButtonElement).disabled = !total;
  }
}
