// Draws one frame of the timeline: the ruler, the lanes, and the marks of the selection.

import { clamp, instant } from "./util.js";

/** @import { Scale } from "./paint.js" */
/** @import { Timeline } from "./timeline.js" */

/** The heights of the ruler and of a group's heading. */
export const AXIS = 24;
export const HEADING = 22;
/** With more work than this in view, only the selection's links are drawn. */
const LINKS_IN_VIEW = 40;
const MOST_LINKS = 500;

/** @param {Timeline} timeline */
export function draw(timeline) {
  const { painter, scale, selected } = timeline;
  const [context, scroll, height] = [painter.context, timeline.scroller.scrollTop, timeline.canvas.clientHeight];
  const visible = timeline.model.lanes.filter(
    (lane) => lane.height && lane.top + lane.height > scroll && lane.top < scroll + height,
  );
  const rough = scale.pixel * 120;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(1, power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10));
  const ticks = [];
  for (let n = Math.max(0, Math.ceil(scale.from / step)); n * step < scale.to; n++) ticks.push(n * step);

  painter.begin();
  context.fillStyle = painter.color("grid");
  for (const tick of ticks) context.fillRect(Math.round(scale.x(tick)), AXIS, 1, height);
  context.translate(0, -scroll);
  for (const { name, top } of timeline.headings.filter(({ top }) => top + HEADING > scroll && top < scroll + height)) {
    context.fillStyle = painter.color("band");
    context.fillRect(0, top, scale.right, HEADING);
    context.fillStyle = painter.color("text");
    context.font = `600 ${painter.font}`;
    painter.text(name, 10, top + HEADING / 2 + 0.5, scale.right - 20);
    context.font = painter.font;
  }
  visible.forEach((lane, index) => {
    context.fillStyle = painter.color("muted");
    const named = lane.track !== visible[index - 1]?.track;
    if (named) painter.text(lane.track.name, 10, lane.top + lane.height / 2, scale.left - 16);
  });
  context.save();
  context.beginPath();
  context.rect(scale.left, scroll, scale.right, height);
  context.clip();
  const band = timeline.sweep ?? timeline.selection;
  if (band) {
    const [x, width] = scale.box(Math.min(...band), Math.max(...band));
    context.fillStyle = painter.color("highlight");
    context.fillRect(x, scroll, width, height);
  }
  for (const lane of visible) painter.lane(lane, scale, lane.top, lane.height);
  drawLinks(timeline, scale);
  drawChain(timeline, scale);
  context.strokeStyle = painter.color("text");
  for (const item of selected ? [selected, ...timeline.linked.slice(0, MOST_LINKS), ...timeline.chain] : []) {
    const [x, width] = scale.box(item.lane.start[item.index], item.lane.end[item.index]);
    context.lineWidth = item === selected ? 2 : 1;
    context.strokeRect(x, item.lane.top, width, item.lane.height);
  }
  context.restore();

  context.translate(0, scroll);
  context.clearRect(0, 0, scale.right, AXIS);
  context.fillStyle = painter.color("muted");
  for (const tick of ticks) {
    context.fillRect(Math.round(scale.x(tick)), AXIS - 5, 1, 5);
    const [label, x] = [instant(tick, scale.to, step), scale.x(tick) + 4];
    if (x + context.measureText(label).width < scale.right) context.fillText(label, x, AXIS / 2);
  }
}

/**
 * Joins launches to their work.
 * @param {Timeline} timeline
 * @param {Scale} scale
 */
function drawLinks(timeline, scale) {
  const { painter, model, selected } = timeline;
  const ranges = model.lanesOf("work").map((lane) => ({ lane, range: lane.within(scale.from, scale.to) }));
  const few = ranges.reduce((sum, { range }) => sum + range[1] - range[0], 0) <= LINKS_IN_VIEW;
  const inView = (few ? ranges : []).flatMap(({ lane, range: [low, high] }) =>
    Array.from({ length: high - low }, (_, n) => ({ lane, index: low + n })),
  );
  const chosen = selected ? [selected, ...timeline.linked.slice(0, MOST_LINKS)] : [];
  for (const items of [inView, chosen]) {
    painter.context.beginPath();
    for (const work of items) {
      const call = model.launchOf(work);
      if (!call) continue;
      const start = work.lane.start[work.index];
      const from = { time: clamp(start, call.lane.start[call.index], call.lane.end[call.index]), y: call.lane.top };
      painter.link(scale, from, { time: start, y: work.lane.top + work.lane.height });
    }
    painter.context.strokeStyle = painter.color(items === chosen ? "text" : "link");
    painter.context.lineWidth = items === chosen ? 1.5 : 1;
    painter.context.stroke();
  }
}

/**
 * Joins each wake-up of the selection's chain to the end of the wait that it ends.
 * @param {Timeline} timeline
 * @param {Scale} scale
 */
function drawChain(timeline, scale) {
  const { painter, chain } = timeline;
  painter.context.beginPath();
  chain.slice(1).forEach(({ lane: waker }, link) => {
    const { lane, index } = chain[link];
    const from = { time: lane.originTime[index], y: waker.top + waker.height / 2 };
    painter.link(scale, from, { time: lane.end[index], y: lane.top + lane.height / 2 });
  });
  painter.context.strokeStyle = painter.color("wake");
  painter.context.lineWidth = 2.5;
  painter.context.stroke();
}
