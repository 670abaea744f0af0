// The strip above the timeline, which shows where in the run the view is.

import { Painter, Scale } from "./paint.js";
import { byId, padded } from "./util.js";

/** @import { Model } from "./data.js" */

export class Overview {
  /** @param {Model} model */
  constructor(model) {
    this.data = model.data;
    this.canvas = byId("overview", HTMLCanvasElement);
    this.painter = new Painter(this.canvas, model);
    const gpu = [model.lanesOf("causes")[0], model.lanesOf("work")[0]].filter(Boolean);
    const host = /** @type {const} */ (["ranges", "spans", "samples", "events", "bars"]);
    this.lanes = gpu.length ? gpu : host.flatMap((role) => model.lanesOf(role)).slice(0, 2);
  }

  /**
   * While the view is within the steady steps or the GPU's work the strip shows only that, since start-up
   * often dwarfs it.
   * @param {Scale} view
   */
  scope(view) {
    const { steady, work, extent } = this.data;
    const whole = { name: "Whole run", ...padded(extent) };
    const parts = [...(steady ? [{ name: "Steady steps", ...padded(steady) }] : []), { name: "All GPU work", ...padded(work) }];
    const part = parts.find(({ from, to }) => view.from >= from - 1 && view.to <= to + 1);
    return part && (part.from > extent[0] || part.to < extent[1]) ? part : whole;
  }

  /** @param {Scale} view */
  scale(view) {
    const { from, to } = this.scope(view);
    return new Scale(from, to, view.left, view.right);
  }

  /** @param {Scale} view */
  draw(view) {
    const { painter, canvas } = this;
    const [scale, context, height] = [this.scale(view), painter.context, canvas.clientHeight];
    painter.begin();
    context.fillStyle = painter.color("muted");
    painter.text(this.scope(view).name, 10, height / 2, scale.left - 16);
    const [x, width] = scale.box(view.from, view.to);
    context.fillStyle = painter.color("card");
    context.fillRect(x, 0, width, height);
    this.lanes.forEach((lane, row) => painter.lane(lane, scale, 5 + row * 9, 8));
    context.strokeStyle = painter.color("accent");
    context.lineWidth = 1.5;
    context.strokeRect(x, 1, width, height - 2);
  }
}
