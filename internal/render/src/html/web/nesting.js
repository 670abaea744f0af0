// What an event is inside of, and what is inside it.

import { submitterFor } from "./chain.js";
import { isMerged, isSame, lengthOf, stepOf, stretchOf, submittedAt } from "./data.js";
import { firstAbove } from "./lane.js";

/** @import { Item, Model, ThreadRole } from "./data.js" */
/** @import { Lane } from "./lane.js" */

/** @type {ThreadRole[]} Of two events of a thread that have the same times, the one whose role is first is outside. */
const OUTSIDE_FIRST = ["spans", "ranges", "calls", "events", "waits", "samples"];

/**
 * Some of a thread's lanes, from the outside in.
 * @param {Model} model
 * @param {number} thread
 * @param {ThreadRole[]} roles
 */
function threadLanes(model, thread, roles) {
  return roles.flatMap((role) => model.lanesOf(role, thread));
}

/** @param {Item} item */
function isOnThread({ lane }) {
  return OUTSIDE_FIRST.some((role) => role === lane.track.role);
}

/**
 * The events of these lanes that last from `from` until `to`, innermost first.
 * @param {Lane[]} lanes From the outside in.
 * @param {number} from
 * @param {number} to
 */
function spanning(lanes, from, to) {
  const last = lanes.map((lane) => ({ lane, index: firstAbove(lane.start, from) - 1 }));
  const open = last.filter(({ lane, index }) => lane.end[index] > from && lane.end[index] >= to);
  return open.reverse().sort((a, b) => lengthOf(a) - lengthOf(b));
}

/**
 * The events of a thread, with these roles, that one of its events is inside of; innermost first.
 * @param {Model} model
 * @param {Item} item
 * @param {ThreadRole[]} roles
 */
function around(model, item, roles) {
  const [thread, [from, to]] = [item.lane.track.owner, stretchOf(item)];
  const order = threadLanes(model, thread, OUTSIDE_FIRST);
  // A call is made in the ranges that are open when it begins.
  const open = spanning(threadLanes(model, thread, roles), from, item.lane.track.role === "calls" ? from : to);
  return open.filter((other) => {
    const mayBeInside = other.lane.start[other.index] === from && other.lane.end[other.index] <= to;
    return !mayBeInside || order.indexOf(other.lane) < order.indexOf(item.lane);
  });
}

/**
 * The ranges that an event happened in or, if it is work, was submitted in; innermost first.
 * @param {Model} model
 * @param {Item} item
 * @returns {Item[]}
 */
export function rangesOf(model, item) {
  const { lane, index } = item;
  if (isOnThread(item)) return around(model, item, ["spans", "ranges"]);
  const isWork = lane.track.role === "work";
  if (!isWork && lane.track.role !== "causes") return [];
  const [from, to] = isWork ? [submittedAt(item), submittedAt(item)] : stretchOf(item);
  return spanning(threadLanes(model, isWork ? lane.thread[index] : submitterFor(model, item), ["spans", "ranges"]), from, to);
}

/**
 * The step that the host was in from `from` until `to`.
 * @param {Model} model
 * @param {number} from
 * @param {number} [to]
 */
function stepAt(model, from, to = from) {
  const [step] = model.lanesOf("steps").map((lane) => ({ lane, index: firstAbove(lane.start, from) - 1 }));
  if (!step || step.index < 0) return undefined;
  return to <= (isMerged(step) ? stretchOf(step)[1] : stepOf(step).next) ? step : undefined;
}

/**
 * One level out: from work to its call, from there through the ranges, from a cause to its gap, and at last to
 * the step.
 * @param {Model} model
 * @param {Item} item
 * @returns {Item | undefined}
 */
export function outerOf(model, item) {
  const [{ role, owner }, [from, to]] = [item.lane.track, stretchOf(item)];
  if (role === "steps") return undefined;
  if (role === "causes") return spanning(model.lanesOf("gaps", owner), from, from)[0];
  if (role === "gaps") return stepAt(model, submittedAt(item));
  if (role === "work") return model.launchOf(item) ?? rangesOf(model, item)[0] ?? stepAt(model, submittedAt(item));
  const [outer] = isOnThread(item) ? around(model, item, ["spans", "ranges", "calls"]) : [];
  return outer ?? stepAt(model, from, to);
}

/**
 * One level in: the longest of the events that have this one as their `outerOf`.
 * @param {Model} model
 * @param {Item} item
 * @returns {Item | undefined}
 */
export function innerOf(model, item) {
  const [{ role, owner }, [from, to]] = [item.lane.track, stretchOf(item)];
  let lanes = isOnThread(item) ? threadLanes(model, owner, OUTSIDE_FIRST) : [];
  if (role === "gaps") lanes = model.lanesOf("causes", owner);
  if (role === "steps") lanes = model.lanes;
  const longest = lanes.flatMap((lane) => {
    const [low, high] = [firstAbove(lane.start, from - 0.5), firstAbove(lane.end, to)];
    return low < high ? [{ lane, index: lane.heaviest(low, high) }] : [];
  });
  const candidates = role === "calls" ? [...model.linked(item), ...longest] : longest;
  return candidates.sort((a, b) => lengthOf(b) - lengthOf(a)).find((inner) => isSame(outerOf(model, inner), item));
}
