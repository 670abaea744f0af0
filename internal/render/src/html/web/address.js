// Keeps the view, the selection, the search and the theme in the page's address, after the `#`.

import { isSame } from "./data.js";

/** @import { Model, Stretch } from "./data.js" */
/** @import { Search } from "./search.js" */
/** @import { Theme } from "./theme.js" */
/** @import { Timeline } from "./timeline.js" */

/** Browsers refuse a page that rewrites its address much more often than once in this many milliseconds. */
const PAUSE_MS = 350;

export class Address {
  /**
   * @param {Theme} theme
   * @param {{timeline: Timeline, search: Search}} [parts] None on a page that has no timeline.
   */
  constructor(theme, parts) {
    this.theme = theme;
    this.parts = parts;
    this.run = parts ? fingerprint(parts.timeline.model) : "";
    /** The timer that holds back the next writing, or 0. */
    this.timer = 0;
    this.isStale = false;
    // A notebook's frame has no address of its own.
    if (location.protocol === "about:") return;

    this.read();
    const [arrival] = performance.getEntriesByType("navigation");
    const isSent = arrival instanceof PerformanceNavigationTiming && arrival.type === "navigate";
    if (isSent && this.isOfThisRun()) parts?.timeline.reveal();
    addEventListener("popstate", () => this.read());
    theme.afterChoice = () => this.update();
    if (!parts) return;
    parts.timeline.afterChange = () => this.update();
    parts.timeline.beforeJump = () => this.addEntry();
  }

  get fields() {
    return new URLSearchParams(location.hash.slice(1));
  }

  isOfThisRun() {
    return this.fields.get("run") === this.run;
  }

  /** Whatever is missing, malformed or of another run is as on the plain page. */
  read() {
    const { fields, parts } = this;
    const theme = fields.get("theme");
    if (theme === "dark" || theme === "light") this.theme.choose(theme);
    if (parts) {
      const { timeline, search } = parts;
      /** @type {(name: string) => Stretch | undefined} */
      const pair = (name) => {
        const found = this.isOfThisRun() && /^(-?\d{1,20}),(-?\d{1,20})$/.exec(fields.get(name) ?? "");
        return found ? [Number(found[1]), Number(found[2])] : undefined;
      };
      const [view, stretch] = [pair("view"), pair("stretch")].map((it) => (it && it[0] <= it[1] ? it : undefined));
      const [place, index] = pair("event") ?? [-1, -1];
      const lane = timeline.model.lanes[place];
      const item = lane && index >= 0 && index < lane.length ? { lane, index } : undefined;
      search.find((this.isOfThisRun() && fields.get("find")) || "");
      if (view) timeline.fit(...view, 0);
      else timeline.reset();
      if (!item || !isSame(item, timeline.selected)) timeline.select(item, stretch);
      if (item) timeline.scrollTo(item.lane);
    }
    this.isStale = false;
  }

  write() {
    const fields = [];
    if (this.parts) {
      const { timeline, search } = this.parts;
      const { from, to, selected, stretch } = timeline;
      fields.push(`run=${this.run}`, `view=${Math.round(from)},${Math.round(to)}`);
      if (selected) fields.push(`event=${timeline.model.lanes.indexOf(selected.lane)},${selected.index}`);
      if (stretch) fields.push(`stretch=${stretch}`);
      if (search.input.value) fields.push(new URLSearchParams({ find: search.input.value }));
    }
    if (this.theme.chosen) fields.push(`theme=${this.theme.chosen}`);
    history.replaceState(null, "", `#${fields.join("&")}`);
    this.isStale = false;
  }

  /** Writes the address once the change in hand is complete, or after the pause. */
  update() {
    this.isStale = true;
    if (this.timer) return;
    const flush = () => {
      this.timer = this.isStale ? setTimeout(flush, PAUSE_MS) : 0;
      if (this.isStale) this.write();
    };
    this.timer = setTimeout(flush);
  }

  /** Leaves the present state and the place on the page behind, for the Back button. */
  addEntry() {
    if (this.isStale) this.write();
    history.pushState(null, "", location.href);
    clearTimeout(this.timer);
    this.timer = 0;
  }
}

/**
 * Tells the pages of different runs apart, since a report is often written over an earlier one.
 * @param {Model} model
 */
function fingerprint({ data, lanes }) {
  const numbers = [...data.extent, ...lanes.flatMap((lane) => [lane.length, lane.start[0], lane.busy[lane.length]])];
  return numbers.reduce((hash, number) => (Math.imul(hash, 16777619) ^ number) >>> 0, 1).toString(36);
}
