// Following the log. A submission or a breach on screen is never swapped for another: what you saw is what you sign.
// After an answer the address names that checkpoint, so only its next round appears by itself.

import { all, emit, one, parse } from "./dom.js";
import * as drafts from "./drafts.js";
import { arrive, isAwake } from "./guard.js";
import { readSheet } from "./sheet.js";

const sent = new WeakMap(); // each part as the server gave it, before anything was unfolded
let answers = 0; // begun and ended, so it is odd while one is on its way
let looks = 0;
let latest = 0; // the look that is on screen, which no slower one may replace

function remember() {
  for (const part of all("[data-live], #sheet[data-mark='']")) if (!sent.has(part)) sent.set(part, part.innerHTML);
}

function renew(old, fresh) {
  const html = fresh.innerHTML;
  if (sent.get(old) === html || one("select:focus", old)) return false;
  const unfolded = all("details[id]", old).map(({ id, open }) => [id, open]);
  for (const buttons of all(".guarded", fresh)) buttons.disabled = !isAwake;
  sent.set(fresh, html);
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  old.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  remember();
  for (const [id, open] of unfolded) document.getElementById(id)?.toggleAttribute("open", open);
  return true;
}

export function show(page, withSheet, isReply = false) {
  const [sheet, fresh] = [one("#sheet"), one("#sheet", page)];
  const isSame = sheet.dataset.mark === fresh.dataset.mark;
  if (!withSheet) {
    one("#outdated").hidden = isSame;
    const why = page.body.dataset.overtaken || "This has changed, or been answered, since you opened it.";
    if (one("#outdated bdi").textContent !== why) one("#outdated bdi").textContent = why;
  } else if (renew(sheet, fresh)) {
    if (!isSame) {
      one("#said")?.remove();
      scrollTo(0, 0);
    }
    readSheet();
  }
  for (const part of all("[data-live]", page)) {
    const old = document.getElementById(part.id);
    const isOther = old?.dataset.mark !== part.dataset.mark;
    if (isOther && old?.dataset.mark && part.dataset.mark && !isReply) one(".outdated", old).hidden = false;
    else if (old && (isSame || !sheet.contains(old)) && renew(old, part) && isOther) arrive();
  }
  document.title = page.title;
  one("link[rel=icon]").href = one("link[rel=icon]", page).href;
  document.body.dataset.pulse = page.body.dataset.pulse;
  emit("shown");
}

/** Nothing is followed until `answering` is over. */
export async function hold(answering) {
  answers++;
  try {
    await answering;
  } finally {
    answers++;
  }
}

async function look() {
  const [form, before, turn] = [one("#review, #asking"), answers, ++looks];
  const place = form ? form.getAttribute("action").replace(/^\w+/, "") : location.search;
  const pulse = await fetch(`pulse${place}`);
  const text = await pulse.text();
  if (pulse.ok && one("#outage")) location.reload();
  else if (pulse.ok && text !== document.body.dataset.pulse) {
    const response = await fetch(form ? `./${place}&view=facts` : `./${place}`);
    const page = parse(await response.text());
    if (response.ok && before === answers && turn > latest) {
      latest = turn;
      show(page, !form);
    }
  }
  return pulse.ok ? null : pulse.status === 403 ? "" : text;
}

export async function lookNow() {
  if (answers % 2 === 0) emit("reached", await look().catch(() => ""));
}

export async function follow() {
  remember();
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5000 : 1000));
    drafts.sync();
    await lookNow();
  }
}
