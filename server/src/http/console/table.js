// A table of rows, and their order.

import { element } from "./dom.js";
import { rowCount } from "./units.js";

/** @typedef {import("./api.js").Row} Row */
/** @typedef {{column: number, direction: "ascending" | "descending"}} Order */

/** More would make the page slow. */
export const MOST_SHOWN_ROWS = 500;

const MOST_SHOWN_CHARACTERS = 2000;

const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/;

/** The headings outlive a change of rows, which would otherwise swallow a click on one. */
export class Table {
  #body = element("tbody", "");

  /** @param {(Node | string)[]} headings */
  constructor(headings) {
    this.headings = headings.map((heading) => element("th", "", heading));
    const head = element("thead", "", element("tr", "", ...this.headings));
    this.element = element("div", "rows", element("table", "", head, this.#body));
  }

  /**
   * @param {Row[]} rows
   * @param {Set<Row>} [fresh] those to highlight
   */
  show(rows, fresh) {
    const aligns = this.headings.map((heading, at) => {
      const isNumeric = rows.every(({ [at]: value }) => value === null || NUMBER.test(value));
      return (heading.className = isNumeric && rows.length > 0 ? "number" : "");
    });
    const lines = rows.map((row) => {
      const cells = row.map((value, at) => cell(value, aligns[at]));
      return element("tr", fresh?.has(row) ? "fresh" : "", ...cells);
    });
    this.#body.replaceChildren(...lines);
  }
}

/**
 * A statement's rows and their count, if it has any columns.
 * @param {import("./api.js").Result} result
 */
export function drawResult({ columns, rows, count }) {
  if (!columns || !rows) return [];
  const table = new Table(columns);
  table.show(rows);
  const caption = element("p", "quiet", rowCount(rows.length, Math.max(count, rows.length)));
  return [element("div", "", table.element, caption)];
}

/**
 * Compares by one column, and then by each from the left.
 * @param {Order} order
 * @returns {(left: Row, right: Row) => number}
 */
export function comparer({ column, direction }) {
  const sign = direction === "ascending" ? 1 : -1;
  return (left, right) => {
    let outcome = sign * compare(left[column], right[column]);
    for (let at = 0; !outcome && at < left.length; at++) outcome = compare(left[at], right[at]);
    return outcome;
  };
}

/**
 * Numbers by value, then other text, and NULL last.
 * @param {string | null} a
 * @param {string | null} b
 */
function compare(a, b) {
  if (a === b) return 0;
  if (a === null || b === null) return a === null ? 1 : -1;
  const isNumber = NUMBER.test(a);
  if (isNumber !== NUMBER.test(b)) return isNumber ? -1 : 1;
  return (isNumber && Number(a) - Number(b)) || (a < b ? -1 : 1);
}

/**
 * @param {string | null} value
 * @param {string} align
 */
function cell(value, align) {
  if (value === null) return element("td", `${align} null`, "NULL");
  const isLong = value.length > MOST_SHOWN_CHARACTERS;
  return element("td", align, isLong ? `${value.slice(0, MOST_SHOWN_CHARACTERS)}…` : value);
}
