// A group's view follows one stream.

import assert from "node:assert/strict";
import { test } from "node:test";

import { groupLag, groupRoutes } from "./answers.js";
import { region, statOf, streamOf, usePages } from "./harness.js";

const open = usePages();

const lagShown = (page) => region(page, "Summary").locator('dt:text-is("Total lag") + dd');

test("one request keeps the lag moving, and a hidden tab hangs up until it is seen again", async (t) => {
  const page = await open(t, { view: "calculator" });
  const asked = [];
  page.on("request", (request) => /v1\/(watch|lag)/.test(request.url()) && asked.push(new URL(request.url()).pathname));
  await page.evaluate(() => (location.hash = "group=image-resizer"));
  for (let changes = 0; changes < 2; changes++) {
    await lagShown(page).filter({ hasNotText: await lagShown(page).innerText() }).waitFor();
  }
  assert.deepEqual(asked, ["/v1/watch"]);

  const setHidden = (hidden) => page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
  await Promise.all([page.waitForEvent("requestfailed", (request) => request.url().includes("v1/watch")), setHidden(true)]);
  await Promise.all([page.waitForRequest(/v1\/watch/), setHidden(false)]);
});

test("a stream that ends in an error leaves its figures stale, and is opened again", async (t) => {
  let opened = 0;
  const broken = streamOf({ result: groupLag("g", { totalLag: "7" }) }, { error: { code: 14, message: "the server is shutting down" } });
  const lag = (_, route) => (++opened === 1 ? route.fulfill(broken) : groupLag("g", { totalLag: "8" }));
  const page = await open(t, { group: "g" }, { clock: "paused", routes: groupRoutes({ lag }) });
  await page.getByRole("alert").getByText("shutting down").waitFor();
  assert.equal(await statOf(page, "Total lag"), "7");
  assert.equal(await region(page, "Summary").getAttribute("data-state"), "stale");
  await page.clock.runFor(5_000);
  await lagShown(page).getByText("8").waitFor();
  assert.equal(await region(page, "Summary").getAttribute("data-state"), "live");
});

test("while Kafka is away, the group is unknown and not empty", async (t) => {
  const lag = groupLag("g", { state: "GROUP_STATE_UNKNOWN", warnings: [{ code: "GROUP_UNREADABLE", message: "no broker answers" }] });
  const page = await open(t, { group: "g" }, { routes: groupRoutes({ lag }) });
  assert.equal(await statOf(page, "Total lag"), "unknown");
  assert.match(await region(page, "Partitions").innerText(), /The partitions are unknown\.$/);
});

test("a server without the stream is polled", async (t) => {
  const page = await open(t, { view: "calculator" }, { routes: { lag: (_, route) => route.fulfill({ status: 501, json: { code: 12 } }) } });
  await page.evaluate(() => (location.hash = "group=orders-service"));
  await lagShown(page).getByText("5,800").waitFor();
});
