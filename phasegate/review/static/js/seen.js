// Which files have been in view, from end to end. The tab remembers it, so a reload or a new submission forgets only what changed.

import { counted, delegate, on, one } from "./dom.js";
import { bodyOf, goTo, isViewed } from "./files.js";
import { sheet } from "./sheet.js";
import { filesAtWindow, moved } from "./viewport.js";

const LEAST = 40; // pixels of a file's body
const SKIPPED = 120; // so many may pass behind the heading and the buttons, from one screen to the next
let seen = new Map(); // the receipt of each change that has been in view, or null if it is only summarised

const nameOf = ({ id, version, old }) => `${id} ${version} ${old}`;
const unseen = () => sheet.files.filter((file) => !seen.has(nameOf(file)) && !isViewed(file));

/** These go with an answer. A file with none is shown again in the next round. */
export const receipts = () => sheet.files.map((file) => seen.get(nameOf(file))).filter(Boolean);

/** The stretch of its body that is in view. What lies behind its own heading, or behind the buttons, is not. */
function inView(file) {
  const { top, bottom, height } = bodyOf(file).getBoundingClientRect();
  const from = Math.max(top, 0, one(".head", file.element).getBoundingClientRect().bottom);
  const to = Math.min(bottom, innerHeight, one("#review .answer").getBoundingClientRect().top);
  if (!height || to - from < Math.min(LEAST, height / 2)) return [];
  const slack = Math.min(LEAST / 2, height / 4);
  return [[(from - top - slack) / height, (to - top + slack) / height]];
}

/** A glance at the two ends of a long file is not a reading of it. Stretches are fractions, as lines may wrap anew. */
function hasBeenThrough(file) {
  const merged = [];
  const gap = SKIPPED / (bodyOf(file).offsetHeight || 1);
  for (const [from, to] of [...(file.stretches ?? []), ...inView(file)].sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && from <= last[1] + gap) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  file.stretches = merged;
  return merged.length === 1 && merged[0][0] <= 0 && merged[0][1] >= 1;
}

function add(files) {
  if (!files.length) return;
  for (const file of files) seen.set(nameOf(file), one(".receipt", file.element)?.name ?? null);
  count();
  const kept = sheet.files.map(nameOf).filter((name) => seen.has(name));
  sessionStorage.setItem(`seen:${sheet.scope}`, JSON.stringify(kept.map((name) => [name, seen.get(name)])));
}

/** An answer covers what is folded, filtered out or further down, so that is said beside the buttons. */
function count() {
  const [notice, { length }] = [one("#unseen"), unseen()];
  if (notice) Object.assign(notice, { hidden: !length, textContent: `${counted(length, "file")} not yet seen` });
}

on("sheet", () => {
  seen = new Map(JSON.parse(sessionStorage.getItem(`seen:${sheet.scope}`)));
  count();
});
on("drawn", (file) => {
  file.isDrawn = true;
  moved();
});
on("moved", () =>
  add(filesAtWindow().filter((file) => file.isDrawn && !seen.has(nameOf(file)) && hasBeenThrough(file))),
);
on("draft", (key) => {
  const file = key.startsWith("viewed:") && sheet.byId.get(key.slice(7));
  if (!file) return;
  if (file.stretches?.length && isViewed(file)) add([file]);
  count();
});
delegate("click", "#unseen", () => goTo(unseen()[0]));
