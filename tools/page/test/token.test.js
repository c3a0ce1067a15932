// The page against a server that needs a token. The demo takes none, so this is serve, asked only to calculate.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { statOf, usePages } from "./harness.js";

const token = randomUUID();
const sum = { view: "calculator", backlog: "600", produce_rate: "10", consume_rate: "20" };

const brokenBroker = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1").unref();
await once(brokenBroker, "listening");

const folder = mkdtempSync(join(tmpdir(), "lagquery-page-"));
const settings = join(folder, "settings.yaml");
writeFileSync(settings, JSON.stringify({
  clusters: [{ name: "prod", brokers: [`127.0.0.1:${brokenBroker.address().port}`] }],
  auth: { tokens: [{ name: "reader", token }] },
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
