// The cases about tables and the page's layout.

const assert = require("node:assert/strict");
const { column, details, drawn, heading, row } = require("./page.cjs");

/** Clicks every row, and says what each led to. */
function followEveryRow(page) {
  return page.locator("tbody tr").evaluateAll((rows) => {
    // A browser complains of this many changes to the address.
    history.pushState = () => {};
    return rows.map((row) => {
      document.getElementById("details").replaceChildren();
      row.click();
      const [name, about] = [...(document.querySelector("#details p")?.children ?? [])].map((it) => it.textContent);
      const headings = [...row.closest("table").rows[0].cells].map((cell) => cell.textContent);
      const cells = Object.fromEntries(headings.map((heading, column) => [heading, row.cells[column].textContent]));
      return { section: row.closest("section").id, first: row.cells[0].textContent, cells, name, about, isOfGpu: "gpu" in row.dataset };
    });
  });
}

/** What sticks out of the window, or out of something that hides or scrolls it. */
function cutOff(page) {
  return page.evaluate(() => {
    const boxes = [document.documentElement, ...document.querySelectorAll("nav, .wide, .toolbar, .finding, #details")];
    return boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.closest("section")?.id ?? box.tagName);
  });
}

module.exports = {
  // This and the next are of job.nvtx, which has three GPUs and a row in every table but that of call sites.
  async everyRow(page) {
    const rows = await followEveryRow(page);
    const sorts = {
      ranks: /^Gap/, slowest_calls: /./, critical_path: /./, causes: /^GPU idle/, waits: /^(Wait|Blocked)/,
      stacks: /^(Sample|Blocked)/, gaps: /^Gap/, latency: /^Range/,
      ranges: /^(Range|One poll)/, tree: /^(Range|One poll)/, kernels: /^Kernel/, copies: /^(Copy|Memset)/, calls: /^CUDA call/,
      marks: /^Mark/, counters: /^Counter/, threads: /./, resources: /^(Kernel|Copy)/,
    };
    assert.deepEqual([...new Set(rows.map(({ section }) => section))], Object.keys(sorts));
    for (const { section, first, cells, name, about, isOfGpu } of rows) {
      const which = `${section}: ${first}`;
      // A slow call's waiting is the one row that is no event.
      if (section === "slowest_calls" && first.startsWith("waiting")) continue;
      assert.match(about ?? "", sorts[section], which);
      if (!isOfGpu && ["ranges", "tree", "kernels", "copies", "calls", "marks", "counters"].includes(section)) {
        assert.ok(first.startsWith(name), `${which} led to ${name}`);
      }
      // A future's longest event is its life, which is more than its polls.
      const longest = cells.Polls ? undefined : (cells.Max ?? cells.Length);
      if (longest) assert.equal(about.split(" · ")[section === "counters" ? 2 : 1], longest, which);
    }

    const kernels = rows.filter(({ section }) => section === "kernels");
    assert.deepEqual(kernels.slice(0, 4).map(({ cells }) => cells.Calls), ["36", "12", "12", "12"]);
    assert.equal(rows.filter(({ section, isOfGpu }) => section === "copies" && isOfGpu).length % 3, 0);
    for (const section of ["kernels", "copies", "causes"]) {
      await row(page, section, "rank 2").click();
      assert.match(await details(page), /On\s*Example GPU \(rank 2/);
    }
    assert.match((await page.locator("#details .figures").allInnerTexts()).join("|"), /^In Causes[^|]*rank 2[^|]*$/);
  },

  async slowCalls(page) {
    await row(page, "slowest_calls", "request").click();
    assert.match(await heading(page), /^request.* · 30\.5 ms · 49$/);
    await row(page, "slowest_calls", "tokenize").click();
    assert.match(await heading(page), /^tokenize.* · 30\.0 ms · 49$/);
    await row(page, "latency", "request").click();
    assert.match(await heading(page), /^request.* · 30\.5 ms/);
  },

  async layout(page) {
    assert.match(await page.locator("#ranges h2").innerText(), /idle caused leave children out/);
    assert.match(await page.locator("#tree h2").innerText(), /idle caused include children/);
    const all = await column(page, "tree", 1);
    await page.locator("#tree").getByRole("button", { name: "Collapse all" }).click();
    assert.deepEqual(await column(page, "tree", 1), await page.locator("#tree tr[data-depth='0'] td:first-child").allInnerTexts());
    assert.ok((await column(page, "tree", 1)).length < all.length);
    await page.locator("#tree").getByRole("button", { name: "Expand all" }).click();
    assert.deepEqual(await column(page, "tree", 1), all);

    await page.setViewportSize({ width: 900, height: 800 });
    await page.emulateMedia({ colorScheme: "dark" });
    await row(page, "counters", "").click();
    await drawn(page);
    assert.deepEqual(await cutOff(page), []);
    for (const link of await page.locator("nav a").all()) {
      await link.click();
      const [title, header] = [page.locator(`${await link.getAttribute("href")} h2`), page.locator("header")];
      assert.ok((await title.boundingBox()).y >= (await header.boundingBox()).height, "the header hides no title");
    }

    // The selected value of the counter is the greatest, so its bar fills the outline, and its label is on that.
    await row(page, "counters", "").click();
    await drawn(page);
    const contrast = await page.locator("#lanes").evaluate((canvas) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
      const luminance = (x, y) => {
        const [r, g, b] = [...copy.getImageData(x, y, 1, 1).data].map((value) => (value / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
      };
      copy.fillStyle = getComputedStyle(canvas).color;
      copy.fillRect(0, 0, 1, 1);
      const text = luminance(0, 0);
      copy.fillStyle = getComputedStyle(canvas.closest(".card")).backgroundColor;
      copy.fillRect(0, 0, canvas.width, canvas.height);
      const card = luminance(0, 0);
      copy.drawImage(canvas, 0, 0);
      const bar = luminance((canvas.width + 128) / 2, canvas.height - 22);
      return { text: text / bar, bar: bar / card };
    });
    assert.ok(contrast.text > 4.5 && contrast.bar > 1.5, JSON.stringify(contrast));
  },

  // Of `captures::many_rows`.
  async cutTable(page) {
    const sortBy = (name) => page.locator("#ranges th", { hasText: name }).click();
    const names = async () => (await column(page, "ranges", 1)).map((text) => text.split(" ")[0]);
    await page.locator("#ranges").getByRole("button", { name: "Show 1,000 rows" }).click();
    assert.equal((await names()).at(-1), "range_999");
    assert.match(await page.locator("#ranges").innerText(), /501 more are left out/);

    await sortBy("Calls");
    assert.equal((await names())[0], "frequent");
    assert.match(await page.locator("#ranges .under").innerText(), /top 100 of all 1,501 rows/);
    await row(page, "ranges", "frequent").click();
    assert.equal(await heading(page), "frequentRange · 3 ns");
    await sortBy("Max");
    await sortBy("Max");
    assert.deepEqual(await names(), ["frequent", ...Array.from({ length: 99 }, (_, place) => `range_${1499 - place}`)]);

    // In a tree, such a row brings its parent.
    await page.locator("#tree th", { hasText: "Host" }).click();
    await page.locator("#tree th", { hasText: "Host" }).click();
    assert.deepEqual((await column(page, "tree", 1)).slice(0, 2).map((text) => text.split(" ")[0]), ["range_1499", "frequent"]);
  },
};
