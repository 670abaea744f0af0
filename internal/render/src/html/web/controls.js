// Drives the timeline from the pointer, the keyboard, its toolbar and the rest of the page.

import { firstAbove } from "./data.js";
import { middleOf } from "./timeline.js";
import { byId, clamp } from "./util.js";

/** @import { Item } from "./data.js" */
/** @import { Timeline } from "./timeline.js" */

/** @param {Timeline} timeline */
export function connect(timeline) {
  connectPointer(timeline);
  connectKeys(timeline);
  connectSearch(timeline);
  const { extent, focus } = timeline.model.data;
  byId("zoom-in", HTMLElement).addEventListener("click", () => timeline.zoom(0.5));
  byId("zoom-out", HTMLElement).addEventListener("click", () => timeline.zoom(2));
  byId("fit-all", HTMLElement).addEventListener("click", () => timeline.fit(...extent));
  document.getElementById("fit-gpu")?.addEventListener("click", () => timeline.fit(...focus, 0.01));

  // `data-gap` holds a device and an instant; `data-span`, a start and an end.
  document.addEventListener("click", ({ target }) => {
    const source = target instanceof Element ? target.closest("[data-gap], [data-span]") : null;
    if (!(source instanceof HTMLElement) || getSelection()?.isCollapsed === false) return;
    const [first, second] = (source.dataset.gap ?? source.dataset.span ?? "").split(" ").map(Number);
    const [lane] = source.dataset.gap ? timeline.model.lanesOf("gaps", first) : [];
    if (lane) timeline.frame({ lane, index: lane.nearest(second) });
    else if (source.dataset.span) timeline.fit(first, second, 0.05);
    byId("timeline", HTMLElement).scrollIntoView({ block: "start" });
    timeline.canvas.focus({ preventScroll: true });
  });
}

/** @param {Timeline} timeline */
function connectPointer(timeline) {
  const [canvas, overview] = [timeline.canvas, timeline.overview.canvas];
  /** @type {{x: number, time: number, moved: boolean, sweeping: boolean} | undefined} */
  let drag;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.offsetX, time: timeline.scale.time(event.offsetX), moved: false, sweeping: event.shiftKey };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.hover(drag ? undefined : event);
    if (!drag || !(drag.moved ||= Math.abs(event.offsetX - drag.x) > 3)) return;
    const time = timeline.scale.time(event.offsetX);
    if (drag.sweeping) timeline.sweep = [drag.time, time];
    timeline.pan(drag.sweeping ? 0 : drag.time - time);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (timeline.sweep) timeline.show(Math.min(...timeline.sweep), Math.max(...timeline.sweep));
    else if (drag && !drag.moved) timeline.select(timeline.at(event.offsetX, event.offsetY));
  });
  canvas.addEventListener("lostpointercapture", () => (drag = timeline.sweep = undefined));
  canvas.addEventListener("pointerleave", () => timeline.hover());
  canvas.addEventListener("dblclick", () => timeline.selected && timeline.frame(timeline.selected));
  canvas.addEventListener(
    "wheel",
    (event) => {
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      timeline.hover();
      if (event.ctrlKey || event.metaKey) {
        timeline.zoom(Math.exp(clamp(event.deltaY * pixels, -50, 50) / 100), timeline.scale.time(event.offsetX));
      } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
        timeline.pan(sideways * pixels * timeline.scale.pixel);
      } else {
        return;
      }
      event.preventDefault();
    },
    { passive: false },
  );

  /** @param {PointerEvent} event */
  const center = (event) => {
    const [all, half] = [timeline.overview.scale(timeline.scale), (timeline.to - timeline.from) / 2];
    const middle = clamp(all.time(event.offsetX), all.from + half, all.to - half);
    if (event.buttons === 1) timeline.show(middle - half, middle + half);
  };
  overview.addEventListener("pointermove", center);
  overview.addEventListener("pointerdown", (event) => {
    overview.setPointerCapture(event.pointerId);
    center(event);
  });
}

/** @param {Timeline} timeline */
function connectKeys(timeline) {
  const { data } = timeline.model;
  /** @type {(along: number, down: number) => void} */
  const move = (along, down) => {
    const { selected, from, to } = timeline;
    const lanes = timeline.model.lanes.filter((lane) => lane.height || lane === selected?.lane);
    const lane = lanes[selected ? clamp(lanes.indexOf(selected.lane) + down, 0, lanes.length - 1) : 0];
    const time = selected ? clamp(middleOf(selected), from, to) : (from + to) / 2;
    const index = lane === selected?.lane ? clamp(selected.index + along, 0, lane.length - 1) : lane.nearest(time);
    timeline.visit({ lane, index });
  };
  /** @type {Record<string, (() => unknown) | undefined>} */
  const actions = {
    "arrowleft": () => move(-1, 0),
    "arrowright": () => move(1, 0),
    "arrowup": () => move(0, -1),
    "arrowdown": () => move(0, 1),
    "+": () => timeline.zoom(2 / 3),
    "-": () => timeline.zoom(3 / 2),
    "a": () => timeline.pan((timeline.from - timeline.to) / 8),
    "d": () => timeline.pan((timeline.to - timeline.from) / 8),
    "0": () => timeline.fit(...data.focus, 0.01),
    "l": () => timeline.linked[0] && timeline.visit(timeline.linked[0]),
    "/": () => byId("search", HTMLElement).focus(),
    "enter": () => timeline.selected && timeline.frame(timeline.selected),
    "escape": () => timeline.select(undefined),
  };
  Object.assign(actions, { "w": actions["+"], "=": actions["+"], "s": actions["-"] });
  timeline.canvas.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    timeline.hover();
    action();
  });
}

/** @param {Timeline} timeline */
function connectSearch(timeline) {
  const [input, { model, painter }] = [byId("search", HTMLInputElement), timeline];
  /** @type {Item | undefined} */
  let last;
  input.addEventListener("input", () => {
    const query = input.value.toLowerCase();
    painter.matches = query ? model.data.kinds.map((kind) => kind.name.toLowerCase().includes(query)) : undefined;
    input.classList.toggle("fruitless", painter.matches?.includes(true) === false);
    last = undefined;
    timeline.invalidate();
  });
  /** @type {(after: number) => Item | undefined} */
  const next = (after) => {
    let best;
    for (const lane of model.lanes) {
      let index = firstAbove(lane.start, after);
      while (index < lane.length && !painter.matches?.[lane.kind[index]]) index++;
      if (lane.start[index] < (best ? best.lane.start[best.index] : Infinity)) best = { lane, index };
    }
    return best;
  };
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    last = next(last ? last.lane.start[last.index] : timeline.from) ?? next(-1);
    if (last) timeline.frame(last);
  });
}
