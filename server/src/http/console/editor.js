// The SQL editor and its results.

import { ServerError, sql } from "./api.js";
import { byId, element, errorBox, reportBox } from "./dom.js";
import { follow } from "./live.js";
import { MOST_SHOWN_ROWS, drawResult } from "./table.js";
import { duration, rowCount } from "./units.js";

const editor = /** @type {HTMLTextAreaElement} */ (byId("sql"));
const [results, outcome, stop] = ["results", "outcome", "stop"].map(byId);

let running = new AbortController();

/** @param {() => void} onDone called after a script, which may have changed the catalog */
export function startEditor(onDone) {
  const once = () => run(runOnce).then(onDone);
  const live = () => run(runLive);
  byId("run").addEventListener("click", once);
  byId("run-live").addEventListener("click", live);
  stop.addEventListener("click", () => running.abort());
  editor.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    (event.shiftKey ? live : once)();
  });
}

/** @param {(text: string, signal: AbortSignal) => Promise<void>} how */
async function run(how) {
  running.abort();
  const own = (running = new AbortController());
  const { selectionStart, selectionEnd, value } = editor;
  const [from, to] = selectionStart < selectionEnd ? [selectionStart, selectionEnd] : [0, Infinity];
  const text = value.slice(from, to);
  results.replaceChildren();
  stop.toggleAttribute("disabled", false);
  try {
    await how(text, own.signal);
  } catch (error) {
    if (running !== own) return;
    outcome.textContent = own.signal.aborted ? "Stopped" : "Failed";
    if (!own.signal.aborted) results.prepend(errorBox(error));
    if (error instanceof ServerError && error.report.position) {
      // The server counts code points, from 1.
      const at = from + [...text].slice(0, error.report.position - 1).join("").length;
      editor.focus();
      editor.setSelectionRange(at, at);
    }
  }
  own.abort();
  if (running === own) stop.toggleAttribute("disabled", true);
}

/**
 * @param {string} text
 * @param {AbortSignal} signal
 */
async function runOnce(text, signal) {
  outcome.textContent = "Running…";
  const started = performance.now();
  const answer = await sql(text, { limit: MOST_SHOWN_ROWS, signal });
  const took = duration((performance.now() - started) / 1000);
  results.append(...answer.notices.map((notice) => reportBox(notice, "notice")));
  results.append(...answer.results.flatMap(drawResult));
  const [last, statements] = [answer.results.at(-1), answer.results.length];
  const what = statements === 1 && last?.count ? rowCount(last.count, last.count) : "Done";
  outcome.textContent = `${statements > 1 ? `${statements} statements` : what} in ${took}`;
}

/**
 * @param {string} text
 * @param {AbortSignal} signal
 */
function runLive(text, signal) {
  outcome.textContent = "Following changes";
  return follow(text, results.appendChild(element("div", "")), signal);
}
