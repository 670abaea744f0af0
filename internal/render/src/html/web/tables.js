// Sorts tables, folds trees, shows the rest of a long table, and makes each fit the window.

import { count, make } from "./util.js";

/** @typedef {HTMLTableRowElement} Row */

const FIRST_ROWS = 12;
/** With more GPUs than this, a row starts with theirs folded away. */
const OPEN_GPUS = 4;

/** Puts rank 2 before rank 10. */
const NAMES = new Intl.Collator(undefined, { numeric: true });

/** @type {Map<Element | null, Table>} */
const tables = new Map();

export function enhanceTables() {
  for (const element of document.querySelectorAll("table")) tables.set(element, new Table(element));
  const fitAll = () => tables.forEach((table) => table.fit());
  fitAll();
  addEventListener("resize", fitAll);
}

/**
 * Scrolls to a row, even if it was hidden.
 * @param {Row} row
 */
export function showRow(row) {
  tables.get(row.closest("table"))?.uncover(row);
  row.scrollIntoView({ block: "center" });
  row.focus({ preventScroll: true });
}

/** A plain table is a flat tree. */
class Table {
  /** @param {HTMLTableElement} element */
  constructor(element) {
    this.element = element;
    const rows = [...element.tBodies[0].rows];
    /** @type {Map<Row | undefined, Row[]>} */
    this.children = new Map();
    /** @type {Map<Row, Row | undefined>} */
    this.parents = new Map();
    /** @type {Row[]} */
    const path = [];
    for (const row of rows) {
      path.length = Math.min(path.length, Number(row.dataset.depth ?? 0));
      if (!this.children.get(path.at(-1))?.push(row)) this.children.set(path.at(-1), [row]);
      this.parents.set(row, path.at(-1));
      path.push(row);
      if (row.dataset.show) row.tabIndex = 0;
    }
    this.limit = element.classList.contains("tree") ? 3 * FIRST_ROWS : FIRST_ROWS;
    if (rows.length < 1.25 * this.limit) this.limit = Infinity;
    /** @type {"figure" | "name" | undefined} */
    this.sortedBy = undefined;
    /** @type {Row | undefined} A row that is shown wherever it stands, since an event led to it. */
    this.wanted = undefined;

    this.more = this.button("", () => (this.limit = Infinity));
    this.note = make("span", "muted");
    const folds = rows.filter((row) => this.children.has(row)).map((row) => this.addFold(row));
    /** @type {(open: boolean) => () => void} */
    const foldAll = (open) => () => folds.forEach((fold) => (fold.ariaExpanded = String(open)));
    const folding = folds.length ? [this.button("Collapse all", foldAll(false)), this.button("Expand all", foldAll(true))] : [];
    element.parentElement?.after(make("div", "under", this.more, ...folding, this.note));
    for (const heading of element.rows[0].cells) {
      heading.replaceChildren(make("button", "", ...heading.childNodes));
      heading.addEventListener("click", () => this.change(() => this.sort(heading)));
    }
    // A name that is cut to a few lines is whole in its tooltip.
    element.addEventListener("pointerover", ({ target }) => {
      if (target instanceof HTMLDivElement && target.scrollHeight > target.clientHeight) target.title = target.textContent;
    });
    this.arrange();
  }

  /**
   * @param {string} words
   * @param {() => unknown} action
   */
  button(words, action) {
    const button = make("button", "action", words);
    button.addEventListener("click", () => this.change(action));
    return button;
  }

  /** @param {Row} row */
  addFold(row) {
    const children = this.children.get(row) ?? [];
    const fold = this.button("", () => (fold.ariaExpanded = String(fold.ariaExpanded === "false")));
    fold.className = "fold";
    fold.ariaLabel = "Rows under this one";
    fold.ariaExpanded = String(!("gpu" in children[0].dataset) || children.length <= OPEN_GPUS);
    row.cells[0].prepend(fold);
    return fold;
  }

  /** @param {() => unknown} action */
  change(action) {
    action();
    this.arrange();
    this.fit();
  }

  /** @param {HTMLTableCellElement} heading */
  sort(heading) {
    const [column, numeric] = [heading.cellIndex, heading.classList.contains("num")];
    /** @type {(row: Row) => string} */
    const key = (row) => (numeric ? row.cells[column].dataset.v : row.cells[column].textContent) ?? "";
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
    for (const other of this.element.rows[0].cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    for (const rows of this.children.values()) {
      rows.sort((a, b) => (descending ? -1 : 1) * (numeric ? +key(a) - +key(b) : NAMES.compare(key(a), key(b))));
    }
    [this.sortedBy, this.wanted] = [numeric ? "figure" : "name", undefined];
  }

  /** @param {Row} row */
  uncover(row) {
    this.change(() => {
      this.wanted = row;
      for (let above = this.parents.get(row); above; above = this.parents.get(above)) {
        above.querySelector(".fold")?.setAttribute("aria-expanded", "true");
      }
    });
  }

  /** Puts the rows in order, and hides those that are folded away or past a limit. */
  arrange() {
    const [{ dataset, tBodies }, focused] = [this.element, document.activeElement];
    // Of a table that was cut, only so many rows are known to be the top by any figure. In a tree of ranges
    // they may be under any parent.
    const isFlat = !this.element.querySelector("tr[data-depth='1']:not([data-gpu])");
    const top = this.sortedBy === "figure" && dataset.top && isFlat ? Number(dataset.top) : Infinity;
    let shown = 0;
    /** @type {(parent: Row | undefined, open: boolean) => void} */
    const place = (parent, open) => {
      this.children.get(parent)?.forEach((row, rank) => {
        const isListed = open && rank < top && (this.sortedBy !== undefined || !("onlySorted" in row.dataset));
        row.hidden = (!isListed || ++shown > this.limit) && row !== this.wanted;
        tBodies[0].append(row);
        place(row, isListed && this.children.has(row) && row.querySelector(".fold")?.ariaExpanded !== "false");
      });
    };
    place(undefined, true);
    if (focused instanceof HTMLElement && tBodies[0].contains(focused)) focused.focus({ preventScroll: true });
    this.more.hidden = shown <= this.limit;
    this.more.textContent = `Show ${dataset.top ? "" : "all "}${count(shown)} rows`;
    this.note.hidden = !this.sortedBy || !dataset.top;
    const ofAll = `the top ${dataset.top} of all ${count(Number(dataset.rows))} rows`;
    const byFigure = isFlat ? `These are ${ofAll}.` : `Among these are ${ofAll}, each under its parent.`;
    this.note.textContent = this.sortedBy === "figure" ? byFigure : "Only the rows that the page holds are sorted by name.";
  }

  /** Takes the first of three layouts that needs no sideways scrolling. */
  fit() {
    const { classList, parentElement: card } = this.element;
    classList.remove("tight", "stacked");
    for (const layout of ["tight", "stacked"]) {
      if (card && card.scrollWidth > card.clientWidth) classList.add(layout);
    }
  }
}
