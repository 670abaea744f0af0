// The cases about drawing the timeline, whatever the capture holds.

const assert = require("node:assert/strict");
const { column, details, drawn, find, heading, listed, row, search, view } = require("./page.cjs");

const HOSTILE = "</script><img src=x onerror=alert(1)>";

module.exports = {
  // This and the next two are of copy-launch-copy.sqlite.
  async pointer(page) {
    assert.deepEqual((await page.locator("section").evaluateAll((all) => all.map(({ id }) => id))).slice(0, 2), ["findings", "timeline"]);
    const start = await view(page);
    const finding = page.locator(".finding", { hasText: "app::lookup" });
    if (!(await finding.isVisible())) await page.locator("#findings summary").click();
    await finding.getByRole("button").click();
    assert.match(await details(page), /GPU idle.*167 µs[^]*147 µs\s*host code in app::lookup<f64, 2>/);
    const gap = await view(page);
    assert.ok(gap.ns > 166975 && gap.ns < 2 * 166975);

    const host = await find(page, "host");
    assert.ok(host.pixels > 10000, "the gap is painted in the colour of its cause");
    const kernel = await find(page, "busy");
    await page.mouse.move(kernel.x, kernel.y);
    assert.match(await page.locator("#tip").innerText(), /Kernel/);
    await page.mouse.click(kernel.x, kernel.y);
    assert.match(await details(page), /Submitted by[^]*Launch/);
    await page.locator("#details button", { hasText: "cudaLaunchKernel" }).click();
    assert.match(await details(page), /CUDA call[^]*Submitted[^]*trig/);

    await page.mouse.move(kernel.x, kernel.y);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -100);
    await page.keyboard.up("Control");
    await drawn(page);
    const zoomed = await view(page);
    assert.ok(zoomed.ns < gap.ns * 0.7);
    await page.mouse.down();
    await page.mouse.move(kernel.x - 200, kernel.y, { steps: 2 });
    await page.mouse.up();
    assert.ok((await view(page)).from > zoomed.from);
    await page.keyboard.down("Shift");
    await page.mouse.down();
    await page.mouse.move(kernel.x - 300, kernel.y, { steps: 2 });
    await page.mouse.up();
    await page.keyboard.up("Shift");
    assert.ok((await view(page)).ns < zoomed.ns / 5);
    await page.keyboard.press("0");
    assert.deepEqual(await view(page), start);
  },

  async keyboard(page) {
    const focused = (selector) => page.evaluate((selector) => document.activeElement.matches(selector), selector);
    const tabTo = async (selector) => {
      for (let presses = 0; !(await focused(selector)); presses++) {
        assert.ok(presses < 100, `Tab never reaches ${selector}`);
        await page.keyboard.press("Tab");
      }
    };
    await tabTo(".finding button");
    await page.keyboard.press("Enter");
    assert.ok(await focused("#lanes"));
    const [gap, described] = [await view(page), await details(page)];
    assert.match(described, /Why the GPU waited/);
    await page.keyboard.press("w");
    assert.ok((await view(page)).ns < gap.ns);
    await page.keyboard.press("ArrowRight");
    assert.notEqual(await details(page), described);
    await page.keyboard.press("ArrowLeft");
    assert.equal(await details(page), described);
    await page.keyboard.press("l");
    assert.match(await details(page), /Submitted by/);
    await page.keyboard.press("l");
    assert.match(await details(page), /CUDA call/);
    await page.keyboard.press("Shift+ArrowUp");
    assert.match(await heading(page), /Kernel|Copy/);

    await tabTo("#causes th:last-child button");
    await page.keyboard.press("Enter");
    assert.equal(await page.locator("#causes th:last-child").getAttribute("aria-sort"), "descending");
  },

  // Of the starved server.
  async chain(page) {
    assert.equal((await find(page, "wake")).pixels, 0);
    await page.locator(".finding", { hasText: "bpe_merge" }).getByRole("button").click();
    assert.match(await details(page), /waiting for a thread[^]*Who waited for whom[^]*gpu-worker: waits in[^]*tokio: [^]*bpe_merge/);
    assert.ok((await find(page, "wake")).pixels > 20, "the wake-ups are drawn");
    await page.locator("#details button", { hasText: "gpu-worker: waits in" }).click();
    assert.match(await details(page), /Woken by\s*tokio\s*Evidence\s*traced[^]*bpe_merge/);
  },

  async tablesAndThemes(page) {
    const totals = () => page.locator("#calls td:last-child").evaluateAll((all) => all.map((cell) => +cell.dataset.v));
    const before = await totals();
    await page.locator("#calls th:last-child").click();
    await page.locator("#calls th:last-child").click();
    assert.deepEqual(await totals(), before.toSorted((a, b) => a - b));
    assert.notDeepEqual(await totals(), before);

    const paths = await column(page, "tree", 1);
    await page.locator("#tree th:first-child").click();
    assert.deepEqual((await column(page, "tree", 1)).sort(), paths.toSorted());
    await page.locator("#tree .fold").first().click();
    assert.ok((await column(page, "tree", 1)).length < paths.length);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.ok((await find(page, "band")).pixels > 1000, "the canvas follows the theme");
    assert.notEqual(await background(), light);
    await page.locator("#theme").click();
    assert.equal(await background(), light);

    await page.setViewportSize({ width: 380, height: 700 });
    await drawn(page);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits a phone");
  },

  // Every name in the capture is HOSTILE, followed by what it is the name of.
  async hostile(page) {
    for (const what of ["range", "mark", "kernel", "call", "counter", "function", "wait"]) {
      assert.ok((await search(page, `${HOSTILE} ${what}`)).includes(`${HOSTILE} ${what}`), what);
    }
    assert.match(await search(page, `${HOSTILE} wait`), /Sync · 890 µs · stream = 7, event = <\/script>/);
    const text = await page.locator("main").textContent();
    for (const what of ["range", "domain", "file", "mark", "kernel", "device", "thread", "warning", "function", "stream"]) {
      assert.ok(text.includes(`${HOSTILE} ${what}`), what);
    }
    await page.locator("#search").fill(`${HOSTILE} &theme=dark`);
    await page.waitForURL(/theme%3Ddark/);
    await page.reload();
    assert.equal(await page.locator("#search").inputValue(), `${HOSTILE} &theme=dark`);
    assert.equal(await page.locator("html").getAttribute("data-theme"), "light");
    assert.ok((await page.title()).includes(HOSTILE));
    assert.equal(await page.locator("img, [onerror]").count(), 0);
    assert.equal(await page.locator("script").count(), 1);
  },

  async notebook(page) {
    const frame = page.frames()[1];
    await frame.getByRole("link", { name: "Timeline" }).click();
    assert.ok((await search(frame, `${HOSTILE} range`)).includes(HOSTILE));
    await row(frame, "kernels", "kernel").click();
    assert.match(await heading(frame), /Kernel/);
    assert.equal(await page.locator("img, main").count(), 0);
  },

  async empty(page) {
    assert.match(await page.locator("main").innerText(), /No GPU work/);
    assert.equal(await page.locator("canvas").count(), 0);
  },

  // A loop of short steps, one of which stalls for 5 ms in the range "stall".
  async large(page) {
    assert.match(await page.locator("#thinned").innerText(), /of [\d,]+ events are merged/);
    // Smoothness is held by the work in a frame, which does not depend on the machine.
    await page.evaluate(() => {
      const context = document.getElementById("lanes").getContext("2d");
      const fill = context.fillRect.bind(context);
      context.fillRect = (...rectangle) => (window.rectangles++, fill(...rectangle));
    });
    await page.locator("#fit-gpu").click();
    await page.locator("#lanes").focus();
    const milliseconds = [];
    for (let zoom = 0; zoom < 30; zoom++) {
      const [rectangles, ms] = await page.evaluate(async () => {
        await new Promise(requestAnimationFrame);
        window.rectangles = 0;
        const before = new Promise((done) => requestAnimationFrame(() => done(performance.now())));
        document.getElementById("lanes").dispatchEvent(new KeyboardEvent("keydown", { key: "w", bubbles: true }));
        const after = await new Promise((done) => requestAnimationFrame(() => done(performance.now())));
        return [window.rectangles, after - (await before)];
      });
      // In each of the seven lanes, a pixel has at most its short events as one, and the start of a longer one.
      assert.ok(rectangles > 0 && rectangles < 7 * 2 * 1400, `${rectangles} rectangles`);
      milliseconds.push(ms);
    }
    milliseconds.sort((a, b) => a - b);
    console.log(`a frame takes ${milliseconds[15].toFixed(1)} ms at the median, ${milliseconds[29].toFixed(1)} at worst`);
    await page.locator("#gaps tbody tr").first().click();
    assert.match(await details(page), /5\.00 ms\s*host code in stall[^]*Ended by/);

    // What a row leads to is never merged, and merged events still add up by cause.
    await row(page, "ranges", "stall").click();
    assert.equal(await heading(page), "stallRange · 5.00 ms");
    await row(page, "kernels", "scale").click();
    assert.deepEqual([await heading(page), await listed(page, "Launched in")], ["scaleKernel · 4.00 µs", ["9.00 µs step"]]);
    await page.evaluate(() => (location.hash = `${/run=\w+/.exec(location.hash)}&stretch=0,3000000000`));
    await page.getByText("A stretch of time").waitFor();
    assert.match(await details(page), /GPU busy\s*800 ms\s*GPU idle\s*1\.20 s/);
    const [host, call, latency] = await listed(page, "Why the GPU waited");
    assert.match(host, /^(59\d|600) ms host code, in merged events/);
    assert.match(call, /^(39\d|400) ms inside the launch call, in merged events/);
    assert.match(latency, /^(19\d|200) ms launch latency, in merged events/);
  },
};
