// The light or dark theme: the system's, until the reader chooses one.

import { byId } from "./util.js";

export class Theme {
  /** @param {() => void} restyle Is called after each change. */
  constructor(restyle) {
    this.restyle = restyle;
    /** @type {"light" | "dark" | undefined} */
    this.chosen = undefined;
    this.afterChoice = () => {};
    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.prefersDark.addEventListener("change", () => this.apply());
    byId("theme", HTMLElement).addEventListener("click", () => {
      this.choose(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
      this.afterChoice();
    });
    this.apply();
  }

  /** @param {"light" | "dark"} theme */
  choose(theme) {
    this.chosen = theme;
    this.apply();
  }

  apply() {
    const theme = this.chosen ?? (this.prefersDark.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    byId("theme", HTMLElement).textContent = theme === "dark" ? "Light" : "Dark";
    this.restyle();
  }
}
