// Follows a wait from thread to thread, to the one that was working.

import { firstAbove } from "./lane.js";

/** @import { Item, Model } from "./data.js" */
/** @import { Lane } from "./lane.js" */

const LONGEST_CHAIN = 16;

/**
 * The waits behind a gap, a part of one or a wait, and then what the last waker was running.
 * @param {Model} model
 * @param {Item} item
 * @returns {Item[]}
 */
export function chainOf(model, item) {
  const { lane, index } = item;
  let [from, to] = [lane.start[index], lane.end[index]];
  /** @type {Item[]} */
  const chain = [];
  let wait = lane.track.role === "waits" ? item : longestWait(model, submitterFor(model, item), from, to);
  while (wait && wait.lane.count[wait.index] === 1 && chain.length < LONGEST_CHAIN) {
    chain.push(wait);
    const waker = wait.lane.thread[wait.index];
    [from, to] = [Math.max(from, wait.lane.start[wait.index]), Math.min(to, wait.lane.originTime[wait.index])];
    if (chain.some((link) => link.lane.track.owner === waker)) break;
    wait = longestWait(model, waker, from, to);
    const work = wait ? undefined : mostRun(model, waker, from, to);
    if (work) chain.push(work);
  }
  return chain;
}

/**
 * The thread that a gap, or a part of one, waits for. Otherwise -1.
 * @param {Model} model
 * @param {Item} item
 */
export function submitterFor(model, { lane, index }) {
  if (lane.track.role !== "gaps" && lane.track.role !== "causes") return -1;
  const [gaps] = model.lanesOf("gaps", lane.track.owner);
  return gaps.thread[firstAbove(gaps.start, lane.start[index]) - 1];
}

/**
 * The wait that fills most of a stretch, if a thread spent at least a third of it waiting for others.
 * @param {Model} model
 * @param {number} thread
 * @param {number} from
 * @param {number} to
 */
function longestWait(model, thread, from, to) {
  const waits = overlapping(model.lanesOf("waits", thread), from, to).sort((a, b) => b.ns - a.ns);
  return 3 * waits.reduce((sum, { ns }) => sum + ns, 0) >= to - from ? waits.at(0)?.item : undefined;
}

/**
 * One of the samples of the function that a thread was in for most of a stretch or, with none, such a range.
 * @param {Model} model
 * @param {number} thread
 * @param {number} from
 * @param {number} to
 */
function mostRun(model, thread, from, to) {
  /** @type {Map<string, {item: Item, ns: number}>} */
  const sums = new Map();
  const samples = overlapping(model.lanesOf("samples", thread), from, to);
  const running = samples.filter(({ ns }) => ns === 0).length;
  const awakeNs = to - from - samples.reduce((sum, { ns }) => sum + ns, 0);
  for (const { item, ns } of samples) {
    const { name } = model.kindOf(item);
    sums.set(name, { item, ns: (sums.get(name)?.ns ?? 0) + (ns || awakeNs / running) });
  }
  const hottest = [...sums.values()].sort((a, b) => b.ns - a.ns).at(0);
  const ranges = overlapping(model.lanesOf("ranges", thread), from, to);
  return (hottest ?? ranges.filter(({ ns }) => 2 * ns > to - from).at(-1))?.item;
}

/**
 * The events of some lanes that touch a stretch, each with its time inside it.
 * @param {Lane[]} lanes
 * @param {number} from
 * @param {number} to
 */
function overlapping(lanes, from, to) {
  return lanes.flatMap((lane) => {
    const [low, high] = from < to ? lane.within(from, to) : [0, 0];
    return Array.from({ length: high - low }, (_, n) => ({
      item: { lane, index: low + n },
      ns: Math.min(to, lane.end[low + n]) - Math.max(from, lane.start[low + n]),
    }));
  });
}
