// The server's HTTP API. The browser asks for a password when the server wants one.

/** @typedef {(string | null)[]} Row */
/** @typedef {string | {schema: string, name: string}} Subject */
/** @typedef {{count: number, columns?: string[], rows?: Row[]}} Result */
/**
 * @typedef {{code: string, message: string, detail?: string, hint?: string, position?: number}}
 *   Report
 */
/**
 * @typedef {{event: "columns", data: string[]}
 *   | {event: "change", data: {diff: number, row: Row}}
 *   | {event: "progress", data: {time: number}}} Event
 */

export class ServerError extends Error {
  /** @param {Report} report */
  constructor(report) {
    super(report.message);
    this.report = report;
  }
}

/**
 * @param {string} text
 * @param {{limit?: number, signal?: AbortSignal}} [options]
 * @returns {Promise<{results: Result[], notices: Report[]}>}
 */
export async function sql(text, { limit, signal } = {}) {
  const path = limit === undefined ? "sql" : `sql?limit=${limit}`;
  return (await request(path, { method: "POST", body: text, signal })).json();
}

/**
 * The events of a query or a relation, until it fails or `signal` aborts.
 * @param {Subject} subject
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Event[]>}
 */
export async function* subscribe(subject, signal) {
  const { body } = await (typeof subject === "string"
    ? request("subscribe", { method: "POST", body: subject, signal })
    : request(`subscribe/${[subject.schema, subject.name].map(encodeURIComponent).join("/")}`, {
        signal,
      }));
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk; (chunk = await reader?.read()) && !chunk.done; ) {
    const blocks = (unread + chunk.value).split("\n\n");
    unread = blocks.pop() ?? "";
    const events = blocks.map(parseEvent);
    yield events.filter(({ event }) => event !== "error");
    const failure = events.find(({ event }) => event === "error");
    if (failure) throw new ServerError(failure.data);
  }
  throw new Error("The subscription has ended.");
}

/** @param {string} name */
export const identifier = (name) => `"${name.replaceAll('"', '""')}"`;

/** @param {string} text */
export const literal = (text) => `E'${text.replace(/['\\]/g, "$&$&")}'`;

/**
 * @param {string} block
 * @returns {{event: any, data: any}}
 */
function parseEvent(block) {
  const lines = block.split("\n");
  const field = (/** @type {string} */ name) =>
    lines.find((line) => line.startsWith(name))?.slice(name.length);
  return { event: field("event: "), data: JSON.parse(field("data: ") ?? "null") };
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  // Unlike the document's own URL, this one never holds a password, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  const database = new URLSearchParams(location.search).get("database");
  if (database) url.searchParams.set("database", database);
  const response = await fetch(url, options);
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw answer?.error ? new ServerError(answer.error) : new Error(`HTTP ${response.status}`);
}
