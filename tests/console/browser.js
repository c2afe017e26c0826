// Opens the console in the machine's own Chromium. Each test is run as: node TEST.js URL

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import process from "node:process";

import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

export const url = process.argv[2];

/** Turns a hang into a failure. */
const PATIENCE_MILLISECONDS = 90_000;

/**
 * Also fails if a script throws, or the page breaks its policy or asks any origin but `origins`.
 * @param {(tab: Tab) => Promise<void>} test
 * @param {import("playwright-core").BrowserContextOptions & {origins?: string[]}} [options]
 */
export async function inBrowser(test, { origins = [url], ...options } = {}) {
  const browser = await launch();
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options });
    page.setDefaultTimeout(PATIENCE_MILLISECONDS);
    /** @type {string[]} */
    const surprises = [];
    page.on("pageerror", (error) => surprises.push(error.message));
    page.on("console", (message) => {
      if (/Security Policy|Trusted/.test(message.text())) surprises.push(message.text());
    });
    page.on("request", (request) => {
      if (!origins.includes(new URL(request.url()).origin)) surprises.push(request.url());
    });
    await page.goto(url);
    await test(new Tab(page)).catch(async (error) => {
      console.error("The page says:", await page.locator("body").innerText(), surprises);
      throw error;
    });
    assert.deepEqual(surprises, []);
  } finally {
    await browser.close();
  }
}

class Tab {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} name */
  press(name) {
    return this.page.getByRole("button", { name, exact: true }).click();
  }

  /**
   * Runs a script to its end, and gives the line that says how it went.
   * @param {string} sql
   */
  async run(sql) {
    await this.page.getByRole("textbox", { name: "SQL" }).fill(sql);
    await this.press("Run");
    await this.page.locator("#stop:disabled").waitFor();
    return this.page.locator("#outcome").innerText();
  }

  /** @param {string} sql */
  async runLive(sql) {
    await this.page.getByRole("textbox", { name: "SQL" }).fill(sql);
    await this.press("Run live");
  }

  /** @param {string} name */
  chooseView(name) {
    return this.page.locator("#views").getByText(name, { exact: true }).click();
  }

  /**
   * Waits until an element shows some text.
   * @param {string} selector
   * @param {string | RegExp} hasText
   */
  sees(selector, hasText) {
    return this.page.locator(selector, { hasText }).first().waitFor();
  }

  /**
   * Waits until a table has just these rows, in this order.
   * @param {string} selector
   * @param {string[][]} rows
   */
  async seesRows(selector, rows) {
    await this.page.waitForFunction(
      ([selector, expected]) => {
        const lines = [...document.querySelectorAll(`${selector} tbody tr`)];
        const found = lines.map((line) => [...line.children].map((cell) => cell.textContent));
        return JSON.stringify(found) === expected;
      },
      [selector, JSON.stringify(rows)],
    );
  }
}

function launch() {
  const name = process.env.CHROMIUM ?? "chromium";
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => resolve(folder, name));
  const executablePath = paths.find((path) => existsSync(path));
  if (!executablePath) throw new Error(`${name} is not installed; run \`make browser\``);
  return chromium.launch({
    executablePath,
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-gpu",
      "--disable-quic",
      "--disable-sync",
      "--no-first-run",
    ],
  });
}
