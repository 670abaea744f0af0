// Brings the page to life.

import { Address } from "./address.js";
import { connectControls } from "./controls.js";
import { Model } from "./data.js";
import { connectKeys } from "./keys.js";
import { Search } from "./search.js";
import { enhanceTables } from "./tables.js";
import { Theme } from "./theme.js";
import { Timeline } from "./timeline.js";

enhanceTables();

// The header has more lines in a narrow window, and what is scrolled to must clear it.
const header = document.getElementsByTagName("header")[0];
const clearHeader = () => {
  const height = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
  document.documentElement.style.setProperty("--header", `${height}px`);
};
clearHeader();
addEventListener("resize", clearHeader);

const source = document.getElementById("events");
const timeline = source ? new Timeline(new Model(JSON.parse(source.textContent))) : undefined;
source?.remove();
if (timeline) {
  connectControls(timeline);
  connectKeys(timeline);
}
new Address(new Theme(() => timeline?.restyle()), timeline && { timeline, search: new Search(timeline) });

// Following a link to "#name" would lose the selection and, in a notebook's frame, load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href") ?? "");
    section?.scrollIntoView();
    section?.querySelector("h2")?.focus({ preventScroll: true });
  });
}
