// The page against answers that are unknown, huge, hostile, slow or missing.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { attention, diagnosis, estimate, finding, groupLag, groupList, groupRoutes, neverAnswers, partition } from "./answers.js";
import { cells, overflowsSideways, region, rows, statOf, usePages } from "./harness.js";

const open = usePages();

describe("figures", () => {
  test("an unknown figure is never 0 or an empty bar, and an int64 is exact", async (t) => {
    const big = "9007199254740993";
    const partitions = [partition(0, { lag: big }), partition(1, { status: "PARTITION_STATUS_UNAVAILABLE" })];
    const lag = groupLag("g", { knownLag: big, maxLag: big, partitions, alerts: [{ topic: "", maxPending: "0" }] });
    const page = await open(t, { group: "g" }, { routes: groupRoutes({ lag }) });

    assert.equal(await statOf(page, "Total lag"), "≥ 9,007,199,254,740,993");
    for (const name of ["Records to read", "Oldest unread", "Members", "Coordinator", "Caught up", "Arriving"]) {
      assert.equal(await statOf(page, name), "unknown", name);
    }
    assert.deepEqual((await cells(rows(region(page, "Partitions")).first())).slice(1, 6), Array(5).fill("unknown"));
    assert.equal(await page.getByRole("list", { name: "Alerts" }).innerText(), "Alert unknown Threshold: 0 pending, on all topics");
    assert.match(await region(page, "Members").innerText(), /members are unknown/);
  });

  test("the list puts unknown groups first, and tells them from those with no lag", async (t) => {
    const none = { minLag: "0", maxLag: "0" };
    const groups = groupList([groupLag("done", { ...none, totalLag: "0", attention: attention("NONE") }), groupLag("partly", none), groupLag("unread")]);
    const page = await open(t, {}, { routes: { groups } });
    await rows(page).first().waitFor();
    const shown = await Promise.all((await rows(page).all()).map(cells));
    assert.deepEqual(shown.map((row) => [row[0].trim(), row[3], row[7]]), [["partly", "unknown", "unknown"], ["unread", "unknown", "unknown"], ["done", "0", "0"]]);
  });

  test("an alert that fires is marked in the list, and spelt out in the group", async (t) => {
    const alerts = [{ topic: "orders", maxPending: "5000", maxTimeLagSeconds: 300, firing: true }, { topic: "", maxPending: "9000", firing: false }];
    const lag = groupLag("g", { alerts });
    const page = await open(t, {}, { routes: groupRoutes({ lag, groups: groupList([groupLag("calm"), lag]) }) });
    await rows(page).filter({ hasText: "Alert" }).getByRole("link").click();
    await region(page, "Summary").waitFor();
    assert.deepEqual(await page.getByRole("list", { name: "Alerts" }).getByRole("listitem").allInnerTexts(), [
      "Alert firing Threshold: 5,000 pending or 5m of time lag, on orders",
      "Alert clear Threshold: 9,000 pending, on all topics",
    ]);
  });

  test("a range with no upper end never comes down", async (t) => {
    const history = [{ time: "2026-01-01T00:00:00Z", lag: "1000" }, { time: "2026-01-01T00:01:00Z", lag: "500" }];
    const answer = estimate({ outcome: "OUTCOME_CATCHING_UP", etaSeconds: 60, etaLowSeconds: 30, history });
    const page = await open(t, { group: "g" }, { routes: groupRoutes({ "catch-up": answer }) });
    await page.getByText("Range: 30s to never").waitFor();
    assert.match(await page.locator("polygon.band").getAttribute("points"), /^35.00,50.00 .* 100.00,50.00$/);
  });

  for (const [etaHighSeconds, range] of [[90, "Range: 50s to 1m 30s"], [undefined, "Range: 50s to never"]]) {
    test(`a what-if shows ${range}`, async (t) => {
      const answer = estimate({ whatIf: { summary: "Sooner.", etaLowSeconds: 50, etaHighSeconds } });
      const page = await open(t, { group: "g", consumers: "6" }, { routes: groupRoutes({ "catch-up": answer }) });
      assert.equal(await region(page, "What if").getByText("Range:").innerText(), range);
    });
  }

  test("a group that holds its distance is neither good nor bad", async (t) => {
    const findings = ["CAUSE_STEADY_DELAY", "CAUSE_PERIODIC_JOB", "CAUSE_CONFLICTING_COMMITS", "CAUSE_SLOWER_SINCE_ROLLOUT"].map((cause) => finding({ cause }));
    const page = await open(t, { group: "g" }, { routes: groupRoutes({ stall: diagnosis({ health: "HEALTH_BEHIND", findings }) }) });
    const card = region(page, "Findings");
    assert.equal(await card.locator(".badge.warn").innerText(), "Behind");
    assert.deepEqual(await card.locator("h3").allInnerTexts(), ["Steady delay", "Periodic job", "Conflicting commits", "Slower since rollout"]);
  });

  for (const given of [undefined, "10m"]) {
    test(`stall_after is sent only as the link gives it: ${given ?? "not at all"}`, async (t) => {
      const stall = (query) => diagnosis({ summary: `Sent ${query.get("stall_after") ?? "nothing"}.` });
      const page = await open(t, { group: "g", ...given && { stall_after: given } }, { routes: groupRoutes({ stall }) });
      assert.equal(await region(page, "Findings").getByText("Sent").innerText(), `Sent ${given ?? "nothing"}.`);
    });
  }
});

describe("size", () => {
  test("10,000 partitions come worst first, a page at a time", async (t) => {
    const all = Array.from({ length: 10_000 }, (_, i) => partition(i, { lag: String(i) }));
    const lag = (query) => groupLag("g", { maxLag: "9999", partitions: all.slice(-Number(query.get("limit"))) });
    const page = await open(t, { group: "g" }, { routes: groupRoutes({ lag }) });
    const card = region(page, "Partitions");
    await card.getByText("1–50 of 500").waitFor();
    assert.ok(await card.getByText("Only the worst 500").isVisible());
    await card.getByLabel("Load all").check();
    await card.getByText("1–50 of 10,000").waitFor();
    await card.getByRole("button", { name: "Next" }).click();
    assert.equal((await cells(rows(card).first()))[0], "orders/9949");
    assert.equal(await rows(card).count(), 50);
    await card.getByRole("searchbox").fill("orders/1234");
    assert.deepEqual(await card.locator("td.lead").allInnerTexts(), ["orders/1234"]);
  });

  test("search covers every page of a long list", async (t) => {
    const from = (first) => Array.from({ length: 1000 }, (_, i) => groupLag(`group-${first + i}`, { totalLag: "1" }));
    const groups = (query) => (query.get("page_token") === "more" ? groupList(from(1000)) : groupList(from(0), "more"));
    const page = await open(t, {}, { routes: { groups } });
    await page.getByText("1–50 of 2,000").waitFor();
    await page.getByRole("searchbox").fill("group-1999");
    assert.deepEqual(await rows(page).getByRole("link").allInnerTexts(), ["group-1999"]);
  });
});

describe("names", () => {
  const markup = (name) => `"'><img src=x class=injected onerror=alert(1)>${name}`;

  test("other people's text stays text, and survives a link", async (t) => {
    const name = markup(`../a&view=calculator#%2F+\\]${"w".repeat(900)}`);
    const member = { memberId: markup("member"), instanceId: "", clientId: markup("client"), host: markup("host"), partitionCount: 1 };
    const lag = groupLag(name, {
      summary: markup("summary"), members: [member], warnings: [{ code: markup("code"), message: markup("warning") }],
      partitions: [partition(0, { topic: markup("topic"), memberId: member.memberId, detail: markup("detail") })],
    });
    const found = finding({
      summary: markup("finding"), advice: `${markup("advice")} ${markup("command")}`, commands: [markup("command")],
      memberIds: [member.memberId], evidence: [{ name: "key", text: markup("key"), unit: "" }],
    });
    const routes = groupRoutes({ groups: groupList([lag]), lag, stall: diagnosis({ findings: [found] }) });
    const page = await open(t, {}, { routes });
    const asked = page.waitForRequest(/v1\/watch/);
    await page.getByRole("link", { name, exact: true }).click();

    assert.equal(new URL((await asked).url()).searchParams.get("group"), name);
    for (const field of ["member", "client", "host", "summary", "warning", "topic", "detail", "finding", "advice", "command", "key"]) {
      await page.getByText(markup(field)).first().waitFor();
    }
    assert.equal(await page.locator("h1").innerText(), name);
    assert.equal(await page.locator(".injected").count(), 0);
    assert.equal(await overflowsSideways(page), false);
  });

  test("with several clusters and no default, the first is shown and another can be picked", async (t) => {
    const clusters = { clusters: [{ name: "east", reachable: true, detail: "" }, { name: "west", reachable: false, detail: "refused" }] };
    const page = await open(t, {}, { routes: { clusters, groups: (query) => groupList([groupLag(`on-${query.get("cluster")}`)]) } });
    await page.getByRole("link", { name: "on-east" }).waitFor();
    await page.getByLabel("Cluster").selectOption("west (unreachable)");
    await page.getByRole("link", { name: "on-west" }).waitFor();
    assert.match(page.url(), /#cluster=west$/);
  });
});

describe("refreshing", () => {
  const listOf = (lag) => groupList([groupLag("g", { totalLag: String(lag) })]);
  const shows = (page, lag) => page.locator(`td.strong:has(:text-is("${lag}"))`).waitFor();

  /** Opens the list on a paused clock. The page counts its own requests, so a count of none needs no wait. */
  async function openList(t, groups) {
    const page = await open(t, { cluster: "demo" }, { clock: "paused", routes: { groups } });
    await shows(page, 1);
    await page.evaluate(() => {
      const send = window.fetch;
      window.listRequests = 0;
      window.fetch = (url, options) => {
        window.listRequests += Number(url.startsWith("v1/groups"));
        return send(url, options);
      };
    });
    return page;
  }

  const requests = (page) => page.evaluate(() => window.listRequests);
  const setHidden = (page, hidden) => page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);

  test("lag is shown while the slower calls still watch", async (t) => {
    const routes = { "lag": groupLag("g", { totalLag: "7" }), "catch-up": neverAnswers, "stall": neverAnswers };
    const page = await open(t, { group: "g" }, { routes });
    assert.equal(await statOf(page, "Total lag"), "7");
    assert.equal(await page.getByText("Watching the group…").count(), 2);
  });

  test("a hidden page asks nothing until it is seen again, and a refresh keeps the focus", async (t) => {
    let answers = 0;
    const page = await openList(t, () => listOf(++answers));
    await rows(page).getByRole("link").focus();
    await setHidden(page, true);
    await page.clock.runFor(60_000);
    assert.equal(await requests(page), 0);
    await setHidden(page, false);
    await shows(page, 2);
    assert.equal(await page.locator(":focus").innerText(), "g");
  });

  test("a slow answer is not asked for twice, and what is shown turns stale", async (t) => {
    let answers = 0;
    const page = await openList(t, () => (++answers === 1 ? listOf(1) : undefined));
    await page.clock.runFor(30_000);
    assert.equal(await requests(page), 1);
    assert.match(await page.locator(".age").innerText(), /^Stale: read \d+s ago$/);
  });

  test("a failure keeps the figures as stale, honours Retry-After, and clears", async (t) => {
    let answers = 0;
    const refusal = { status: 429, headers: { "Retry-After": "60" }, json: { message: "over the limit" } };
    const page = await openList(t, (_, route) => (++answers === 2 ? route.fulfill(refusal) : listOf(answers)));
    await page.clock.runFor(5_000);
    await page.getByRole("alert").getByText("over the limit").waitFor();
    assert.match(await page.locator(".age").innerText(), /^Stale/);
    await shows(page, 1);
    await page.clock.runFor(30_000);
    assert.equal(await requests(page), 1);
    await page.clock.runFor(30_000);
    await shows(page, 3);
    assert.equal(await page.locator(".age").innerText(), "Live");
    assert.equal(await page.getByText("over the limit").count(), 0);
  });

  test("a view that was left asks no more", async (t) => {
    const page = await openList(t, listOf(1));
    await page.getByRole("link", { name: "Calculator" }).click();
    await page.getByRole("heading", { name: "Catch-up calculator" }).waitFor();
    await page.clock.runFor(60_000);
    assert.equal(await requests(page), 0);
  });
});
