// Ways to read the page, for the cases.

const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
const view = (page) => page.locator("#lanes").evaluate(({ dataset }) => ({ from: +dataset.from, ns: dataset.to - dataset.from }));
const details = (page) => page.locator("#details").innerText();
const column = (page, section, index) => page.locator(`#${section} tbody tr:visible td:nth-child(${index})`).allInnerTexts();

/** Where on the screen the timeline has painted a theme colour, and on how many pixels. */
async function find(page, name) {
  await drawn(page);
  return page.locator("#lanes").evaluate((canvas, name) => {
    const rgb = parseInt(getComputedStyle(canvas).getPropertyValue(`--${name}`).slice(1), 16);
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const hits = [];
    for (let at = 0; at < data.length; at += 4) {
      if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === rgb && data[at + 3] === 255) hits.push(at / 4);
    }
    const box = canvas.getBoundingClientRect();
    return { x: box.x + (hits[0] % canvas.width) + 1, y: box.y + hits[0] / canvas.width + 3, pixels: hits.length };
  }, name);
}

async function search(page, name) {
  await page.locator("#search").fill(name);
  await page.locator("#search").press("Enter");
  const found = await details(page);
  await page.locator("#search").fill("");
  return found;
}

/** The selection's name, what it is, and its length. */
const heading = (page) => page.locator("#details p").first().textContent();

/** The lines of one of the lists in the panel under the timeline. */
async function listed(page, title) {
  const rows = page.locator("#details > div", { has: page.getByRole("heading", { name: title }) }).locator(".row");
  return (await rows.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());
}

/** Where on the screen an instant is, on the timeline's ruler. */
async function onRuler(page, time) {
  const [{ from, ns }, box] = [await view(page), await page.locator("#lanes").boundingBox()];
  const names = 128;
  return { x: box.x + names + ((time - from) / ns) * (box.width - names), y: box.y + 10 };
}

async function drag(page, from, to) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 2 });
  await page.mouse.up();
}

const row = (page, section, name) => page.locator(`#${section} tbody tr`, { hasText: name }).first();

module.exports = { column, details, drag, drawn, find, heading, listed, onRuler, row, search, view };
