// Reading a page as a person does, and holding it against the command line.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { eventually } from "./harness.mjs";

const UNITS = { ns: 1e-3, µs: 1, ms: 1e3, s: 1e6, "%": 0.01, "": 1 };

/** Checks that a shown figure is `value`, rounded to the digits shown. Times are in microseconds. */
export function assertShows(text, value) {
  if (value === null) return assert.equal(text, "–");
  const [, whole, fraction = "", unit] =
    /^([-+]?\d+)(\.\d+)? ?(\S*)$/.exec(text.replaceAll(",", "").replace("−", "-")) ??
    assert.fail(`'${text}' is no figure`);
  const lastDigit = value && 10 ** -Math.max(0, fraction.length - 1);
  assert.ok(
    Math.abs(Number(whole + fraction) - value / UNITS[unit]) <= 0.5001 * lastDigit,
    `'${text}' is not ${value}`,
  );
}

/** The rendered rows of a table, each by its columns' titles. */
export function rowsOf(page, label) {
  return page.locator(`table[aria-label="${label}"]`).evaluate((table) => {
    const titles = [...table.querySelectorAll("th")].map((cell) => cell.textContent);
    return [...table.querySelectorAll("tr[aria-rowindex]")].map((row) =>
      Object.fromEntries(titles.map((title, i) => [title, row.cells[i].textContent])),
    );
  });
}

/** Waits for a table to begin with the `expected` rows. `fields` maps its titles to theirs. */
export function assertTable(page, label, expected, fields) {
  return eventually(async () => {
    const rows = await rowsOf(page, label);
    assert.ok(rows.length >= Math.min(expected.length, 8) && rows.length > 0);
    const count = await page.locator(`table[aria-label="${label}"]`).getAttribute("aria-rowcount");
    assert.equal(Number(count), expected.length + 1);
    for (const [index, row] of rows.entries())
      for (const [title, field] of Object.entries(fields)) {
        const value = expected[index][field];
        // A kernel goes by its short name, and what tells it from others of that name.
        const short = /name$/.test(field) && expected[index].short_name;
        if (short) assert.equal(row[title].replace(/ (· .*|#\d+)$/, ""), short);
        else if (typeof value === "string") assert.equal(row[title], value);
        else assertShows(row[title], value);
      }
  });
}

export const panel = (page, title) => page.locator(`section[aria-label="${title}"]`);

export const fact = (scope, name) => scope.locator(`dt:text-is("${name}") + dd`).textContent();

export const assertText = (locator, text) =>
  eventually(async () => assert.equal(await locator.textContent(), text));

/** Returns once the page before is gone, which is a moment after the click. */
export async function goTo(page, title) {
  const tab = `nav a:text-is("${title}")`;
  await page.locator(tab).click();
  await page.locator(`${tab}[aria-current]`).waitFor();
}

export async function linkOf(locator) {
  const [page, query] = (await locator.getAttribute("href")).split("?");
  return { page, ...Object.fromEntries(new URLSearchParams(query)) };
}

export async function downloadCsv(page, scope = page) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    scope.getByLabel("Download CSV").click(),
  ]);
  return readFile(await download.path(), "utf8");
}
