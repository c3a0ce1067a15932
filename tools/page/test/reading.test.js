// Finding a group, and keeping one's place while the page refreshes or is left.

import assert from "node:assert/strict";
import { test } from "node:test";

import { attention, diagnosis, finding, groupLag, groupList, groupRoutes, minute, neverAnswers, partition } from "./answers.js";
import { cells, overflowsSideways, region, rows, statOf, usePages } from "./harness.js";

const open = usePages();

const names = (page) => rows(page).getByRole("link").allInnerTexts();
const selected = (page) => page.evaluate(() => getSelection().toString());
const calm = (name, fields) => groupLag(name, { totalLag: "9000", attention: attention("NONE", { oldestUnreadSeconds: 1 }), ...fields });
const many = (length) => Array.from({ length }, (_, i) => calm(`group-${String(i).padStart(4, "0")}`));

test("what needs attention comes first from any page of a long list, which is read less often", async (t) => {
  const needy = (name, concern, fields) => groupLag(name, { totalLag: "5", attention: attention(concern, fields) });
  const last = [
    needy("recovers", "CATCHING_UP", { trend: "TREND_SHRINKING", oldestUnreadSeconds: 9000 }), needy("unread", "UNKNOWN"),
    needy("stuck", "NOT_MOVING", { oldestUnreadSeconds: 300 }), needy("stuck-longer", "NOT_MOVING", { oldestUnreadSeconds: 600, trend: "TREND_NO_COMMITS" }),
    needy("loses", "RECORDS_LOST", { summary: "7 offsets expired." }),
  ];
  const groups = (query) => (query.get("page_token") ? groupList(last) : groupList(many(1000), "more"));
  const page = await open(t, {}, { routes: { groups } });
  await page.getByText("1,005 · 3 to look at · 1 unknown").waitFor();
  assert.deepEqual((await names(page)).slice(0, 6), ["loses", "stuck-longer", "stuck", "unread", "recovers", "group-0000"]);
  assert.deepEqual((await cells(rows(page).nth(1))).slice(1, 5).map((text) => text.trim()), ["Not moving", "≤ 10m", "5", "No commits"]);
  assert.deepEqual((await cells(rows(page).nth(3))).slice(1, 5).map((text) => text.trim()), ["Unknown", "unknown", "5", "unknown"]);
  assert.equal(await page.locator(".age").innerText(), "Read every 15s");
});

test("a search can be for a whole name, and shows what it matched", async (t) => {
  const reads = (name, ...topics) => calm(name, { topics: topics.map((topic) => ({ topic })) });
  const groups = groupList([reads("early", "preorders"), reads("wide", "a", "b", "c", "old-orders", "orders")]);
  const page = await open(t, { search: "orders" }, { routes: { groups } });
  await rows(page).getByText("orders, old-orders, a and 2 more").waitFor();
  assert.deepEqual(await page.locator("mark").allInnerTexts(), ["preorders", "orders", "old-orders"]);
  for (const typed of ['"orders"', "'orders'", "old-*s"]) {
    await page.getByRole("searchbox").fill(typed);
    assert.deepEqual(await names(page), ["wide"], typed);
  }
  await page.getByRole("searchbox").fill("orders");
  await page.getByLabel("Exact name").check();
  assert.deepEqual([await names(page), await page.locator("mark").allInnerTexts()], [["wide"], ["orders"]]);
});

test("partitions are filtered by a whole name too", async (t) => {
  const lag = groupLag("g", { partitions: [partition(1), partition(12), partition(1, { topic: "preorders" })] });
  const page = await open(t, { group: "g", filter: "orders", exact: "1" }, { routes: groupRoutes({ lag }) });
  const shown = region(page, "Partitions").locator("td.lead");
  await shown.first().waitFor();
  assert.deepEqual(await shown.allInnerTexts(), ["orders/1", "orders/12"]);
  await page.getByRole("searchbox").fill("orders/1");
  assert.deepEqual(await shown.allInnerTexts(), ["orders/1"]);
});

test("Back and the link to the list both return to the same page, search and row", async (t) => {
  const page = await open(t, { cluster: "demo", search: "group" }, { routes: groupRoutes({ groups: groupList(many(150)) }) });
  await page.getByRole("button", { name: "Next" }).click();
  const link = page.getByRole("link", { name: "group-0080" });
  await link.scrollIntoViewIfNeeded();
  const place = await link.boundingBox();
  for (const goBack of [() => page.goBack(), () => page.getByRole("link", { name: "Groups" }).click()]) {
    await link.click();
    await region(page, "Summary").waitFor();
    assert.equal(await page.evaluate(() => scrollY), 0);
    await goBack();
    assert.deepEqual(await link.boundingBox(), place);
    assert.equal(await page.getByRole("searchbox").inputValue(), "group");
  }
});

test("going back by keyboard returns the focus to the group that was opened, wherever it now ranks", async (t) => {
  let urgent = false;
  const groups = () => groupList([...many(45), calm("opened", urgent && { attention: attention("NOT_MOVING") })]);
  const page = await open(t, { cluster: "demo" }, { routes: groupRoutes({ groups }) });
  const link = page.getByRole("link", { name: "opened" });
  for (const goBack of [() => page.goBack(), () => page.getByRole("link", { name: "Groups" }).press("Enter")]) {
    await link.press("Enter");
    await region(page, "Summary").waitFor();
    urgent = !urgent;
    await goBack();
    const { y } = await link.boundingBox();
    assert.ok(await link.evaluate((element) => element === document.activeElement), "it has the focus");
    assert.ok(y >= 0 && y < page.viewportSize().height, `it is out of sight, at ${y}`);
  }
});

test("a list that loads late leaves the focus where the reader has put it", async (t) => {
  let loading = Promise.resolve();
  let finishLoading;
  const groups = async () => {
    await loading;
    return groupList([calm("opened")]);
  };
  const page = await open(t, { cluster: "demo" }, { routes: groupRoutes({ groups }) });
  await page.getByRole("link", { name: "opened" }).press("Enter");
  await region(page, "Summary").waitFor();
  loading = new Promise((resolve) => (finishLoading = resolve));
  await page.goBack();
  const search = page.getByRole("searchbox", { name: "Search groups" });
  await search.focus();
  finishLoading();
  await page.getByRole("link", { name: "opened" }).waitFor();
  assert.ok(await search.evaluate((element) => element === document.activeElement));
});

test("a command wraps only between its words, and is copied as it came", async (t) => {
  const command = `kafka-consumer-groups.sh --bootstrap-server broker-1:9092 --delete-offsets --group 'two  spaces' --topic ${"long-".repeat(40)}name`;
  const stall = diagnosis({ findings: [finding({ commands: [command] })] });
  const page = await open(t, { cluster: "demo", group: "g" }, { routes: groupRoutes({ stall }) });
  const linesOf = (code) => {
    const texts = document.createTreeWalker(code, NodeFilter.SHOW_TEXT);
    const letters = [];
    while (texts.nextNode()) {
      for (const [i, letter] of [...texts.currentNode.data].entries()) {
        const range = new Range();
        range.setStart(texts.currentNode, i);
        range.setEnd(texts.currentNode, i + 1);
        letters.push({ letter, top: range.getBoundingClientRect().top });
      }
    }
    return [...Map.groupBy(letters, ({ top }) => top).values()].map((line) => line.map(({ letter }) => letter).join(""));
  };
  for (const width of [360, 420, 700, 1280]) {
    await page.setViewportSize({ width, height: 720 });
    const lines = await page.locator(".command code").evaluate(linesOf);
    assert.ok(lines.length > 1);
    assert.deepEqual(lines.flatMap((line) => line.match(/\S+/g)), command.match(/\S+/g), `at ${width}px`);
    assert.equal(await overflowsSideways(page), false);
  }
  await page.getByRole("button", { name: "Copy" }).click();
  await page.getByRole("searchbox").press("ControlOrMeta+V");
  assert.equal(await page.getByRole("searchbox").inputValue(), command);
});

test("a finding gives its time as the history does", async (t) => {
  const stall = diagnosis({ findings: [finding({ since: minute(5) })] });
  const page = await open(t, { cluster: "demo", group: "g" }, { routes: groupRoutes({ stall }) });
  assert.equal(await statOf(region(page, "Findings"), "since at least"), "Jan 1 17:35:00 GMT+5:30");
});

test("a selection outlasts a refresh that changes the figures around it, and in it", async (t) => {
  let answers = 0;
  const stall = () => {
    const stuck = finding({ summary: `Frozen for ${10 ** ++answers}s with ${answers * 700} waiting.`, advice: "See: look --here", commands: ["look --here"] });
    return diagnosis({ findings: answers === 1 ? [stuck] : [finding({ cause: "CAUSE_BURST" }), stuck] });
  };
  const page = await open(t, { cluster: "demo", group: "g" }, { routes: groupRoutes({ stall }), clock: "paused" });
  await page.locator(".command code").selectText();
  await page.clock.runFor(5000);
  await page.getByText("Frozen for 100s").waitFor();
  assert.equal(await selected(page), "look --here");

  await page.getByText("Frozen for").evaluate(({ firstChild: text }) => getSelection().setBaseAndExtent(text, 11, text, text.data.indexOf(" waiting")));
  await page.clock.runFor(5000);
  await page.getByText("Frozen for 1000s").waitFor();
  assert.equal(await selected(page), "1000s with 2100");
});

test("a click reaches the group that was pressed, though a refresh reorders the list", async (t) => {
  let answers = 0;
  const groups = () => groupList([calm("a"), calm("b", ++answers > 1 && { attention: attention("NOT_MOVING") })]);
  const page = await open(t, { cluster: "demo" }, { routes: groupRoutes({ groups }), clock: "paused" });
  await page.getByRole("link", { name: "a", exact: true }).hover();
  await page.mouse.down();
  await Promise.all([page.waitForEvent("requestfinished", (request) => request.url().includes("v1/groups")), page.clock.runFor(5000)]);
  await page.clock.runFor(100);
  await page.mouse.up();
  assert.equal(await page.locator("h1.name").innerText(), "a");
});

/** Opens a group whose routes answer once. After that, those that are named do as they are told. */
async function openFailing(t, failing, fail) {
  const routes = Object.entries(groupRoutes()).map(([name, answer]) => {
    let answers = 0;
    return [name, (query, route) => (++answers > 1 && failing.includes(name) ? fail(query, route) : answer)];
  });
  const page = await open(t, { cluster: "demo", group: "g" }, { routes: Object.fromEntries(routes), clock: "paused" });
  await page.waitForFunction(() => document.querySelectorAll(":is(.overview, .watched, .past)[data-state=live]").length === 4);
  return page;
}

const statuses = async (page) => (await page.locator(".age").allInnerTexts()).filter((text) => /Live|stale/i.test(text));

test("when the server hangs, the view has one status and all of it is stale", async (t) => {
  const page = await openFailing(t, ["lag", "stall", "catch-up"], neverAnswers);
  assert.deepEqual(await statuses(page), ["Live"]);
  await page.clock.runFor(17_000);
  assert.match((await statuses(page)).join(), /^Stale: read 1\ds ago$/);
  assert.equal(await page.locator("[data-state=live]").count(), 0);
});

test("when the server is gone, it is said once", async (t) => {
  const page = await openFailing(t, ["lag", "stall", "catch-up"], (_, route) => route.abort());
  let failures = 0;
  await Promise.all([page.waitForEvent("requestfailed", () => ++failures === 3), page.clock.runFor(5000)]);
  await page.clock.runFor(1000);
  assert.deepEqual(await page.locator(".notice.bad").allInnerTexts(), ["The server cannot be reached."]);
});

test("a part that failed long before the rest keeps its own age", async (t) => {
  const page = await openFailing(t, ["stall"], (_, route) => route.abort());
  await page.clock.runFor(5000);
  await region(page, "Findings").getByText("Stale").waitFor();
  await Promise.all([page.waitForResponse(/v1\/watch/), page.clock.fastForward(120_000)]);
  await page.getByText("Partly stale").waitFor();
  await page.route(/v1\/watch/, (route) => route.abort());
  await page.clock.runFor(20_000);
  assert.match((await statuses(page))[0], /^Stale: read \d+s ago$/);
  assert.match(await region(page, "Findings").locator(".age").innerText(), /^Stale: read 2m/);
});

test("when one part fails, the view is not called live", async (t) => {
  const page = await openFailing(t, ["stall"], (_, route) => route.abort());
  await page.clock.runFor(5000);
  await region(page, "Findings").getByText("Stale").waitFor();
  assert.equal((await statuses(page))[0], "Partly stale");
});
