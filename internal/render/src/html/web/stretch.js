// Adds up what a GPU did in a stretch of time, a gap or a step.

import { isMerged, lengthOf, stepOf, stretchOf, submittedAt } from "./data.js";
import { firstAbove } from "./lane.js";

/** @import { Item, Model, Stretch } from "./data.js" */

/** @typedef {{name: string, color: string, ns: number, item: Item}} Sum The time of one name, and its longest event. */

/** Times by name. */
export class Sums {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    /** @type {Map<string, Sum>} */
    this.byName = new Map();
    this.ns = 0;
    /** A part of a merged block was counted in proportion to its length. */
    this.isEstimate = false;
  }

  /**
   * Adds what an event has of a stretch.
   * @param {Item} item
   * @param {Stretch} stretch
   */
  add(item, [from, to]) {
    const { lane, index } = item;
    const inside = Math.min(to, lane.end[index]) - Math.max(from, lane.start[index]);
    if (inside <= 0) return;
    if (!isMerged(item)) return this.addTo(this.model.kindOf(item), inside, item);
    const share = inside / lengthOf(item);
    this.isEstimate ||= share < 1;
    if (lane.track.role === "work") {
      return this.addTo({ name: "merged work", color: "unknown" }, share * (lane.busy[index + 1] - lane.busy[index]), item);
    }
    const figures = lane.figuresOf(index);
    for (let at = 0; at < figures.length; at += 2) {
      const { name, color } = this.model.kinds[figures[at]];
      this.addTo({ name: `${name}, in merged events`, color }, share * figures[at + 1], item);
    }
  }

  /**
   * @param {{name: string, color: string}} kind
   * @param {number} ns
   * @param {Item} item
   */
  addTo({ name, color }, ns, item) {
    const sum = this.byName.get(name) ?? { name, color, ns: 0, item };
    sum.ns += ns;
    if (lengthOf(item) > lengthOf(sum.item)) sum.item = item;
    this.byName.set(name, sum);
    this.ns += ns;
  }

  /**
   * Adds all of a device's causes or work in a stretch.
   * @param {"causes" | "work"} role
   * @param {number} device
   * @param {Stretch} stretch
   */
  addAll(role, device, stretch) {
    for (const lane of this.model.lanesOf(role, device)) {
      const [low, high] = lane.within(...stretch);
      for (let index = low; index < high; index++) this.add({ lane, index }, stretch);
    }
    return this;
  }

  longestFirst() {
    return [...this.byName.values()].sort((a, b) => b.ns - a.ns);
  }
}

/**
 * For how much of a stretch a device had any work. Merged work that other work overlaps makes it an estimate.
 * @param {Model} model
 * @param {number} device
 * @param {Stretch} stretch
 */
export function busyTime(model, device, [from, to]) {
  const pieces = model.lanesOf("work", device).flatMap((lane) => {
    const [low, high] = lane.within(from, to);
    return Array.from({ length: high - low }, (_, n) => ({ lane, index: low + n }));
  });
  pieces.sort((a, b) => a.lane.start[a.index] - b.lane.start[b.index]);
  let [ns, covered, coveredIsMerged, isEstimate] = [0, from, false, false];
  for (const piece of pieces.filter(lengthOf)) {
    const { lane, index } = piece;
    const added = Math.min(to, lane.end[index]) - Math.max(covered, lane.start[index]);
    isEstimate ||= added < lengthOf(piece) && (isMerged(piece) || (coveredIsMerged && lane.start[index] < covered));
    if (added <= 0) continue;
    ns += (added / lengthOf(piece)) * (lane.busy[index + 1] - lane.busy[index]);
    [covered, coveredIsMerged] = [lane.end[index], isMerged(piece)];
  }
  return { ns: Math.round(ns), isEstimate };
}

/**
 * The work that was submitted in a step, whenever that ran, and the causes of the gaps before it. That is how
 * the report counts a step's busy and idle time.
 * @param {Model} model
 * @param {Item} step
 */
export function sumsOfStep(model, step) {
  const { device, idleNs, start: from, next: to } = stepOf(step);
  const [causes, work] = [new Sums(model), new Sums(model)];
  for (const lane of [...model.lanesOf("gaps", device), ...model.lanesOf("work", device)]) {
    const sums = lane.track.role === "gaps" ? causes : work;
    for (let index = firstAbove(lane.end, from - 0.5); index < lane.length; index++) {
      if (sums === causes && causes.ns >= idleNs) break;
      const item = { lane, index };
      // When merged events were submitted is not kept, so they count for the step that they are beside.
      const merged = isMerged(item);
      if (merged ? lane.start[index] >= to : submittedAt(item) < from || submittedAt(item) >= to) continue;
      /** @type {Stretch} */
      const counted = merged ? [Math.max(from, lane.start[index]), Math.min(to, lane.end[index])] : stretchOf(item);
      if (sums === causes) causes.addAll("causes", device, counted);
      else work.add(item, counted);
      sums.isEstimate ||= merged;
    }
  }
  return { causes, work };
}
