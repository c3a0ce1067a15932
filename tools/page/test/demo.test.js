// The page against the demo's own answers.

import assert from "node:assert/strict";
import { test } from "node:test";

import { cells, overflowsSideways, region, rows, statOf, usePages } from "./harness.js";

const open = usePages();

test("the list is searched and filtered, and its link keeps both", async (t) => {
  const page = await open(t, {});
  const orders = rows(page).filter({ hasText: "orders-service" });
  await orders.waitFor();
  const [, , age, lag, , ...rest] = await cells(orders);
  assert.match(age, /^\d+m/);
  assert.deepEqual([lag, ...rest], ["5,800", "Empty", "0", "100 – 5,500"]);
  await page.getByRole("searchbox").fill("-SERVICE");
  assert.equal(await page.getByRole("link", { name: "search-indexer" }).count(), 0);
  await page.getByLabel("Hide inactive").check();
  await orders.waitFor({ state: "detached" });

  await page.reload();
  await page.getByRole("link", { name: "payments-service" }).waitFor();
  assert.equal(await page.getByRole("link", { name: /orders-service|search-indexer/ }).count(), 0);
});

test("the list leads with loss, puts stalled groups above one that recovers, and accuses no healthy one", async (t) => {
  const page = await open(t, {});
  await rows(page).filter({ hasText: "search-indexer" }).getByText(/^(Behind|Catching up)$/).waitFor();
  const shown = await rows(page).evaluateAll((all) => all.map((row) => [row.dataset.key, row.cells[1].innerText]));
  const [names, concerns] = [shown.map(([name]) => name), Object.fromEntries(shown)];
  assert.equal(names[0], "audit-archiver");
  assert.match(concerns["audit-archiver"], /^Records lost\s+1,500 offsets/);
  for (const name of ["email-sender", "invoice-writer", "ledger-reader", "orders-service"]) {
    assert.ok(names.indexOf(name) < names.indexOf("search-indexer"), `${name} in ${names}`);
  }
  for (const name of ["payments-service", "refund-service", "stock-tracker", "shipment-notifier"]) assert.equal(concerns[name], "None", name);
});

test("the keyboard leads to a group's totals, bars and finding", async (t) => {
  const page = await open(t, { search: "orders-service" });
  await page.getByRole("link", { name: "orders-service" }).waitFor();
  await page.getByRole("searchbox").focus();
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);

  assert.equal(await statOf(region(page, "Summary"), "Total lag"), "5,800");
  assert.match(await statOf(page, "Coordinator"), /^Broker \d+$/);
  const widths = await region(page, "Partitions").locator(".bar span").evaluateAll((bars) => bars.map((bar) => bar.style.width));
  assert.deepEqual(widths, ["100%", "3.64%", "1.82%"]);
  await region(page, "Findings").getByRole("heading", { name: "No members" }).waitFor();
});

test("a draining group has a projection, owners and a what-if", async (t) => {
  const page = await open(t, { group: "search-indexer" });
  await region(page, "Catch-up").getByText(/^Range: \d+m/).waitFor();
  assert.match(await statOf(page, "Caught up"), /^in \d+m/);
  const owners = await region(page, "Partitions").locator("td.owner").allInnerTexts();
  const members = await region(page, "Members").locator("td.lead .name").allInnerTexts();
  assert.equal(members.length, 3);
  assert.deepEqual(owners.toSorted(), members.toSorted());

  await page.getByLabel("Consumers", { exact: true }).fill("5");
  await page.keyboard.press("Enter");
  await region(page, "What if").getByText(/5 consumers/).waitFor();
  assert.match(page.url(), /consumers=5/);
});

test("an outage of hours ago is in the history, with its events", async (t) => {
  const page = await open(t, { group: "shipment-notifier" });
  const card = region(page, "History");
  assert.match(await card.getByRole("img", { name: "Total lag" }).getAttribute("aria-label"), /^Total lag: between \d+ and 2,\d{3}$/);
  assert.match(await card.getByRole("list", { name: "Events" }).innerText(), /Commits stopped[^]*Commits resumed/);
  await card.getByRole("button", { name: "1h" }).click();
  await card.getByRole("img", { name: /^Total lag: between \d+ and \d\d?$/ }).waitFor();
});

test("a share group's partition and lag belong to no one member", async (t) => {
  const page = await open(t, { group: "pdf-renderer" });
  assert.equal(await statOf(region(page, "Summary"), "Protocol"), "Share");
  assert.deepEqual(await region(page, "Partitions").locator("td.owner").allInnerTexts(), ["shared"]);
  assert.deepEqual(await region(page, "Members").locator("td.strong").allInnerTexts(), ["shared", "shared", "shared"]);
});

test("a finding comes with its evidence, its advice, and a whole command to copy", async (t) => {
  const page = await open(t, { group: "email-sender" });
  const finding = region(page, "Findings").getByRole("article").filter({ hasText: "Partition stuck" });
  assert.equal(await statOf(finding, "committed offset"), "1200");
  assert.equal(await statOf(finding, "partitions"), "emails/1");
  assert.match(await finding.innerText(), /Next: \w+/);

  await finding.getByRole("button", { name: "Copy" }).click();
  const elsewhere = page.getByRole("searchbox");
  await elsewhere.press("ControlOrMeta+V");
  assert.match(await elsewhere.inputValue(), /^kafka-console-consumer.sh --bootstrap-server 127.0.0.1:\d+ --topic emails --partition 1 --offset 1200 --max-messages 1$/);
});

test("a mistyped group gets the server's suggestion", async (t) => {
  const page = await open(t, { group: "orders-servise" });
  await page.getByRole("alert").getByText(/orders-service/).first().waitFor();
});

test("the calculator answers, from its form and from its link", async (t) => {
  const page = await open(t, { view: "calculator" });
  await page.getByLabel("Records waiting").fill("120000");
  await page.getByLabel("Arriving").fill("800");
  await page.getByLabel("Consumed").fill("1200");
  await page.keyboard.press("Enter");
  assert.equal(await statOf(page, "Caught up"), "in 5m");
  await page.reload();
  assert.equal(await statOf(page, "Surplus"), "400/s");
  await page.getByLabel("Consumed").fill("700");
  await page.keyboard.press("Enter");
  assert.equal(await statOf(page, "Caught up"), "never");
});

test("the views fit a phone, and follow its dark theme", async (t) => {
  const page = await open(t, {});
  await page.setViewportSize({ width: 340, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  const link = page.getByRole("link", { name: "click-counter" });
  await link.waitFor();
  assert.equal(await overflowsSideways(page), false);
  await link.click();
  await region(page, "Partitions").getByText("clicks/0").waitFor();
  assert.equal(await overflowsSideways(page), false);

  const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
  assert.ok((await red()) < 50);
  await page.emulateMedia({ colorScheme: "light" });
  assert.ok((await red()) > 200);
});
