// The page against a server that needs a token, alone and in a portal's frame. The demo takes no settings, so this is serve.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createWebServer } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { groupLag, groupRoutes } from "./answers.js";
import { statOf, usePages } from "./harness.js";

const token = randomUUID();
const sum = { view: "calculator", backlog: "600", produce_rate: "10", consume_rate: "20" };

const brokenBroker = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1").unref();
await once(brokenBroker, "listening");

/** Another site, whose page frames the address that it is given. */
async function startPortal() {
  const server = createWebServer((request, response) => {
    const address = new URL(request.url, "http://localhost").searchParams.get("address");
    response.setHeader("Content-Type", "text/html").end(`<input autofocus><iframe src="${address}" width="900" height="600"></iframe>`);
  }).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://localhost:${server.address().port}`;
}

const [portal, stranger] = [await startPortal(), await startPortal()];

const folder = mkdtempSync(join(tmpdir(), "lagquery-page-"));
const settings = join(folder, "settings.yaml");
writeFileSync(settings, JSON.stringify({
  clusters: [{ name: "prod", brokers: [`127.0.0.1:${brokenBroker.address().port}`] }],
  auth: { tokens: [{ name: "reader", token }] },
  frame_origins: [portal],
}));
after(() => rmSync(folder, { recursive: true }));

const open = usePages(["serve", "--config", settings]);

async function enter(page, text) {
  await page.getByRole("dialog").getByLabel("Token").fill(text);
  await page.keyboard.press("Enter");
}

test("a token is asked for, kept for the tab, left out of addresses, and can be forgotten", async (t) => {
  const page = await open(t, sum);
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  await enter(page, "a-wrong-token");
  await page.getByRole("dialog").getByText("The token was refused").waitFor();
  await enter(page, token);
  assert.equal(await statOf(page, "Caught up"), "in 1m");

  await page.reload();
  assert.equal(await statOf(page, "Caught up"), "in 1m");
  assert.deepEqual([...addresses, page.url(), await page.content()].filter((text) => text.includes(token)), []);
  assert.deepEqual(await page.evaluate(() => [sessionStorage.length, localStorage.length, document.cookie]), [1, 0, ""]);

  await page.getByRole("button", { name: "Forget token" }).click();
  await page.getByRole("dialog").waitFor();
  assert.equal(await page.getByText("in 1m").count(), 0);
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("the question can be put off and taken up again, and an unreachable cluster is then named", async (t) => {
  const page = await open(t, {});
  await page.waitForLoadState("networkidle");
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByText("No answer").waitFor();
  await page.getByRole("button", { name: "Enter token" }).click();
  await enter(page, token);
  await page.getByRole("option", { name: "prod (unreachable)" }).waitFor({ state: "attached" });
  await page.getByRole("alert").getByText(/127\.0\.0\.1/).waitFor();
});

const embedded = { embed: "1", cluster: "prod", group: "g" };

// The server judges the token. Only its answers about Kafka are stood in for.
const behindToken = Object.fromEntries(Object.entries(groupRoutes({ lag: groupLag("g", { totalLag: "7" }) })).map(([name, answer]) => [
  name, (_, route) => (route.request().headers().authorization === `Bearer ${token}` ? answer : route.continue()),
]));

for (const storage of ["allowed", "blocked"]) {
  test(`a portal's frame offers to take a token without taking the focus, and then shows the bare group, with storage ${storage}`, async (t) => {
    const page = await open(t, embedded, { at: portal, routes: behindToken });
    if (storage === "blocked") {
      await page.addInitScript(() => Object.defineProperty(window, "sessionStorage", { get() { throw new DOMException("denied", "SecurityError"); } }));
      await page.reload();
    }
    const frame = page.frameLocator("iframe");
    await frame.getByRole("alert").getByText(/token/).waitFor();
    assert.equal(await page.evaluate(() => document.activeElement.tagName), "INPUT");
    await frame.getByRole("button", { name: "Enter token" }).click();
    await frame.getByRole("dialog").getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");

    assert.equal(await statOf(frame, "Total lag"), "7");
    assert.deepEqual(await frame.getByRole("link").allInnerTexts(), ["Open in lagquery"]);
    assert.equal(await frame.getByRole("link").getAttribute("href"), "#cluster=prod&group=g");
    assert.equal(await frame.getByRole("combobox").count(), 0);
  });
}

test("a bare view with no group says what its address lacks", async (t) => {
  const page = await open(t, { embed: "1" }, { at: portal });
  await page.frameLocator("iframe").getByText("must name a group").waitFor();
});

test("a site that the settings do not name cannot frame the page", async (t) => {
  const page = await open(t, embedded, { at: stranger });
  await page.frameLocator("iframe").locator("body.neterror").waitFor({ state: "attached" });
  assert.equal(await page.frames()[1].evaluate(() => location.protocol), "chrome-error:");
});
