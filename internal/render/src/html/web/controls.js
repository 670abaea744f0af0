// Drives the timeline from the pointer, its toolbar and the links in the rest of the page.

import { isSame } from "./data.js";
import { AXIS } from "./draw.js";
import { byId, clamp } from "./util.js";

/** @import { Timeline } from "./timeline.js" */

/** A pointer that moves further than this many pixels is dragging, not clicking. */
const CLICK = 3;

/** @param {Timeline} timeline */
export function connectControls(timeline) {
  connectPointer(timeline);
  connectLinks(timeline);
  const { extent, work, steady } = timeline.model.data;
  byId("zoom-in", HTMLElement).addEventListener("click", () => timeline.zoom(0.5));
  byId("zoom-out", HTMLElement).addEventListener("click", () => timeline.zoom(2));
  for (const [id, stretch] of Object.entries({ "fit-all": extent, "fit-gpu": work, "fit-steps": steady ?? work })) {
    document.getElementById(id)?.addEventListener("click", () => {
      timeline.beforeJump();
      timeline.fit(...stretch, 0.01);
    });
  }
}

/**
 * Makes each element that has `data-show` lead to its event.
 * @param {Timeline} timeline
 */
function connectLinks(timeline) {
  /** @param {Event} event */
  const follow = (event) => {
    const source = event.target instanceof Element ? event.target.closest("[data-show], .fold") : null;
    if (!(source instanceof HTMLElement) || !source.dataset.show) return;
    event.preventDefault();
    timeline.beforeJump();
    timeline.follow(Number(source.dataset.show));
    timeline.reveal();
  };
  let pressed = { x: 0, y: 0 };
  document.addEventListener("pointerdown", ({ x, y }) => (pressed = { x, y }));
  document.addEventListener("click", (event) => {
    // A drag selects text. A click that comes from the keyboard has no `detail`.
    if (!event.detail || Math.hypot(event.x - pressed.x, event.y - pressed.y) <= CLICK) follow(event);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLTableRowElement) follow(event);
  });
}

/** @param {Timeline} timeline */
function connectPointer(timeline) {
  const [canvas, overview] = [timeline.canvas, timeline.overview.canvas];
  /** @type {{x: number, time: number, moved: boolean, sweeping: boolean} | undefined} */
  let drag;
  /** @type {(time: number) => number} */
  const within = (time) => Math.round(clamp(time, Math.max(0, timeline.from), timeline.to));
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const sweeping = event.shiftKey || event.offsetY < AXIS;
    drag = { x: event.offsetX, time: timeline.scale.time(event.offsetX), moved: false, sweeping };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    timeline.hover(drag ? undefined : event);
    if (!drag || !(drag.moved ||= Math.abs(event.offsetX - drag.x) > CLICK)) return;
    const time = timeline.scale.time(event.offsetX);
    if (drag.sweeping) timeline.sweep = [within(drag.time), within(time)];
    timeline.pan(drag.sweeping ? 0 : drag.time - time);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (timeline.sweep) {
      timeline.beforeJump();
      timeline.select(undefined, [Math.min(...timeline.sweep), Math.max(...timeline.sweep)]);
      if (event.shiftKey) timeline.frameSelection();
      if (byId("details", HTMLElement).getBoundingClientRect().bottom > innerHeight) timeline.reveal();
    } else if (drag && !drag.moved) {
      const item = timeline.at(event.offsetX, event.offsetY);
      if (!isSame(item, timeline.selected) || timeline.stretch) timeline.beforeJump();
      timeline.select(item);
    }
  });
  canvas.addEventListener("lostpointercapture", () => (drag = timeline.sweep = undefined));
  canvas.addEventListener("pointerleave", () => timeline.hover());
  canvas.addEventListener("dblclick", () => timeline.frameSelection());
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
