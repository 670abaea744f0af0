// Drives the timeline from the keyboard, wherever on the page the focus is.

import { isSame } from "./data.js";
import { innerOf, outerOf } from "./nesting.js";
import { middleOf } from "./timeline.js";
import { byId, clamp } from "./util.js";

/** @import { Item } from "./data.js" */
/** @import { Timeline } from "./timeline.js" */

/** Moves the selection from event to event. */
class Walker {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    /** @type {Item[]} The events that `out` has come through, so that `in` goes back the same way. */
    this.trail = [];
  }

  /** @param {1 | -1} direction */
  along(direction) {
    const { selected } = this.timeline;
    if (!selected) return this.across(1);
    this.timeline.visit({ lane: selected.lane, index: clamp(selected.index + direction, 0, selected.lane.length - 1) });
  }

  /**
   * Goes to the next lane that has an event in view.
   * @param {1 | -1} direction
   */
  across(direction) {
    const { selected, selection, from, to, model } = this.timeline;
    const lanes = direction > 0 || !selected ? model.lanes : [...model.lanes].reverse();
    const time = clamp(middleOf(selection ?? [from, to]), from, to);
    for (const lane of lanes.slice(selected ? lanes.indexOf(selected.lane) + 1 : 0)) {
      const [low, high] = lane.within(from, to);
      if (low < high) return this.timeline.visit({ lane, index: clamp(lane.nearest(time), low, high - 1) });
    }
  }

  out() {
    const { selected, model } = this.timeline;
    if (!selected) return this.across(1);
    const outer = outerOf(model, selected);
    if (!outer) return;
    if (!isSame(this.trail.at(-1), selected)) this.trail = [selected];
    this.trail.push(outer);
    this.timeline.visit(outer);
  }

  in() {
    const { selected, model } = this.timeline;
    if (!selected) return this.across(1);
    if (!isSame(this.trail.pop(), selected)) this.trail = [];
    const inner = this.trail.at(-1) ?? innerOf(model, selected);
    if (inner) this.timeline.visit(inner);
  }
}

/** @param {Timeline} timeline */
export function connectKeys(timeline) {
  const [walker, section] = [new Walker(timeline), byId("timeline", HTMLElement)];
  /** @type {Record<string, (() => unknown) | undefined>} These mean nothing else on the page. */
  const anywhere = {
    "+": () => timeline.zoom(2 / 3),
    "-": () => timeline.zoom(3 / 2),
    "a": () => timeline.pan((timeline.from - timeline.to) / 8),
    "d": () => timeline.pan((timeline.to - timeline.from) / 8),
    "0": () => timeline.reset(),
    "l": () => timeline.linked[0] && timeline.visit(timeline.linked[0]),
    "/": () => {
      byId("search", HTMLInputElement).focus();
      byId("search", HTMLInputElement).select();
    },
  };
  Object.assign(anywhere, { "w": anywhere["+"], "=": anywhere["+"], "s": anywhere["-"] });
  /**
   * These are the browser's while the timeline is not in use.
   * @type {Record<string, ((shift: boolean) => unknown) | undefined>}
   */
  const inUse = {
    arrowleft: () => walker.along(-1),
    arrowright: () => walker.along(1),
    arrowup: (shift) => (shift ? walker.across(-1) : walker.out()),
    arrowdown: (shift) => (shift ? walker.across(1) : walker.in()),
    enter: () => timeline.frameSelection(),
    escape: () => timeline.select(undefined),
  };

  document.addEventListener("keydown", (event) => {
    const [key, target] = [event.key.toLowerCase(), event.target instanceof Element ? event.target : document.body];
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.matches("input")) return;
    if (key === "enter" && target.matches("button, a, summary")) return;
    const { top, bottom } = timeline.canvas.getBoundingClientRect();
    const isOnScreen = middleOf([top, bottom]) > 0 && middleOf([top, bottom]) < innerHeight;
    const isInUse = target === timeline.canvas || (isOnScreen && (section.contains(target) || timeline.selection));
    const action = anywhere[key] ?? (isInUse ? inUse[key] : undefined);
    if (!action) return;
    event.preventDefault();
    if (!isOnScreen) timeline.reveal();
    timeline.hover();
    action(event.shiftKey);
  });
}
