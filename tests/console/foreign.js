// A page of another origin, which this test serves on loopback, cannot drive the server.

import { once } from "node:events";
import { createServer } from "node:http";

import { inBrowser, url } from "./browser.js";

// Sent as text/plain, its one field reads as a statement and a comment.
const FORM = `<form method="post" enctype="text/plain" action="${url}/sql">
  <input name="CREATE TABLE planted () --"><button>Send</button></form>`;

const site = createServer((_, answer) => answer.setHeader("content-type", "text/html").end(FORM));
await once(site.listen(0, "127.0.0.1").unref(), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
const foreign = `http://127.0.0.1:${port}`;

await inBrowser(
  async (tab) => {
    await tab.page.goto(foreign);
    await tab.page.evaluate(async (target) => {
      const body = "CREATE TABLE planted ()";
      // The page is given no answer either way.
      await fetch(target, { method: "POST", mode: "no-cors", body }).catch(() => null);
    }, `${url}/sql`);
    await tab.press("Send");
    await tab.sees("body", "cross-origin requests are refused");

    await tab.page.goto(url);
    await tab.run("TABLE planted");
    await tab.sees("#results .error", "does not exist");
  },
  { origins: [url, foreign] },
);
