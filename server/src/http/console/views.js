// The list of materialized views.

import { sql } from "./api.js";
import { byId, element } from "./dom.js";
import { ViewPane, facts, label, quoted } from "./view.js";

/** @typedef {import("./view.js").View} View */

const LIST = `SELECT schema, name, status, extract(epoch FROM lag), state_bytes
  FROM tidewell.views ORDER BY schema, name`;

/**
 * Buttons outlive a refresh, which would otherwise take the focus or swallow a click.
 * @type {Map<string, {view: View, button: HTMLElement}>}
 */
let entries = new Map();
/** @type {ViewPane | undefined} */
let pane;
let [asked, answered] = [0, 0];

/** @param {"chosen" | "new"} preferred the view to show, if there is such a one */
export async function refreshViews(preferred) {
  const turn = ++asked;
  const { results } = await sql(LIST);
  // An answer that was overtaken may lack a view that has been chosen since.
  if (turn < answered) return;
  answered = turn;
  const views = (results[0].rows ?? []).map(([schema, name, status, lag, size]) => ({
    schema: String(schema),
    name: String(name),
    status: String(status),
    lag: Number(lag),
    size: Number(size),
  }));
  const added = views.find((view) => !entries.has(quoted(view)));
  const chosen = views.find((view) => quoted(view) === pane?.name);
  const isSame = !added && views.length === entries.size;
  entries = new Map(
    views.map((view) => {
      const button = entries.get(quoted(view))?.button ?? newButton(view);
      button.lastElementChild?.replaceChildren(...facts(view));
      return [quoted(view), { view, button }];
    }),
  );
  if (!isSame) {
    const items = [...entries.values()].map(({ button }) => element("li", "", button));
    byId("views").replaceChildren(...items);
  }
  byId("no-views").hidden = views.length > 0;
  await choose((preferred === "new" ? added : undefined) ?? chosen ?? views.at(0));
}

/** A browser opens only six connections to a server, so a tab out of sight gives up its view's. */
export function pauseViews() {
  pane?.pause();
}

/** @param {View | undefined} view */
async function choose(view) {
  const name = view && quoted(view);
  if (name !== pane?.name) {
    pane?.close();
    pane = view && new ViewPane(view);
  }
  for (const [its, { button }] of entries) button.ariaCurrent = String(its === name);
  if (view) await pane?.refresh(view);
}

/** @param {View} view */
function newButton(view) {
  const button = element("button", "", element("span", "", label(view)), element("span", "quiet"));
  button.addEventListener("click", () => choose(entries.get(quoted(view))?.view));
  return button;
}
