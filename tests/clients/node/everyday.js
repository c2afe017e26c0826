// Everyday work through node-postgres. Every server must make it print the same.

import pg from "pg";
import Cursor from "pg-cursor";

const pool = new pg.Pool({ connectionString: process.argv[2], options: "-c TimeZone=UTC" });
const client = await pool.connect();

/**
 * @param {string | pg.QueryConfig} query
 * @param {unknown[]} [values]
 */
async function show(query, values) {
  const { command, rowCount, fields, rows } = await client.query(query, values);
  const columns = fields.map((it) => [it.name, it.dataTypeID, it.dataTypeSize, it.dataTypeModifier]);
  console.log(JSON.stringify({ command, rowCount, columns, rows }));
}

/** @param {Promise<unknown>} work */
async function showFailure(work) {
  const error = await work.then(
    () => new Error("it succeeded"),
    (/** @type {unknown} */ thrown) => thrown,
  );
  if (!(error instanceof pg.DatabaseError)) throw error;
  const { severity, code, message, detail, position } = error;
  console.log(JSON.stringify({ severity, code, message, detail, position }));
}

async function parameters() {
  await show(`CREATE TABLE items (
    id serial PRIMARY KEY, name varchar(10) NOT NULL UNIQUE, price numeric(8, 2) CHECK (price > 0),
    stock bigint, weight float8, sold boolean, added timestamptz, tags text[], extra jsonb, image bytea)`);
  const insert = `INSERT INTO items (name, price, stock, weight, sold, added, tags, extra, image)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *`;
  const added = new Date("2024-02-29T12:34:56.789Z");
  const tags = ["a b", 'c"d', null, "{}"];
  const image = Buffer.from([0, 255, 92]);
  await show(insert, ["thé ☕", 3.456, 2n ** 62n, 0.1, true, added, tags, { a: [1, null] }, image]);
  await show(insert, ["it's", ...Array(8).fill(null)]);
  await show("SELECT name FROM items WHERE id = ANY ($1) ORDER BY id LIMIT $2", [[1, 2, 3], 5]);
  await show("SELECT $1 AS untyped, $2::int + 1 AS next, $3::interval AS span", ["x", 41, "36 h"]);
  await show("UPDATE items SET stock = coalesce(stock, 0) + $1 WHERE name LIKE $2", [1, "%t%"]);
  for (const id of [1, 2, 3]) {
    await show({ name: "by id", text: "SELECT name, stock FROM items WHERE id = $1", values: [id] });
  }
  await show("");
  const results = await client.query("SELECT 1 AS a; DELETE FROM items WHERE false; SELECT 2 AS b");
  console.log(JSON.stringify([results].flat().map((it) => [it.command, it.rowCount, it.rows])));
}

async function transactions() {
  const count = "SELECT count(*) FROM items";
  await show("BEGIN");
  await show("INSERT INTO items (name) VALUES ($1)", ["kept"]);
  console.log("another connection sees", JSON.stringify((await pool.query(count)).rows));
  await show("SAVEPOINT s");
  await showFailure(client.query("INSERT INTO items (name) VALUES ($1)", ["kept"]));
  await showFailure(client.query("SELECT $1::int", [1]));
  await show("ROLLBACK TO s");
  await show("COMMIT");
  console.log("another connection sees", JSON.stringify((await pool.query(count)).rows));
  await show("BEGIN");
  await show("DELETE FROM items");
  await showFailure(client.query("SELECT 1 / $1", [0]));
  await show("COMMIT");
  await show(count);
}

async function cursors() {
  const series = "SELECT n FROM generate_series(1, $1::int) n ORDER BY n";
  for (const rows of [0, 6, 7]) {
    const cursor = client.query(new Cursor(series, [rows]));
    for (let read = 0; read < 4; read++) console.log(JSON.stringify(await cursor.read(3)));
    await cursor.close();
  }
  const writing = "INSERT INTO items (name) SELECT 'n' || n FROM generate_series(1, 5) n RETURNING name";
  const abandoned = client.query(new Cursor(writing));
  console.log(JSON.stringify(await abandoned.read(2)));
  await abandoned.close();
  await show("SELECT count(*) FROM items");
  await showFailure(client.query(new Cursor("SELECT 1 / (n - 2) FROM generate_series(1, 3) n")).read(5));
  await showFailure(client.query(new Cursor("SELECT * FROM nowhere")).read(5));
  await show("BEGIN");
  await show(`DECLARE c CURSOR FOR ${series}`, [5]);
  for (const step of ["FETCH 2 c", "MOVE 1 c", "FETCH ALL c", "FETCH c", "CLOSE c"]) await show(step);
  await showFailure(client.query("FETCH c"));
  await show("ROLLBACK");
}

async function heldCursors() {
  const declare = "CURSOR WITH HOLD FOR SELECT n FROM held ORDER BY n";
  await show("CREATE TABLE held AS SELECT n / 2 AS n FROM generate_series(1, 5000) n");
  await show(`DECLARE alone ${declare}`);
  await show("DECLARE empty CURSOR WITH HOLD FOR SELECT 'x' WHERE $1", [false]);
  for (const step of [
    ...["BEGIN", "DELETE FROM held WHERE n < 5", `DECLARE kept ${declare}`, "FETCH kept", "COMMIT"],
    ...["BEGIN", `DECLARE lost ${declare}`, "FETCH 2 kept", "ROLLBACK", "DROP TABLE held"],
    ...["FETCH 2 kept", "MOVE 4997 alone", "FETCH ALL alone", "FETCH empty", "CLOSE alone"],
  ]) {
    await show(step);
  }
  await showFailure(client.query("FETCH lost"));
  await show("FETCH kept");
  await show("DISCARD ALL");
  await showFailure(client.query("FETCH kept"));
}

async function errors() {
  await showFailure(client.query("SELEC 1"));
  await showFailure(client.query("SELECT 'é', nothing FROM items WHERE id = $1", [1]));
  await showFailure(client.query("SELECT $1::int", ["one"]));
  await showFailure(client.query("SELECT $1::int, $2::int", [1]));
  await showFailure(client.query("SELECT $1::int; SELECT 2", [1]));
  const insert = "INSERT INTO items (id, name, price) VALUES (100, $1, $2)";
  await showFailure(client.query(insert, [null, 1]));
  await showFailure(client.query(insert, ["free", 0]));
  await showFailure(client.query(insert, ["far too long a name", 1]));
  client.once("notice", (notice) => console.log(notice.severity, notice.code, notice.message));
  await show("DROP TABLE IF EXISTS nowhere");
}

for (const part of [parameters, transactions, cursors, heldCursors, errors]) {
  console.log(`# ${part.name}`);
  await part();
}
client.release();
await pool.end();
