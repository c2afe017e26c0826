// Builds the page. Strings only ever become text nodes, so data cannot turn into markup.

import { ServerError } from "./api.js";

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {import("./api.js").Report} report
 * @param {"error" | "notice"} severity
 */
export function reportBox({ message, code, detail, hint }, severity) {
  const lines = [severity === "error" ? `${message} (${code})` : message, detail, hint];
  return element("p", `report ${severity}`, lines.filter(Boolean).join("\n"));
}

/** @param {unknown} error */
export function errorBox(error) {
  if (error instanceof ServerError) return reportBox(error.report, "error");
  return element("p", "report error", error instanceof Error ? error.message : String(error));
}
