// What people type into the forms, against the server's own arithmetic and errors.

import assert from "node:assert/strict";
import { test } from "node:test";

import { readCount, readRate } from "../../../server/web/static/assets/quantity.js";
import { diagnosis, estimate, groupRoutes } from "./answers.js";
import { region, statOf, usePages } from "./harness.js";

const open = usePages();
const sum = { view: "calculator", backlog: "600", produce_rate: "10", consume_rate: "20" };

async function type(page, label, text) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press("Enter");
}

test("counts and rates are read as they are meant", () => {
  for (const typed of ["1200000", "1,200,000", "1 200 000", "1\u202f200\u202f000", "1_200_000", "1.2M", "1.2m", "1.2 million", "1200K", "1.2e6", "1.2M records", "1200000 messages"]) {
    assert.equal(readCount(typed), 1_200_000, typed);
  }
  assert.deepEqual(["1.1k", "0", "2bn", "1.234k"].map(readCount), [1100, 0, 2e9, 1234]);
  for (const typed of ["500", "500/s", "500 msg/s", "0.5k", "30000/min", "30k per minute", "30,000 records a minute", "1.8M/h", "43.2M / day", "30000/m"]) {
    assert.equal(readRate(typed), 500, typed);
  }
  assert.equal(readRate("0.125"), 0.125);
});

test("what could mean two things, or nothing, is refused with the reason", () => {
  for (const [read, reason, ...texts] of [
    [readRate, /decimals with a point/, "0,5", "0,500", "1,5k", "1.000,5", "1.2.3", "12,34", "1 2", "1,000 000"],
    [readRate, /not understood/, "lots", "10 MB/s", "5 KB", "0x10", "1e", "Infinity", "5%", "1-2", "1/2", "5 min", "1 constructor"],
    [readRate, /per second, minute/, "5/month", "5/ms"],
    [readRate, /two things/, "1.500", "12.000/min", "1.000/s"],
    [readCount, /whole number/, "1.5", "1.000", "12.000 records", "1e-3"],
    [readCount, /not a rate/, "5/s"],
    [readCount, /negative/, "-1", "−1"],
    [readCount, /too large/, "1e30", "9007199254740993"],
  ]) {
    for (const typed of texts) assert.throws(() => read(typed), reason, typed);
  }
});

test("the calculator takes figures and spans as they are spoken, and repeats what it understood", async (t) => {
  const page = await open(t, { view: "calculator" });
  const typed = { "Records waiting": "1.2 million", "Arriving": "30000/min", "Consumed": "1.5k", "Retention": "7 days" };
  for (const [label, text] of Object.entries(typed)) await page.getByLabel(label).fill(text);
  await type(page, "Caught up within", "10 min");
  assert.equal(await statOf(page, "Caught up"), "in 20m");
  assert.equal(await statOf(page, "Rate for the target"), "2,500/s");
  await page.getByText("Records waiting: 1,200,000 · Arriving: 500/s · Consumed by the group: 1,500/s · Retention: 7 days · Caught up within: 10 min").waitFor();
});

test("an answer goes as soon as an input changes, and a refusal speaks in the form's words", async (t) => {
  const page = await open(t, sum);
  await region(page, "Result").waitFor();
  await page.getByLabel("Arriving").fill("0,5");
  assert.equal(await region(page, "Result").count(), 0);
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("Write decimals with a point").waitFor();
  await page.reload();
  await page.getByRole("alert").getByText("Write decimals with a point").waitFor();
  assert.equal(await region(page, "Result").count(), 0);

  await page.getByLabel("Arriving").fill("0.5");
  await type(page, "Caught up within", "30");
  await page.getByText(/^“Caught up within” must be a duration with a unit/).waitFor();
  await type(page, "Caught up within", "0s");
  await page.getByText(/^“Caught up within” must be more than 0s/).waitFor();
});

test("a what-if's answer goes when it is edited, and is not asked for again", async (t) => {
  const catchUp = (query) => estimate({ whatIf: { summary: `At ${query.get("consume_rate")}.` } });
  const page = await open(t, { group: "g", consume_rate: "1e3" }, { routes: groupRoutes({ "catch-up": catchUp }), clock: "paused" });
  const card = region(page, "What if");
  await card.getByText("At 1000.").waitFor();
  await card.getByText("Records a second: 1,000/s").waitFor();
  await card.getByLabel("Records a second").fill("fast");
  await page.clock.runFor(6000);
  assert.equal(await card.locator(".answer[data-state=idle]").innerText(), "");
  await page.keyboard.press("Enter");
  await card.getByText("not understood").waitFor();
  assert.equal(await card.locator(".answer").innerText(), "");
});

test("the wait that counts as a stall can be raised, for findings and estimates alike", async (t) => {
  const saying = (answer) => (query, route) => (query.get("stall_after") === "soon" ? route.continue() : answer({ summary: `After ${query.get("stall_after")}.` }));
  const page = await open(t, { group: "g" }, { routes: groupRoutes({ "stall": saying(diagnosis), "catch-up": saying(estimate) }) });
  await type(page, "stall_after", "10 min");
  for (const card of ["Findings", "Catch-up"]) await region(page, card).getByText("After 10 min.").waitFor();
  assert.match(page.url(), /stall_after=10\+min/);
  await type(page, "stall_after", "soon");
  await region(page, "Findings").getByText(/^“Stalled after” must be a duration/).waitFor();
  assert.equal(await page.getByText("After 10 min.").count(), 0);
});
