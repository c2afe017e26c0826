// The console of the role ann, whose password is "tide" and who may read only the view `open`.

import { inBrowser } from "./browser.js";

await inBrowser((tab) => tab.sees("#trouble", "password authentication failed"), {
  httpCredentials: { username: "ann", password: "ebb" },
});

await inBrowser(
  async (tab) => {
    await tab.sees("#login", "ann on tidewell");
    await tab.chooseView("open");
    await tab.seesRows("#view-rows", [["1"]]);
    await tab.run("TABLE t");
    await tab.sees("#results .error", "permission denied");
  },
  { httpCredentials: { username: "ann", password: "tide" } },
);
