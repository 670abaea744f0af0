// Sorts tables, folds the range tree, and shows the rest of a long table. All are whole without this.

import { make } from "./util.js";

const FIRST_ROWS = 12;

/** Puts rank 2 before rank 10. */
const NAMES = new Intl.Collator(undefined, { numeric: true });

/** @param {HTMLTableElement} table */
export function enhance(table) {
  const [body, headings] = [table.tBodies[0], [...table.rows[0].cells]];
  const original = [...body.rows];
  /** @type {(row: HTMLElement) => number} */
  const depth = (row) => Number(row.dataset.depth ?? 0);
  /** @type {Map<HTMLTableRowElement | undefined, HTMLTableRowElement[]>} A plain table is a flat tree. */
  const children = new Map();
  /** @type {HTMLTableRowElement[]} */
  const path = [];
  for (const row of original) {
    while (path.length && depth(path[path.length - 1]) >= depth(row)) path.pop();
    if (!children.get(path.at(-1))?.push(row)) children.set(path.at(-1), [row]);
    path.push(row);
  }

  let limit = table.classList.contains("tree") ? 3 * FIRST_ROWS : FIRST_ROWS;
  if (original.length < 1.25 * limit) limit = Infinity;
  const more = make("button", "more", `Show all ${original.length.toLocaleString("en")} rows`);
  const arrange = () => {
    let shown = 0;
    /** @type {(parent: HTMLTableRowElement | undefined, open: boolean) => void} */
    const place = (parent, open) => {
      for (const row of children.get(parent) ?? []) {
        row.hidden = !open || ++shown > limit;
        body.append(row);
        place(row, open && row.querySelector(".fold")?.ariaExpanded !== "false");
      }
    };
    const focused = document.activeElement;
    place(undefined, true);
    if (focused instanceof HTMLElement && body.contains(focused)) focused.focus({ preventScroll: true });
    more.hidden = shown <= limit;
  };
  more.addEventListener("click", () => {
    limit = Infinity;
    arrange();
  });
  table.parentElement?.after(more);

  headings.forEach((heading, column) => {
    const numeric = heading.classList.contains("num");
    /** @type {(row: HTMLTableRowElement) => string} */
    const key = (row) => (numeric ? row.cells[column].dataset.v : row.cells[column].textContent) ?? "";
    heading.replaceChildren(make("button", "", ...heading.childNodes));
    heading.addEventListener("click", () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      for (const rows of children.values()) {
        rows.sort((a, b) => (descending ? -1 : 1) * (numeric ? +key(a) - +key(b) : NAMES.compare(key(a), key(b))));
      }
      arrange();
    });
  });

  for (const row of original.filter((row) => children.has(row))) {
    const fold = make("button", "fold");
    fold.ariaLabel = `Ranges inside ${row.cells[0].textContent}`;
    fold.ariaExpanded = "true";
    fold.addEventListener("click", () => {
      fold.ariaExpanded = String(fold.ariaExpanded === "false");
      arrange();
    });
    row.cells[0].prepend(fold);
  }
  arrange();
}
