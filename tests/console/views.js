// A view is made in the editor, and its rows follow writes, an error and its end.

import assert from "node:assert/strict";

import { inBrowser, url } from "./browser.js";

await inBrowser(async (tab) => {
  await tab.sees("#no-views", "None yet");
  // The editor starts with an example.
  await tab.press("Run");
  await tab.seesRows("#view-rows", [["cake", "5"], ["tea", "7"]]);
  await tab.sees("#views", /totals\s*ready · lag [\d.]+ \S*s · [\d.]+ k?B/);

  await tab.run("INSERT INTO sales VALUES ('tea', 10)");
  await tab.seesRows("#view-rows", [["cake", "5"], ["tea", "17"]]);
  assert.ok((await tab.page.request.post(`${url}/rows/sales`, { data: { item: "jam" } })).ok());
  await tab.seesRows("#view-rows", [["cake", "5"], ["jam", "NULL"], ["tea", "17"]]);
  await tab.press("sum");
  await tab.press("sum");
  await tab.seesRows("#view-rows", [["jam", "NULL"], ["tea", "17"], ["cake", "5"]]);

  await tab.run("CREATE MATERIALIZED VIEW shares AS SELECT min(6 / price) FROM sales");
  await tab.chooseView("shares");
  await tab.seesRows("#view-rows", [["0"]]);
  await tab.run("UPDATE sales SET price = 0");
  await tab.sees("#view-rows .error", "division by zero");
  await tab.sees("#view-facts", "error");
  await tab.run("UPDATE sales SET price = 2");
  await tab.seesRows("#view-rows", [["3"]]);

  await tab.run("CREATE MATERIALIZED VIEW large AS SELECT generate_series(1, 100001)");
  await tab.chooseView("large");
  await tab.sees("#view-rows", /500 rows.*at most 100,000 rows/);

  await tab.run("DROP TABLE sales CASCADE; DROP MATERIALIZED VIEW large");
  await tab.sees("#no-views", "None yet");
  await tab.page.locator("#view").waitFor({ state: "hidden" });
});
