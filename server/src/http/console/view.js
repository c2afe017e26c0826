// The rows and the plan of one materialized view.

import { identifier, literal, sql } from "./api.js";
import { byId, element, errorBox } from "./dom.js";
import { TooManyRows, follow } from "./live.js";
import { drawPlan } from "./plan.js";
import { MOST_SHOWN_ROWS, drawResult } from "./table.js";
import { bytes, duration } from "./units.js";

/** @typedef {{schema: string, name: string, status: string, lag: number, size: number}} View */

export class ViewPane {
  // Each pane has its own elements, so a late answer to a closed one shows nowhere.
  #rows = element("div", "", element("p", "quiet", "Waiting for rows…"));
  #plan = element("div", "");
  /** @type {AbortController | undefined} */
  #following;
  #isTooLarge = false;
  #drawn = "";

  /** @param {View} view */
  constructor(view) {
    this.name = quoted(view);
    byId("view-name").textContent = label(view);
    byId("view-rows").replaceChildren(this.#rows);
    byId("view-plan").replaceChildren(this.#plan);
    byId("view").hidden = false;
  }

  /**
   * Also starts the rows again, if they have failed or paused.
   * @param {View} view
   */
  async refresh(view) {
    byId("view-facts").replaceChildren(...facts(view));
    if (!this.#following && !this.#isTooLarge && !document.hidden) this.#follow(view);
    await this.#showPlan(view).catch((error) => {
      this.#drawn = "";
      this.#plan.replaceChildren(errorBox(error));
    });
  }

  pause() {
    this.#following?.abort();
    this.#following = undefined;
  }

  close() {
    this.pause();
    byId("view").hidden = true;
  }

  /** @param {View} view */
  async #follow(view) {
    const { signal } = (this.#following = new AbortController());
    try {
      await follow(view, this.#rows, signal);
    } catch (error) {
      if (signal.aborted) return;
      this.pause();
      this.#rows.replaceChildren(errorBox(error));
      this.#isTooLarge = error instanceof TooManyRows;
      if (error instanceof TooManyRows) await this.#showSample(error.message);
    }
  }

  /** @param {string} reason */
  async #showSample(reason) {
    const note = element("p", "report", `${reason} These are some, and do not change.`);
    const shown = await sql(`TABLE ${this.name} LIMIT ${MOST_SHOWN_ROWS}`).then(
      ({ results }) => [...results.flatMap(drawResult), note],
      (error) => [errorBox(error)],
    );
    this.#rows.replaceChildren(...shown);
  }

  /** @param {View} view */
  async #showPlan({ schema, name }) {
    const { results } = await sql(`EXPLAIN (FORMAT json) MATERIALIZED VIEW ${this.name};
      SELECT id, state_bytes, extract(epoch FROM busy) FROM tidewell.operators
      WHERE schema = ${literal(schema)} AND view = ${literal(name)}`);
    const drawn = JSON.stringify(results);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const [plan, operators] = results.map((result) => result.rows ?? []);
    const usage = operators.map(([id, size, busy]) => {
      const parts = [Number(size) > 0 && bytes(Number(size)), busy && duration(Number(busy))];
      return /** @type {const} */ ([Number(id), parts.filter(Boolean).join(" · ")]);
    });
    const scrolled = this.#plan.querySelector(".graph")?.scrollLeft;
    this.#plan.replaceChildren(...drawPlan(JSON.parse(String(plan[0][0]))[0], new Map(usage)));
    const graph = this.#plan.querySelector(".graph");
    if (graph) graph.scrollLeft = scrolled ?? (graph.scrollWidth - graph.clientWidth) / 2;
  }
}

/** @param {View} view */
export const quoted = ({ schema, name }) => `${identifier(schema)}.${identifier(name)}`;

/** @param {View} view */
export const label = ({ schema, name }) => (schema === "public" ? name : `${schema}.${name}`);

/** @param {View} view */
export const facts = ({ status, lag, size }) => [
  element("span", `status ${status}`, status),
  ` · lag ${duration(lag)} · ${bytes(size)}`,
];
