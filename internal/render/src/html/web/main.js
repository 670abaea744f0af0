// Brings the page to life.

import { connect } from "./controls.js";
import { Model } from "./data.js";
import { enhance } from "./tables.js";
import { Timeline } from "./timeline.js";
import { byId } from "./util.js";

document.querySelectorAll("table").forEach(enhance);

const source = document.getElementById("events");
const timeline = source && new Timeline(new Model(JSON.parse(source.textContent)));
if (timeline) connect(timeline);
source?.remove();

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme", HTMLElement).textContent = dark ? "Light" : "Dark";
  timeline?.restyle();
}
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme", HTMLElement).addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));

// In a notebook's frame, following a link to "#name" would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href") ?? "");
    section?.scrollIntoView();
    section?.querySelector("h2")?.focus({ preventScroll: true });
  });
}
