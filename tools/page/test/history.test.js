// The history card and the projected curve. The browser's clock is at UTC+5:30.

import assert from "node:assert/strict";
import { test } from "node:test";

import { estimate, groupRoutes, history, minute } from "./answers.js";
import { overflowsSideways, region, statOf, usePages } from "./harness.js";

const open = usePages();

async function openHistory(t, routes, link = {}, clock = "real") {
  const page = await open(t, { cluster: "demo", group: "g", ...link }, { routes: groupRoutes(routes), clock });
  const card = region(page, "History");
  await card.locator(".past[data-state=live]").waitFor();
  return { page, card };
}

const pointsOf = (shapes) => shapes.evaluateAll((all) => all.map((shape) => [...new Set(shape.getAttribute("points").replaceAll(".00", "").split(" "))].join(" ")));
const gapsOf = (lane) => lane.locator(".gap").evaluateAll((gaps) => gaps.map(({ style }) => `${style.left}+${style.width}`));

test("an unknown stretch is hatched, and no line crosses it", async (t) => {
  const unknown = undefined;
  const { card } = await openHistory(t, { history: history([unknown, unknown, 0, 100, unknown, 50, unknown, unknown, 0, 0, unknown]) });
  const lag = card.locator(".lane.lag");
  assert.deepEqual(await pointsOf(lag.locator("polyline")), ["20,100 30,0", "50,50", "80,100 90,100"]);
  assert.deepEqual(await gapsOf(lag), ["0%+20%", "30%+20%", "50%+30%", "90%+10%"]);
  assert.match(await lag.getByRole("img").getAttribute("aria-label"), /^Total lag: between 0 and 100, unknown from Jan 1 17:30:00 to Jan 1 17:32:00/);
  assert.deepEqual(await gapsOf(card.locator(".lane.produceRate")), []);
  assert.deepEqual(await gapsOf(card.locator(".lane.memberCount")), ["0%+100%"]);
  assert.equal(await card.locator(".lane.memberCount polyline").count(), 0);
  assert.equal(await statOf(card, "Lag"), "unknown");
});

test("the axis has round times of the browser's zone", async (t) => {
  const { card } = await openHistory(t, { history: history(Array(450).fill(0)) });
  assert.deepEqual(await card.locator(".moment").allInnerTexts(), ["18:00", "19:00", "20:00", "21:00", "22:00", "23:00", "Jan 2"]);
  await card.getByText("Times in GMT+5:30").waitFor();
});

test("the keyboard and the pointer read out any point", async (t) => {
  const { page, card } = await openHistory(t, { history: history([1000, undefined, 0, 7]) });
  await card.getByLabel("Other range").focus();
  for (const key of ["Tab", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.equal(await card.getByRole("slider").getAttribute("aria-valuetext"), "At Jan 1 17:31:00, Lag unknown, Time lag unknown, In 5/s, Out unknown, Members then unknown");
  await card.locator(".pointing").hover({ position: { x: 5, y: 5 } });
  assert.equal(await statOf(card, "Lag"), "1,000");
});

test("the range is asked for, and the link keeps it", async (t) => {
  const { page, card } = await openHistory(t, { history: (query) => history([1, 2], { summary: `Over ${query.get("since")}.` }) });
  await card.getByText("Over 6h.").waitFor();
  await card.getByRole("button", { name: "7d" }).click();
  await card.getByText("Over 7d.").waitFor();
  assert.equal(await card.getByRole("button", { pressed: true }).innerText(), "7d");
  await card.getByLabel("Other range").fill("1d 12h");
  await page.keyboard.press("Enter");
  await page.reload();
  await card.getByText("Over 1d 12h.").waitFor();
  assert.equal(await card.getByRole("button", { pressed: true }).count(), 0);
});

for (const [stepSeconds, every] of [[30, 60], [180, 180], [5040, 900]]) {
  test(`with a step of ${stepSeconds}s, history is asked for every ${every}s, and the cursor stays`, async (t) => {
    let answers = 0;
    const { page, card } = await openHistory(t, { history: () => history([1, 2, 3], { stepSeconds, summary: `Answer ${++answers}.` }) }, {}, "paused");
    await card.getByRole("slider").press("Home");
    await page.evaluate(() => {
      const send = window.fetch;
      window.historyRequests = 0;
      window.fetch = (url, options) => {
        window.historyRequests += Number(url.startsWith("v1/history"));
        return send(url, options);
      };
    });
    await page.clock.fastForward((every - 1) * 1000);
    assert.equal(await page.evaluate(() => window.historyRequests), 0);
    assert.match(await card.locator(".age").innerText(), /^Read (59s|\d+m.*) ago$/);
    await page.clock.runFor(1000);
    await card.getByText("Answer 2.").waitFor();
    assert.match(await page.locator(":focus").getAttribute("aria-valuetext"), /Lag 1,/);
  });
}

test("events stay text, changes of members give way to the rest, and all fits a phone", async (t) => {
  const summary = `<img src=x class=injected>${"w".repeat(300)}`;
  const restless = Array.from({ length: 40 }, (_, i) => ({ time: minute(20 + i * 2), kind: "EVENT_KIND_MEMBERS_CHANGED", summary: "A member left." }));
  const events = [{ time: minute(10), kind: "EVENT_KIND_REWIND", summary }, ...restless];
  const { page, card } = await openHistory(t, { history: history(Array(101).fill(1), { events, summary }) });
  const listed = card.getByRole("list", { name: "Events" }).getByRole("listitem");
  assert.equal(await listed.count(), 9);
  assert.equal(await listed.first().textContent(), `1Jan 1 17:40:00${summary}`);
  assert.equal(await card.locator(".event").first().evaluate(({ style }) => style.left), "10%");
  await card.getByText("All 41 events").click();
  assert.equal(await card.locator("details li").count(), 41);
  assert.equal(await page.locator(".injected").count(), 0);
  await page.setViewportSize({ width: 340, height: 700 });
  assert.equal(await overflowsSideways(page), false);
});

test("without the commit log, events are unknown and the warning shows", async (t) => {
  const { card } = await openHistory(t, { history: history([undefined, undefined], { sources: [], warnings: [{ code: "C", message: "It is hidden." }] }) });
  assert.match(await card.innerText(), /Events are unknown[^]*It is hidden/);
});

const shaped = estimate({
  outcome: "OUTCOME_CATCHING_UP", traffic: "TRAFFIC_MODEL_DAILY_SHAPE", etaSeconds: 240, etaAtPresentRateSeconds: 120, capacity: 90, consumeRate: 60,
  history: [{ time: minute(3), lag: "20" }, { time: minute(4), lag: "20" }],
  projection: [{ time: minute(5), lag: "60", low: "30", high: "100" }, { time: minute(8), lag: "0", low: "0", high: "40" }],
});

test("the API's projection is drawn whole under Catch-up, and on the history's own scale after it", async (t) => {
  const { page, card } = await openHistory(t, { "history": history([0, 0, 0, 20, 20]), "catch-up": shaped });
  const catchUp = region(page, "Catch-up");
  await catchUp.getByText("follow its daily shape").waitFor();
  assert.deepEqual(await pointsOf(catchUp.locator("polyline.projected")), ["35,80 51.25,40 100,100"]);
  assert.deepEqual([await statOf(catchUp, "At this rate"), await statOf(catchUp, "Capacity")], ["in 2m", "90/s"]);
  assert.deepEqual(await pointsOf(card.locator("polyline.projected, polygon.band")), ["66.67,80 83.33,70 100,80 100,20 83.33,0", "66.67,80 83.33,40 100,60"]);
});

test("a projection leaves the history when its estimate fails", async (t) => {
  let answers = 0;
  const catchUp = (_, route) => (++answers === 1 ? shaped : route.fulfill({ status: 503, json: { message: "no broker" } }));
  const { page, card } = await openHistory(t, { "history": history([0, 0, 0, 20, 20]), "catch-up": catchUp }, {}, "paused");
  await card.getByText("Projected").waitFor();
  await page.clock.runFor(5000);
  await card.locator("polyline.projected").waitFor({ state: "detached" });
});

test("the what-if takes a pause and a rate", async (t) => {
  const catchUp = (query) => estimate({ whatIf: { summary: `${query.get("pause")} at ${query.get("consume_rate")}.` } });
  const { page } = await openHistory(t, { "catch-up": catchUp });
  await page.getByLabel("Records a second").fill("2.5");
  await page.getByLabel("Pause for").fill("1h 30m");
  await page.keyboard.press("Enter");
  await region(page, "What if").getByText("1h 30m at 2.5.").waitFor();
});

test("a failure is not kept for a whole period", async (t) => {
  let asked = 0;
  const flaky = (_, route) => (++asked === 1 ? route.abort() : history([1, 2]));
  const page = await open(t, { group: "g" }, { routes: groupRoutes({ history: flaky }), clock: "paused" });
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  await page.clock.runFor(15_000);
  await region(page, "History").locator(".past[data-state=live]").waitFor();
});
