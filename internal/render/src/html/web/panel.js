// The pieces that the panel under the timeline is made of.

import { showRow } from "./tables.js";
import { count, cssColor, duration, make } from "./util.js";

/** @import { Item } from "./data.js" */
/** @import { Sum } from "./stretch.js" */

const MOST_ROWS = 6;

/** @param {string} color */
export function swatch(color) {
  const element = make("i", "swatch");
  element.style.background = cssColor(color);
  return element;
}

/** @param {string[][]} facts Each is a name and a value. */
export function factList(facts) {
  return make("div", "", make("dl", "", ...facts.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)])));
}

/**
 * A column of events that can be clicked, each with a time. Nothing, if there are none.
 * @param {string} title
 * @param {Sum[]} rows
 * @param {(item: Item) => void} visit
 */
export function eventList(title, rows, visit) {
  /** @param {Sum} row */
  const button = ({ name, color, ns, item }) => {
    const time = make("span", "num", ns ? duration(Math.round(ns)) : "");
    const element = make("button", "row", time, swatch(color), make("span", "", name));
    element.title = name;
    element.addEventListener("click", () => visit(item));
    return element;
  };
  const column = make("div", "", make("h3", "", title));
  /** @type {(first: number, most: number) => HTMLElement[]} */
  const page = (first, most) => {
    const rest = rows.slice(first + most);
    if (rest.length < 2) return rows.slice(first).map(button);
    const more = make("button", "row action", make("span", "num"), `${count(rest.length)} more`);
    more.addEventListener("click", () => {
      const next = page(first + most, 10 * MOST_ROWS);
      more.replaceWith(...next);
      next[0].focus({ preventScroll: true });
    });
    return [...rows.slice(first, first + most).map(button), more];
  };
  column.append(...page(0, MOST_ROWS));
  return rows.length ? [column] : [];
}

/**
 * The figures of the table's row that has this link, and a way to that row.
 * @param {number} link
 * @param {() => void} beforeJump
 */
export function rowFigures(link, beforeJump) {
  const row = document.querySelector(`tr[data-show="${link}"]`);
  const table = row?.closest("table");
  if (!(row instanceof HTMLTableRowElement) || !table) return [];
  const figures = [...row.cells].flatMap((cell, column) => {
    const heading = table.rows[0].cells[column].textContent;
    if (column === 0 || !cell.textContent) return [];
    return [make("span", "", make("span", "muted", `${heading} `), make("b", "", cell.textContent))];
  });
  const title = table.closest("section")?.querySelector("h2")?.firstChild?.textContent?.trim();
  const button = make("button", "action", `In ${title}`);
  button.addEventListener("click", () => {
    beforeJump();
    showRow(row);
  });
  return [make("p", "figures", button, ...figures)];
}
