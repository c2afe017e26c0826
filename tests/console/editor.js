// Results, errors, selections, live queries, and stopping.

import assert from "node:assert/strict";

import { inBrowser, url } from "./browser.js";

await inBrowser(async (tab) => {
  const editor = tab.page.getByRole("textbox", { name: "SQL" });
  const script = "CREATE TABLE t AS SELECT generate_series(1, 2000) AS n; SELECT 'a', NULL";
  assert.match(await tab.run(script), /^2 statements/);
  await tab.seesRows("#results", [["a", "NULL"]]);
  await tab.run("TABLE t");
  await tab.sees("#results", "500 of 2,000 rows");

  assert.equal(await tab.run("SELECT '🌊', nothing FROM t"), "Failed");
  await tab.sees("#results .error", 'column "nothing" does not exist (42703)');
  await tab.page.keyboard.type("^");
  assert.equal(await editor.inputValue(), "SELECT '🌊', ^nothing FROM t");

  await editor.fill("DROP TABLE t;\nSELECT 7");
  await editor.press("Shift+Home");
  await editor.press("Control+Enter");
  await tab.seesRows("#results", [["7"]]);

  await tab.runLive("TABLE t");
  await tab.seesRows("#results", Array.from({ length: 500 }, (_, at) => [String(at + 1)]));
  await tab.press("n");
  await tab.seesRows("#results", Array.from({ length: 500 }, (_, at) => [String(2000 - at)]));

  await tab.runLive("SELECT n % 2 FROM t WHERE n < 3; ");
  await tab.seesRows("#results", [["0"], ["1"]]);
  assert.ok((await tab.page.request.post(`${url}/rows/t`, { data: { n: 1 } })).ok());
  await tab.seesRows("#results", [["0"], ["1"], ["1"]]);
  await tab.press("Stop");
  await tab.sees("#results", "3 rows, stopped");

  await editor.fill("SUBSCRIBE t");
  await tab.press("Run");
  await tab.press("Stop");
  await tab.sees("#outcome", "Stopped");
});
