// The cases about going from one thing to another. All but the last are of `captures::short_loop`, whose fourth
// step begins at 780 µs.

const assert = require("node:assert/strict");
const { details, drag, find, heading, listed, onRuler, row, view } = require("./page.cjs");

const step = (page, number) => page.locator(`#steps i[title^="Step ${number}:"]`);
const isOnScreen = (locator) => locator.evaluate((it) => it.getBoundingClientRect().top >= 0 && it.getBoundingClientRect().top < innerHeight);

async function state(page) {
  const { from, ns } = await view(page);
  const theme = await page.locator("html").getAttribute("data-theme");
  return { details: await details(page), from: Math.round(from), to: Math.round(from + ns), theme };
}

/** Waits until the address has caught up with the view, which it does only a few times a second. */
async function addressed(page) {
  const { from, to } = await state(page);
  await page.waitForURL(new RegExp(`view=${from},${to}`));
}

module.exports = {
  async stepsAndStretches(page) {
    await step(page, 4).click();
    assert.equal(await heading(page), "#4 stepStep · 100 µs");
    assert.match(await details(page), /GPU busy\s*25\.0 µs\s*GPU idle\s*75\.0 µs/);
    const causes = ["60.0 µs host code in prepare", "10.0 µs launch call in forward", "5.00 µs launch latency"];
    assert.deepEqual(await listed(page, "Why the GPU waited"), causes);
    assert.deepEqual(await listed(page, "What it ran"), ["25.0 µs scale"]);

    // From the middle of the kernel before it to the middle of its own.
    await drag(page, await onRuler(page, 767_500), await onRuler(page, 867_500));
    assert.match(await heading(page), /^A stretch of time/);
    assert.match(await details(page), /GPU busy\s*2[45]\.\d µs\s*GPU idle\s*75\.0 µs/);
    assert.deepEqual(await listed(page, "Why the GPU waited"), causes);

    // With Shift, it can be anywhere, and it is zoomed to.
    const [from, to] = [await onRuler(page, 790_000), await onRuler(page, 820_000)];
    await page.keyboard.down("Shift");
    await drag(page, { ...to, y: to.y + 60 }, { ...from, y: from.y + 60 });
    await page.keyboard.up("Shift");
    assert.match(await details(page), /GPU busy\s*0 ns\s*GPU idle\s*(29\.\d|30\.\d) µs/);
    assert.ok((await view(page)).ns < 40_000);
    await page.keyboard.press("Escape");
    assert.match(await details(page), /^Select an event/);
  },

  async eventsAndFindings(page) {
    await row(page, "kernels", "scale").click();
    assert.equal(await heading(page), "scaleKernel · 28.0 µs");
    assert.ok(await isOnScreen(page.locator("#lanes")));
    const ranges = ["10.0 µs forward", "103 µs step"];
    assert.deepEqual(await listed(page, "Launched in"), ranges);
    assert.match(await details(page), /Call site\s*model::forward src\/model\.rs:19/);
    assert.match(await details(page), /In Kernels\s*Calls 12\s*Median 25\.0 µs[^]*In Call sites\s*Call cuLaunchKernel\s*Calls 12/);
    await page.keyboard.press("l");
    assert.deepEqual([await heading(page), await listed(page, "Launched in")], ["cuLaunchKernelCUDA call · 10.0 µs", ranges]);
    assert.match(await details(page), /Call site\s*model::forward src\/model\.rs:19/);
    await page.getByRole("button", { name: "In Call sites" }).click();
    assert.ok(await isOnScreen(row(page, "call_sites", "model::forward")));
    await page.keyboard.press("Enter");
    assert.match(await heading(page), /^cuLaunchKernel/);
    assert.ok(await isOnScreen(page.locator("#lanes")));

    // The longest such gaps are those of warm-up, at 315 µs, and then one of 95 µs.
    const finding = page.locator(".finding", { hasText: "prepare" }).filter({ hasText: "every step" });
    await finding.locator("h3").selectText();
    await finding.getByRole("button", { name: "Show a typical gap" }).click();
    assert.equal(await heading(page), "GPU idleGap · 75.0 µs");

    // Dragging over its words selects them, and goes nowhere.
    await page.keyboard.press("Escape");
    await page.evaluate(() => (getSelection().removeAllRanges(), scrollTo(0, 0)));
    const { x, y } = await finding.locator("h3").boundingBox();
    await drag(page, { x: x + 2, y: y + 8 }, { x: x + 90, y: y + 8 });
    assert.match(await details(page), /^Select an event/);
  },

  async address(page) {
    const [plain, url] = [await state(page), page.url()];
    await row(page, "kernels", "scale").click();
    await page.locator("#theme").click();
    await page.keyboard.press("s");
    await addressed(page);
    const [kernel, sent] = [await state(page), page.url()];
    assert.equal(kernel.theme, "dark");
    await page.reload();
    assert.deepEqual(await state(page), kernel);

    // Back returns to the selection, and to the row that was clicked.
    await row(page, "causes", "prepare").click();
    await addressed(page);
    const cause = await state(page);
    await page.goBack();
    assert.deepEqual(await state(page), kernel);
    assert.ok(await isOnScreen(row(page, "causes", "prepare")));
    await page.goForward();
    assert.deepEqual(await state(page), cause);

    const open = async (address) => {
      await page.goto("about:blank");
      await page.goto(address);
      return state(page);
    };
    assert.deepEqual(await open(sent), kernel);
    assert.ok(await isOnScreen(page.locator("#lanes")));
    const [run] = /run=\w+/.exec(sent);
    const stale = sent.replace(run, "run=other").replace("&theme=dark", "");
    for (const address of [stale, `${url}#${run}&view=9,1&event=0,99&stretch=NaN,1&theme=<b>`, `${url}#%&${run}&event=-1,0&view=1e999,2`]) {
      assert.deepEqual(await open(address), plain, address);
    }
  },

  async search(page) {
    const [input, matches] = [page.locator("#search"), page.locator("#matches")];
    await page.locator("#fit-all").click();
    const gaps = (await find(page, "gap")).pixels;
    // Each of the 12 ranges but the first starts at the very instant that its cause does.
    await input.fill("PREPARE");
    assert.equal(await matches.innerText(), "23 matches");
    assert.ok(gaps > 1000 && (await find(page, "gap")).pixels === gaps, "the gaps do not fade");
    assert.equal((await find(page, "busy")).pixels, 0, "other events do");

    const found = [];
    for (let place = 1; place <= 23; place++) {
      await input.press("Enter");
      assert.equal(await matches.innerText(), `${place} of 23`);
      found.push(await details(page));
    }
    assert.equal(new Set(found).size, 23);
    assert.equal(found.filter((text) => text.startsWith("prepare")).length, 12);
    await page.locator("#next").click();
    assert.equal(await details(page), found[0]);
    for (const place of [22, 21, 20]) {
      await input.press("Shift+Enter");
      assert.equal(await details(page), found[place]);
    }
    await input.fill("nothing");
    assert.equal(await matches.innerText(), "0 matches");
  },

  async keysAnywhere(page) {
    const walk = async (key, times) => {
      const headings = [];
      while (headings.length < times) headings.push(await page.keyboard.press(key).then(() => heading(page)));
      return headings.map((text) => text.split(" · ")[0]);
    };
    await row(page, "kernels", "scale").click();
    await page.locator("#zoom-out").click();
    const before = await view(page);
    const outwards = ["cuLaunchKernelCUDA call", "forwardRange", "stepRange", "#6 stepStep"];
    assert.deepEqual(await walk("ArrowUp", 5), [...outwards, "#6 stepStep"]);
    assert.deepEqual(await walk("ArrowDown", 4), [...outwards.slice(0, 3).reverse(), "scaleKernel"]);
    assert.deepEqual(await view(page), before);
    await page.keyboard.press("w");
    assert.ok((await view(page)).ns < before.ns);

    await row(page, "gaps", "host code").click();
    assert.deepEqual(await walk("ArrowDown", 1), ["host code in prepareGPU idle"]);
    assert.deepEqual(await walk("ArrowUp", 2), ["GPU idleGap", "#2 warm-upStep"]);

    // Far from the timeline the arrows are the browser's, and the other keys bring it back.
    await page.locator("#threads th").first().click();
    assert.deepEqual(await walk("ArrowDown", 1), ["#2 warm-upStep"]);
    await page.keyboard.press("/");
    await page.keyboard.type("sw/");
    assert.equal(await page.locator("#search").inputValue(), "sw/");
    assert.ok(await isOnScreen(page.locator("#search")));
  },

  // Of a loop whose host queues all 70 steps while the GPU is in the first few, each a copy and then a kernel.
  async hostRunsAhead(page) {
    assert.equal(await page.locator("#thinned").count(), 0, "every step is drawn");
    await step(page, 60).click();
    assert.match(await details(page), /#60 step\s*Step · 1\.4\d ms[^]*GPU busy\s*1\.4\d ms[^]*Queued in\s*\d+\.\d+ µs/);
    assert.deepEqual((await listed(page, "What it ran")).map((line) => line.split("µs ")[1]), ["host to device", "compute(long)"]);
    await page.getByRole("button", { name: "Show the work" }).click();
    assert.match(await heading(page), /^host to deviceCopy/);
  },
};
