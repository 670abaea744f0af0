// Says what an event or a stretch of time is, in the tooltip and in the panel under the timeline.

import { isMerged, lengthOf, stepOf, stretchOf } from "./data.js";
import { rangesOf } from "./nesting.js";
import { eventList, factList, rowFigures, swatch } from "./panel.js";
import { Sums, busyTime, sumsOfStep } from "./stretch.js";
import { count, duration, instant, make } from "./util.js";

/** @import { Item, Model, Stretch } from "./data.js" */
/** @typedef {(item: Item) => void} Visit */

/** A sampled function has a row for each range that it ran in. */
const MOST_TABLE_ROWS = 3;

/**
 * @param {Model} model
 * @param {Item} item
 */
export function summarize(model, item) {
  const { lane, index } = item;
  const [kind, step] = [model.kindOf(item), lane.track.role === "steps" && !isMerged(item) && stepOf(item)];
  const [own, ns] = step ? [`#${step.number} ${kind.name}`, step.ns] : [kind.name, lengthOf(item)];
  const name = isMerged(item) ? `${count(lane.count[index])} events merged, among them ${own}` : own;
  const about = [kind.what, ns > 0 && duration(ns), model.data.texts[lane.note[index]]].filter(Boolean).join(" · ");
  return [make("strong", "", swatch(kind.color), name), make("span", "muted", about)];
}

/**
 * @param {Model} model
 * @param {Item} item
 * @param {{linked: Item[], chain: Item[], beforeJump: () => void}} timeline
 * @param {Visit} visit
 */
export function describe(model, item, timeline, visit) {
  const [{ role, owner, group }, kind, [start]] = [item.lane.track, model.kindOf(item), stretchOf(item)];
  const { linked, chain } = timeline;
  const heading = make("p", "", ...summarize(model, item));
  const startsAt = ["Starts at", instant(start, start, 1)];
  if (role === "steps" && !isMerged(item)) return [heading, ...aboutStep(model, item, startsAt, visit)];
  if (role === "steps") return [heading, ...describeStretch(model, stretchOf(item), visit).slice(1)];

  /** @type {(title: string, items: Item[], prefix?: (item: Item) => string) => HTMLElement[]} */
  const events = (title, items, prefix = () => "") => {
    const rows = items.map((item) => {
      const { name, color } = model.kindOf(item);
      return { item, color, ns: lengthOf(item), name: prefix(item) + (isMerged(item) ? "merged events" : name) };
    });
    return eventList(title, rows, visit);
  };
  const hasCauses = role === "gaps" || (role === "causes" && isMerged(item));
  const tableRows = isMerged(item) ? [] : model.rowsOf(item).slice(0, MOST_TABLE_ROWS);
  const isLaunch = role === "work" || (role === "calls" && linked.length > 0);
  return [
    heading,
    factList([startsAt, ["On", group], ...(isMerged(item) ? [] : kind.facts)]),
    ...(hasCauses ? sumList("Why the GPU waited", new Sums(model).addAll("causes", owner, stretchOf(item)), visit) : []),
    ...events("Who waited for whom", chain, ({ lane }) => `${lane.track.group.replace(/^Thread \d+ · /, "")}: `),
    ...events(isLaunch ? "Launched in" : "Inside", isMerged(item) ? [] : rangesOf(model, item)),
    ...events(role === "work" ? "Submitted by" : role === "calls" ? "Submitted" : "Ended by", linked),
    ...tableRows.flatMap((row) => rowFigures(row, () => timeline.beforeJump())),
  ];
}

/**
 * @param {Model} model
 * @param {Item} step
 * @param {string[]} startsAt
 * @param {Visit} visit
 */
function aboutStep(model, step, startsAt, visit) {
  const [{ device, busyNs, idleNs, start, next, ns }, { causes, work }] = [stepOf(step), sumsOfStep(model, step)];
  const [lane] = model.lanesOf("work", device);
  const onGpu = lane ? [["On", lane.track.group], ["GPU busy", duration(busyNs)], ["GPU idle", duration(idleNs)]] : [];
  if (next - start < ns) onGpu.push(["Queued in", `${duration(next - start)}, as the host runs ahead`]);
  return gpuColumns([startsAt, ...onGpu], causes, work, visit);
}

/**
 * @param {Model} model
 * @param {Stretch} stretch
 * @param {Visit} visit
 */
export function describeStretch(model, stretch, visit) {
  const [from, to] = stretch;
  const about = `${duration(to - from)} · from ${instant(from, from, 1)}`;
  const devices = new Map(model.lanesOf("work").map(({ track }) => [track.owner, track.group]));
  const onDevices = [...devices].flatMap(([device, name], place) => {
    const [busy, causes] = [busyTime(model, device, stretch), new Sums(model).addAll("causes", device, stretch)];
    /** @type {(sum: {ns: number, isEstimate: boolean}) => string} */
    const time = ({ ns, isEstimate }) => `${isEstimate ? "about " : ""}${duration(Math.round(ns))}`;
    const facts = [["On", name], ["GPU busy", time(busy)], ["GPU idle", time(causes)]];
    const rest = to - from - busy.ns - causes.ns;
    if (rest >= 1 && !busy.isEstimate && !causes.isEstimate) {
      facts.push(["Neither", `${duration(rest)} before its first work, after its last, or left out`]);
    }
    const work = new Sums(model).addAll("work", device, stretch);
    const columns = gpuColumns(facts, causes, work, visit);
    return place ? [make("p", ""), ...columns] : columns;
  });
  return [make("p", "", make("strong", "", "A stretch of time"), make("span", "muted", about)), ...onDevices];
}

/**
 * @param {string[][]} facts
 * @param {Sums} causes
 * @param {Sums} work
 * @param {Visit} visit
 */
function gpuColumns(facts, causes, work, visit) {
  return [factList(facts), ...sumList("Why the GPU waited", causes, visit), ...sumList("What it ran", work, visit)];
}

/**
 * @param {string} title
 * @param {Sums} sums
 * @param {Visit} visit
 */
function sumList(title, sums, visit) {
  const columns = eventList(sums.isEstimate ? `${title}, estimated` : title, sums.longestFirst(), visit);
  columns[0]?.classList.add("sums");
  return columns;
}
