// Drives an HTML report in headless Chromium: node browser.cjs CHROMIUM CASE PAGE
// Every case also fails on a console message, an uncaught error, a dialog or a request.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");
const { drawn } = require("./page.cjs");

const cases = { ...require("./drawing.cjs"), ...require("./exploring.cjs"), ...require("./tables.cjs") };

async function main([executablePath, name, file]) {
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    const [url, complaints] = [pathToFileURL(file).href, []];
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.stack));
    page.on("dialog", (dialog) => complaints.push(dialog.message(), dialog.dismiss()));
    page.on("request", (request) => request.url().split("#")[0] === url || complaints.push(request.url()));
    await page.goto(url);
    await drawn(page);
    assert.deepEqual(complaints, []);
    await cases[name](page);
    await drawn(page);
    assert.deepEqual(complaints, []);
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
