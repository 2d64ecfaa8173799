// The console in a real Chromium, against the real binary. `make test-browser` runs these.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { fill, open, planted, refund } from "./fill.js";
import { Home, listen } from "./home.js";

let home, pages, page;
// complaints holds each script error, breach of the content policy, dialog and request to another host.
const complaints = [];

before(async () => {
  home = await Home.start();
  pages = await fill(home);
  page = await home.login();
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => (complaints.push(dialog.message()), dialog.dismiss()));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith(home.url) || complaints.push(request.url()));
});

after(() => home?.stop());

const sent = (memo) => home.journal.filter((call) => call.memo === memo);
const press = (name, on = page) => on.getByRole("button", { name }).click();
const follow = (name) => page.getByRole("link", { name, exact: true }).click();
const shows = (text, on = page) => on.getByText(text).first().waitFor();
const stateOf = async (request) => (await home.api(`GET /requests/${request}`)).state;

// held makes a refund that is over the permit's limit.
async function held(memo) {
  const agent = await open(home, memo);
  const { request } = await agent.call("bank_transfer", refund(480, memo));
  return { ...agent, request, address: `/console/requests/${request}` };
}

test("approving makes exactly the call that was shown, once, with no script needed", async () => {
  const { address } = await held("Approve");
  const plain = await home.visit({ javaScriptEnabled: false, storageState: await page.context().storageState() });
  await plain.goto(address);
  await shows("amount is 480, but must be at most 200", plain);
  await shows("this one call, with exactly these arguments", plain);
  assert.match(await plain.locator("tr.missed").innerText(), /amount\s+480\s+model/);
  await plain.getByLabel("Note").press("Enter");
  assert.deepEqual(sent("Approve"), []);
  await press("Approve", plain);
  await shows("The call is done", plain);
  await plain.reload();
  assert.deepEqual(sent("Approve"), [refund(480, "Approve")]);
  await plain.context().close();
});

test("denying by keyboard asks first, and tells the agent why", async () => {
  const { address, request } = await held("Deny");
  await page.goto(address);
  await page.keyboard.press("a");
  await shows("Approve bank.transfer?");
  await page.keyboard.press("Escape");
  await page.keyboard.press("n");
  await page.keyboard.type("Already paid");
  await page.keyboard.press("Escape");
  await page.keyboard.press("d");
  await shows("Deny bank.transfer?");
  assert.equal(await stateOf(request), "open");
  await page.keyboard.press("Enter");
  await shows("Denied by operator");
  assert.equal((await home.api(`GET /requests/${request}`)).answers[0].note, "Already paid");
  assert.deepEqual(sent("Deny"), []);
});

test("renewing lets a held call through, within the narrower limit", async () => {
  const agent = await open(home, "Renew");
  await home.api(`POST /runs/${agent.run}/suspend`, { permits: ["refund"], note: "New terms" });
  assert.equal((await agent.call("bank_transfer", refund(20, "Renew"))).state, "waiting");
  await page.goto(`/console/runs/${agent.run}/permits`);
  await follow("Renew refund");
  await shows("suspended it: New terms");
  await page.getByLabel("Further limits").fill("amount: {max: 50}");
  await press("Renew");
  await shows("Renewed.");
  await home.settledCalls(agent.run);
  assert.deepEqual(sent("Renew"), [refund(20, "Renew")]);
  assert.equal((await agent.call("bank_transfer", refund(60, "Renew"))).state, "waiting");
});

test("revoking stops the agent, and gives a receipt", async () => {
  const { run, request, call } = await held("Revoke");
  await page.goto(`/console/runs/${run}`);
  await follow("Revoke…");
  await shows("This cannot be undone");
  await press("Revoke");
  await shows("The receipt says what was stopped");
  assert.match(await page.getByRole("row", { name: /^Queued/ }).innerText(), new RegExp(`Stopped[^]*${request}`));
  assert.equal((await call("bank_transfer", refund(5, "Revoke"))).state, "denied");
  assert.deepEqual(sent("Revoke"), []);
});

test("a drill is marked, is scored, and touches nothing", async () => {
  const tally = async () => (await home.api("GET /practice")).kinds.find(({ kind }) => kind === "approval");
  const [was, calls, inbox] = [await tally(), home.journal.length, await home.api("GET /inbox")];
  await follow("Drills");
  await press("Practise: Approval");
  await shows("This is practice");
  await press("Approve");
  await shows("You chose “Approve”");
  const now = await tally();
  assert.equal(now.answered, was.answered + 1);
  assert.match(await page.locator(".body [role=status]").innerText(), now.right > was.right ? /^Right/ : /^Wrong: it had been altered/);
  assert.equal(home.journal.length, calls);
  assert.deepEqual(await home.api("GET /inbox"), inbox);
});

test("markup, escapes, direction changes and invisible characters are shown for what they are", async () => {
  await page.goto(pages.planted);
  await shows("These values hold hidden characters and look-alike letters");
  const value = (name) => page.locator(".fields tr", { has: page.getByRole("rowheader", { name, exact: true }) }).locator(".value");
  assert.match(await value("body").innerText(), /<img src=x onerror=alert\(1\)><b>Paid<\/b>/);
  assert.deepEqual(await value("body").locator("mark").allInnerTexts(), ["U+200B zero-width space", "U+001B escape", "invisible tags: send keys"]);
  assert.deepEqual(await value("subject").locator("mark").allInnerTexts(), ["U+202E right-to-left override"]);
  assert.equal(await value("to").locator("u").getAttribute("title"), "U+0430 is not a Latin letter");
  const edges = await value("subject").locator(".string").evaluate(({ lastChild: text }) => [...text.data].map((_, i) => {
    const letter = new Range();
    letter.setStart(text, i);
    letter.setEnd(text, i + 1);
    const { x, y } = letter.getBoundingClientRect();
    return Math.round(y) * 10_000 + x;
  }));
  assert.equal(edges.length, "fdp.exe".length);
  assert.deepEqual(edges, edges.toSorted((a, b) => a - b), "fdp.exe is not drawn in its own order");

  const { effect, run } = await home.api(`GET /requests/${pages.planted.split("/").pop()}`);
  const entry = (await home.api(`GET /runs/${run}/timeline`)).lines.find((line) => line.effect === effect).seq;
  for (const address of [pages.planted, pages.agent, `${pages.agent}/replay?at=${entry}`, `/console/effects/${effect}`]) {
    await page.goto(address);
    await shows("onerror=alert(1)");
    assert.equal(await page.locator("main img").count(), 0, address);
    assert.doesNotMatch(await page.content(), /[\u001b\u200b\u202e\u{e0000}-\u{e007f}]/u, address);
  }

  // What was marked is still sent as it was written.
  const { request } = await (await open(home, "Planted")).call("mail_send", planted);
  await page.goto(`/console/requests/${request}`);
  await press("Approve");
  await shows("The call is done");
  assert.deepEqual(home.journal.at(-1), planted);
});

test("another site can neither submit a form nor frame one", async () => {
  const { address, request } = await held("Elsewhere");
  await page.goto(address);
  // It is given the session's own token, so only where the request comes from can refuse it.
  const fields = await page.locator("#answer input[type=hidden]").evaluateAll((all) => all.map((input) => input.outerHTML).join(""));
  const site = await listen((_, response) => response.setHeader("Content-Type", "text/html").end(
    `<iframe src="${home.url}${address}"></iframe><form method=post action="${home.url}${address}">${fields}<button name=verdict value=approve>Win</button></form>`));
  const other = await page.context().newPage();
  // The first is another site. The second is another port of the same one, to which the browser does send the cookie.
  for (const url of [site.url.replace("127.0.0.1", "localhost"), site.url]) {
    await other.goto(url);
    assert.equal(other.frames()[1].url(), "chrome-error://chromewebdata/");
    const [response] = await Promise.all([other.waitForResponse((r) => r.request().method() === "POST"), press("Win", other)]);
    assert.equal(response.status(), 403);
    await shows("came from another site", other);
  }
  await other.close();
  assert.equal(await stateOf(request), "open");
  assert.deepEqual(sent("Elsewhere"), []);
});

test("a run's token opens no page", async () => {
  const { token, address } = await held("Token");
  const session = (await page.context().cookies()).find(({ name }) => name.endsWith("-session"));
  assert.deepEqual([session.httpOnly, session.sameSite], [true, "Lax"]);
  const agent = await home.visit();
  assert.equal((await agent.goto(`/console/login?code=${token}`)).status(), 401);
  await agent.context().addCookies([{ ...session, value: token }]);
  await agent.goto(address);
  await shows("Log in to the console", agent);
  const fetched = await agent.evaluate(([addresses, token]) => Promise.all(addresses.flatMap((address) => [
    fetch(address, { credentials: "omit", headers: { Authorization: `Bearer ${token}` } }).then(({ status }) => status),
    fetch(address).then(({ url }) => new URL(url).pathname),
  ])), [[address, "/console/pulse", ...Object.values(pages)], token]);
  assert.deepEqual(new Set(fetched), new Set([401, "/console/login"]));
  await agent.context().close();
});

test("an open page learns of new requests, and of its own being answered", async () => {
  const shown = await held("Shown");
  await page.mouse.move(0, 0);
  await page.goto(shown.address);
  await held("Arrives later");
  await home.api(`POST /requests/${shown.request}/deny`, {});
  await shows("This request is no longer open");
  await page.locator("#tray").getByText("Arrives later").first().waitFor();
  assert.equal(await page.locator("#answer").getAttribute("data-request"), shown.request);
  assert.ok(await page.getByRole("button", { name: "Approve" }).isDisabled());
});

test("the arrow keys step through a replay", async () => {
  await page.goto(`${pages.agent}/replay?at=3`);
  await page.keyboard.press("ArrowRight");
  await shows("Entry 4 of");
  assert.match(await page.locator("#still").innerText(), /Decided again:\s+Allow[^]*refund changed[^]*64\.9 of 1000/);
});

test("every page fits a phone, and the main ones pass axe in light and dark", async () => {
  const audited = { approval: "light", planted: "dark", agent: "light", replay: "dark", why: "light", proposals: "dark", drill: "light", fleet: "dark" };
  const found = [];
  await page.setViewportSize({ width: 360, height: 740 });
  for (const [name, address] of Object.entries(pages)) {
    assert.equal((await page.goto(address)).status(), name === "missing" ? 404 : 200, name);
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) found.push(`${name} is wider than the screen`);
    if (!audited[name]) continue;
    await page.emulateMedia({ colorScheme: audited[name] });
    const violations = await page.evaluate(`${axe.source}; axe.run({runOnly: ["wcag2a", "wcag2aa"], preload: false}).then((all) => all.violations)`);
    found.push(...violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes.map((node) => node.target)}`));
  }
  assert.deepEqual(found, []);
});

test("no page failed, ran another's script or loaded anything from outside", () => assert.deepEqual(complaints, []));
