// Markup in values, names, plans, notices and errors stays text.

import assert from "node:assert/strict";

import { inBrowser } from "./browser.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const NAME = `'"\\/?${MARKUP}`;

await inBrowser(async (tab) => {
  /** @type {(selector: string, text?: string) => Promise<void>} */
  const seesText = async (selector, text = MARKUP) => {
    await tab.sees(selector, text);
    assert.equal(await tab.page.locator("main img, nav img").count(), 0);
  };
  await tab.run(`CREATE TABLE "${MARKUP}" AS SELECT '${MARKUP}' AS "${MARKUP}";
    CREATE MATERIALIZED VIEW "${NAME.replace('"', '""')}" AS SELECT DISTINCT * FROM "${MARKUP}";
    TABLE "${MARKUP}"`);
  for (const place of ["#results th", "#results td", "#view-rows th", "#view-rows td"]) {
    await seesText(place);
  }
  await seesText("#views", NAME);
  await seesText("#view-name", NAME);
  await seesText("#view-plan svg");
  await seesText("#view-plan .report");
  await tab.sees("#view-plan .usage", /B/);

  await tab.run(`DROP TABLE IF EXISTS "${MARKUP}!"`);
  await seesText("#results .notice");
  await tab.run(`SELECT '${MARKUP}'::int`);
  await seesText("#results .error");
});
