// Starts the console, and keeps its figures fresh.

import { ServerError, sql } from "./api.js";
import { byId } from "./dom.js";
import { startEditor } from "./editor.js";
import { pauseViews, refreshViews } from "./views.js";

const REFRESH_MILLISECONDS = 2000;

/** Polling stops after a refused login, or the browser would ask for a password again and again. */
let isRefused = false;

/** @param {"chosen" | "new"} preferred */
async function refresh(preferred) {
  try {
    // A script may have set a password, after which the browser logs in anew.
    if (preferred === "new" || !byId("login").textContent) await showLogin();
    await refreshViews(preferred);
    [byId("trouble").textContent, isRefused] = ["", false];
  } catch (error) {
    const report = error instanceof ServerError ? error.report : undefined;
    byId("trouble").textContent = report?.message ?? "The server does not answer.";
    isRefused = report?.code.startsWith("28") ?? false;
  }
}

async function showLogin() {
  const { results } = await sql("SELECT current_user || ' on ' || current_database()");
  byId("login").textContent = results[0].rows?.[0][0] ?? "";
}

async function poll() {
  if (!document.hidden && !isRefused) await refresh("chosen");
  setTimeout(poll, REFRESH_MILLISECONDS);
}

startEditor(() => refresh("new"));
document.addEventListener("visibilitychange", () => document.hidden && pauseViews());
poll();
