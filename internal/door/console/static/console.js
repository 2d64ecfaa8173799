// Keys, local times and live updates. Every page works without this.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const formats = {
  clock: { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
  date: { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
};

function localise(within) {
  for (const time of $$("time.clock, time.date", within)) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, formats[time.className]);
  }
}

// Keys.

function step(by) {
  const list = $("[data-list]");
  const links = list ? $$(":scope > :not(.gone)", list).map((row) => $("a", row)).filter(Boolean) : [];
  const follows = list?.hasAttribute("data-follow");
  const at = links.findIndex((link) => (follows ? link.hasAttribute("aria-current") : link === document.activeElement));
  links[at < 0 ? 0 : at + by]?.[follows ? "click" : "focus"]();
}

// A key never answers by itself: it opens a question, which says what the button would do.
function confirm(button) {
  const dialog = $("#confirm");
  const more = button.value === "approve" && button.form.elements.always?.checked;
  $("#confirm-title").textContent = button.dataset.confirm;
  $("#confirm-text").textContent = (document.getElementById(button.getAttribute("aria-describedby"))?.textContent ?? "") + (more ? " It also adds a permit." : "");
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && button.click();
  dialog.showModal();
}

let going = 0;
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = { ArrowRight: "right", ArrowLeft: "left" }[event.key] ?? event.key;
  const after = Date.now() - going < 1500;
  const control = after ? $$("[data-go]").find((c) => c.dataset.go === key) : $$("[data-key]").find((c) => c.dataset.key.split(" ").includes(key));
  going = key === "g" ? Date.now() : 0;
  if (event.target.matches("[type=radio], [type=range]") && key !== event.key) return;
  if (key === "?") $("#keys")?.togglePopover();
  else if (control?.matches("input")) control.focus();
  else if (control?.dataset.confirm) !control.disabled && control.checkVisibility() && confirm(control);
  else if (control) control.click();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

addEventListener("change", (event) => event.target.matches("[data-submits]") && event.target.form.requestSubmit());

// Live updates. One that would move or replace what the reader is about to press is held back, and offered instead.

let pointer;
addEventListener("pointermove", (event) => (pointer = event.pointerType === "touch" ? undefined : [event.clientX, event.clientY]));
addEventListener("pointerdown", (event) => (pointer = [event.clientX, event.clientY]));
document.documentElement.addEventListener("pointerleave", () => (pointer = undefined));

const controls = "a, button, input, select, textarea, summary, label";

// aim describes the control under the pointer and the one with the focus: what each does, and where it is.
function aim() {
  const aimed = [pointer && document.elementFromPoint(...pointer), document.activeElement].map((element) => element?.closest(controls));
  return JSON.stringify(aimed.map((control) => {
    const box = control?.getBoundingClientRect();
    return control && [control.href, control.form?.getAttribute("action"), control.name, Math.round(box.x), Math.round(box.y)];
  }));
}

// swap replaces the regions that have changed, all or none, before the browser paints.
function swap(fresh) {
  const pairs = $$("[data-live]").map((old) => [old, fresh.getElementById(old.id)]).filter(([old, next]) => next && !old.isEqualNode(next));
  const before = aim();
  if (pairs.some(([old]) => old.contains(document.activeElement) || getSelection().containsNode(old, true) && !getSelection().isCollapsed)) return false;
  for (const [old, next] of pairs) old.replaceWith(next);
  if (aim() === before) return true;
  for (const [old, next] of pairs) next.replaceWith(old);
  return false;
}

// grow keeps each of the inbox's rows where it is. One that has closed is struck out, and a new one goes at the end.
function grow(fresh) {
  const list = $("[data-grows]");
  const rows = list && fresh.getElementById(list.id);
  if (!rows) return true;
  for (const row of list.children) {
    const same = fresh.getElementById(row.id);
    row.classList.toggle("gone", !same);
    if (same) $("time", row).textContent = $("time", same).textContent;
  }
  const before = aim();
  const added = [...rows.children].filter((row) => !document.getElementById(row.id));
  for (const row of added) $("a", row).removeAttribute("aria-current");
  list.append(...added);
  if (added.length && $("#calm")) $("#calm h2").textContent = "A request has arrived";
  if (aim() === before) return true;
  for (const row of added) row.remove();
  return false;
}

function tell(news) {
  const link = $("#news");
  if (link.textContent !== news) link.textContent = news;
  link.hidden = !news;
}

const read = (address) => fetch(address, { headers: { "Behest-Live": "1" } });
const { body } = document;
let stamp = body.dataset.stamp;
let refreshed = Date.now();
let held;

async function poll() {
  const answer = await read(`/console/pulse?run=${encodeURIComponent(body.dataset.run)}`);
  if (answer.status === 401) return tell("Your session has ended. Log in again");
  const pulse = await answer.json();
  $("#open").textContent = pulse.open || "";
  document.title = document.title.replace(/^(\(\d+\) )?/, pulse.open ? `(${pulse.open}) ` : "");
  // The clock alone can change a page, and a list of runs has no stamp.
  if (!document.hidden && $("[data-live]") && (pulse.stamp !== stamp || Date.now() - refreshed > 10_000)) {
    // The request that is shown is never replaced, so the page to compare with is that request's own.
    const form = $("form[data-request]");
    const page = await read(form?.getAttribute("action") ?? location.href);
    if (!page.ok) return;
    held = new DOMParser().parseFromString(await page.text(), "text/html");
    [stamp, refreshed] = [pulse.stamp, Date.now()];
    localise(held);
    if (form?.dataset.state === "open" && $("form[data-request]", held).dataset.state !== "open") {
      for (const button of $$("button", form)) button.disabled = true;
      $("#news").href = form.getAttribute("action");
    }
  }
  if (held && grow(held.cloneNode(true)) & swap(held.cloneNode(true))) held = undefined;
  tell($("form[data-state=open] footer button:disabled") ? "This request is no longer open. See what happened" : held ? "This page has changed. Show it" : "");
}

localise(document);
$(".tray [aria-current]")?.scrollIntoView({ block: "nearest" });
const still = $(".frames [aria-current]");
still?.closest("ol").scrollTo(0, still.offsetTop - still.closest("ol").clientHeight / 2);
while (stamp !== undefined) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 15_000 : 2_000));
  await poll().catch(() => tell("Behest does not answer. Try again"));
}
