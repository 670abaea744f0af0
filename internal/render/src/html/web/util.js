// Small helpers. Text from a capture only ever reaches the page as a text node.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * Nanoseconds in the unit that suits `scale`, with enough decimals to show a change of `step`.
 * @param {number} ns
 * @param {number} scale
 * @param {number} step
 */
export function instant(ns, scale, step) {
  const power = clamp(Math.floor(Math.log10(scale) / 3), 0, 3);
  const decimals = clamp(3 * power - Math.floor(Math.log10(step) + 1e-9), 0, 3 * power);
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/**
 * Nanoseconds to three figures.
 * @param {number} ns
 */
export function duration(ns) {
  return instant(ns, ns, ns / 100);
}

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/**
 * A kind's colour, as CSS.
 * @param {string} color
 */
export function cssColor(color) {
  return color.startsWith("#") ? color : `var(--${color})`;
}

/**
 * A stretch of time with a little to spare on each side.
 * @param {[number, number]} stretch
 */
export function padded([first, last]) {
  const margin = Math.max((last - first) / 50, 5000);
  return { from: first - margin, to: last + margin };
}
