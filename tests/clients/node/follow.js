import pg from "pg";

/** @typedef {{_time: string, _diff: string, item: string, total: string}} Change */

const client = new pg.Client(process.argv[2]);
await client.connect();

// With a listener for rows, the query hands each one over and keeps none.
const changes = client.query(new pg.Query("SUBSCRIBE totals"));
changes.on("row", (/** @type {Change} */ row) => console.log(row._diff, row.item, row.total));
changes.on("error", (error) => {
  console.error(error.message);
  process.exit(1);
});
