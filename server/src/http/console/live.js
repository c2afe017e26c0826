// A table that follows a query or a relation.

import { subscribe } from "./api.js";
import { element } from "./dom.js";
import { MOST_SHOWN_ROWS, Table, comparer } from "./table.js";
import { rowCount } from "./units.js";

/** @typedef {import("./api.js").Row} Row */
/** @typedef {import("./table.js").Order} Order */

/** The page holds all the rows, since any may come into sight. */
const MOST_HELD_ROWS = 100_000;

const PAINT_MILLISECONDS = 100;

export class TooManyRows extends Error {
  constructor() {
    super(`A live table holds at most ${MOST_HELD_ROWS.toLocaleString("en")} rows.`);
  }
}

/**
 * Ends only by throwing: when the subscription fails, or `signal` aborts.
 * @param {import("./api.js").Subject} subject
 * @param {HTMLElement} into
 * @param {AbortSignal} signal
 */
export async function follow(subject, into, signal) {
  /** @type {LiveTable | undefined} */
  let table;
  try {
    for await (const events of subscribe(subject, signal)) {
      signal.throwIfAborted();
      for (const { event, data } of events) {
        if (event === "columns") table = new LiveTable(data, into);
        else if (event === "change") table?.rows.stage(data);
        else table?.commit();
      }
    }
  } finally {
    table?.stop();
  }
}

class LiveTable {
  rows = new Rows();
  #table;
  #into;
  #caption = element("p", "quiet");
  /** @type {Order} */
  #order = { column: 0, direction: "ascending" };
  /** @type {"loading" | "live" | "stopped"} */
  #state = "loading";
  #isPaintDue = false;

  /**
   * @param {string[]} columns
   * @param {HTMLElement} into keeps what it shows until the snapshot is whole
   */
  constructor(columns, into) {
    const buttons = columns.map((name) => element("button", "", name));
    buttons.forEach((button, at) => button.addEventListener("click", () => this.#sortBy(at)));
    this.#table = new Table(buttons);
    this.#into = into;
  }

  commit() {
    const isChanged = this.rows.commit();
    if (this.#state === "loading") {
      this.#state = "live";
      this.rows.takeFresh();
      this.#paint();
      this.#into.replaceChildren(this.#table.element, this.#caption);
    } else if (isChanged && !this.#isPaintDue) {
      this.#isPaintDue = true;
      setTimeout(() => this.#paint(), PAINT_MILLISECONDS);
    }
  }

  stop() {
    this.#state = "stopped";
    this.#paint();
  }

  /** @param {number} column */
  #sortBy(column) {
    const turns = this.#order.column === column && this.#order.direction === "ascending";
    this.#order = { column, direction: turns ? "descending" : "ascending" };
    this.#paint();
  }

  #paint() {
    this.#isPaintDue = false;
    const shown = this.rows.first(this.#order);
    this.#table.show(shown, this.rows.takeFresh());
    for (const [at, heading] of this.#table.headings.entries()) {
      heading.ariaSort = at === this.#order.column ? this.#order.direction : null;
    }
    this.#caption.textContent = `${rowCount(shown.length, this.rows.count)}, ${this.#state}`;
  }
}

/** A multiset that shows only whole commits. */
class Rows {
  count = 0;
  /** @type {Map<string, {row: Row, copies: number}>} */
  #held = new Map();
  /** @type {{diff: number, row: Row}[]} */
  #staged = [];
  /** @type {Set<Row>} */
  #fresh = new Set();

  /** @param {{diff: number, row: Row}} change */
  stage(change) {
    this.#staged.push(change);
    // A commit may retract every row, and insert as many.
    if (this.#staged.length > MOST_HELD_ROWS + this.#held.size) throw new TooManyRows();
  }

  /** Returns whether anything changed. */
  commit() {
    const changes = this.#staged.splice(0);
    for (const { diff, row } of changes) {
      const key = JSON.stringify(row);
      const copies = diff + (this.#held.get(key)?.copies ?? 0);
      if (copies === 0) this.#held.delete(key);
      else this.#held.set(key, { row, copies });
      this.count += diff;
      if (diff > 0) this.#fresh.add(row);
    }
    if (this.#held.size > MOST_HELD_ROWS) throw new TooManyRows();
    return changes.length > 0;
  }

  /**
   * The rows to show. It sorts only those that may be among them.
   * @param {Order} order
   */
  first(order) {
    const compare = comparer(order);
    /** @type {Row[]} */
    let best = [];
    /** @type {Row | undefined} */
    let bound;
    for (const { row, copies } of this.#held.values()) {
      if (bound && compare(row, bound) > 0) continue;
      best.push(...Array(Math.min(copies, MOST_SHOWN_ROWS)).fill(row));
      if (best.length < 2 * MOST_SHOWN_ROWS) continue;
      best = best.sort(compare).slice(0, MOST_SHOWN_ROWS);
      bound = best.at(-1);
    }
    return best.sort(compare).slice(0, MOST_SHOWN_ROWS);
  }

  /** The rows that have come since the last call. */
  takeFresh() {
    const fresh = this.#fresh;
    this.#fresh = new Set();
    return fresh;
  }
}
