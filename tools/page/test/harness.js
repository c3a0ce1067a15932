// Starts lagquery and Chromium, and opens pages that fail their test on any script error.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const binary = fileURLToPath(new URL("../../../bin/lagquery", import.meta.url));

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(found, "Chromium is not on PATH: install it, or set CHROMIUM");
  return found;
}

const launchChromium = () => chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });

function startServer(command) {
  const child = spawn(binary, [...command, "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0"], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  const origin = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", () => reject(new Error(`the server ended:\n${log}`)));
    createInterface({ input: child.stderr }).on("line", (line) => {
      log += `${line}\n`;
      if (line.includes('"msg":"listening"')) resolve(`http://${JSON.parse(line).http}`);
    });
  });
  return { child, origin };
}

export const streamOf = (...lines) => ({ contentType: "application/json", body: lines.map((line) => `${JSON.stringify(line)}\n`).join("") });

/** Runs lagquery and a browser for one file of tests, and returns the function that opens a page. */
export function usePages(command = ["demo"]) {
  let server, origin, browser, contexts;
  before(async () => {
    server = startServer(command);
    origin = await server.origin;
    browser = await launchChromium();
    // Tests share these, since a new one is slow to start. The page keeps nothing beyond its own tab.
    contexts = { real: await browser.newContext({ timezoneId: "Asia/Kolkata" }), paused: await browser.newContext() };
    await Promise.all(Object.values(contexts).map((context) => context.newPage())); // keeps their windows open
    await contexts.paused.clock.install({ time: "2026-01-01T00:00:00Z" });
    await contexts.paused.clock.pauseAt("2026-01-02T00:00:00Z");
  });
  after(async () => {
    server?.child.kill("SIGINT");
    await browser?.close();
  });

  /**
   * Each of routes stands in for a route of the API: a body, or a function of the query and Playwright's route. lag is a stream of one answer.
   * With at, it opens that address, which is given the page's own.
   */
  return async function open(t, link, { routes = {}, clock = "real", at } = {}) {
    const page = await contexts[clock].newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && !message.text().includes("frame-ancestors") && faults.push(message.text()));
    page.on("request", (request) => [`${origin}/`, at].some((allowed) => allowed && request.url().startsWith(allowed)) || faults.push(`asked for ${request.url()}`));
    t.after(async () => {
      await page.close();
      assert.deepEqual(faults, []);
    });
    for (const [name, answer] of Object.entries(routes)) {
      await page.route((url) => url.pathname === `/v1/${name === "lag" ? "watch" : name}`, async (route) => {
        const json = typeof answer === "function" ? await answer(new URL(route.request().url()).searchParams, route) : answer;
        if (json) await route.fulfill(name === "lag" ? streamOf({ result: json }) : { json });
      });
    }
    const address = `${origin}/#${new URLSearchParams(link)}`;
    await page.goto(at ? `${at}?${new URLSearchParams({ address })}` : address);
    return page;
  };
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const rows = (scope) => scope.locator("tbody tr");
export const cells = (row) => row.locator("td").allInnerTexts();
export const statOf = (scope, name) => scope.locator(`dt:text-is("${name}") + dd`).innerText();
export const overflowsSideways = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
