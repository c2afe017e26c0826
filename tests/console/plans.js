// Plans as graphs. With a path after the URL, it saves the picture of docs/console.md there.

import assert from "node:assert/strict";
import process from "node:process";

import { inBrowser } from "./browser.js";

const picture = process.argv[3];

await inBrowser(
  async (tab) => {
    const count = (/** @type {string} */ selector) => tab.page.locator(selector).count();
    await tab.run(`CREATE TABLE bids (lot int, price int) WITH (append_only = true);
      CREATE TABLE lots (id int, title text) WITH (append_only = true);
      INSERT INTO lots SELECT n, title FROM unnest(ARRAY['barometer', 'chronometer', 'compass',
        'lantern', 'logbook', 'sextant', 'ship''s bell', 'spyglass'])
        WITH ORDINALITY AS _ (title, n);
      INSERT INTO bids SELECT 1 + i % 8, i * 37 % 173 FROM generate_series(1, 80) AS i;
      CREATE MATERIALIZED VIEW best_bids AS SELECT lot, max(price) FROM bids GROUP BY lot;
      CREATE MATERIALIZED VIEW countdown AS WITH MUTUALLY RECURSIVE
        steps (n int) AS (SELECT id FROM lots EXCEPT SELECT n + 100 FROM steps) TABLE steps`);

    await tab.chooseView("best_bids");
    await tab.sees("#view-plan .verdict", "coordination-free");
    await tab.sees("#view-plan .edge.lattice", "delta: bag");
    await tab.sees("#view-plan .edge.sealed", "cumulative: map (lot) to (max in max)");
    await tab.sees("#view-plan .usage", /^[\d.]+ k?B · [\d.]+ \S*s$/);
    assert.equal(await count("#view-plan .point, #view-plan .tainted"), 0);

    await tab.chooseView("countdown");
    await tab.sees("#view-plan .binding", "Loop");

    await tab.run(`CREATE MATERIALIZED VIEW bargains AS
  SELECT title, max(price) AS best
  FROM bids JOIN lots ON lots.id = bids.lot
  GROUP BY title HAVING max(price) < 200;
INSERT INTO bids VALUES (6, 195);`);
    await tab.chooseView("bargains");
    await tab.sees("#view-rows tr", "sextant195");
    await tab.sees("#view-plan .point", /Filter.*point of order 1/);
    await tab.sees("#view-plan .report", /point of order 1: .*remedy: /s);
    assert.equal(await count("#view-plan .edge.tainted"), 1);
    assert.equal(await count("#view-plan rect"), await count("#view-plan .edge"));
    if (picture) await tab.page.screenshot({ path: picture, animations: "disabled" });
  },
  { viewport: { width: 1200, height: 808 }, deviceScaleFactor: 1.5 },
);
