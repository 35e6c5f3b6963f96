// What is typed or ticked goes to the server's disk at once. Until it has arrived there, it is kept in the tab.

import { emit, on } from "./dom.js";
import { sheet } from "./sheet.js";

// A tab keeps its name through a reload, so that a late write from before it cannot pass for another tab's words.
// The name is stored only between two pages, as a duplicated tab gets a copy of the storage.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
const nextCount = () => (sessionStorage.count = Number(sessionStorage.count ?? 0) + 1);
const nameOf = ({ stamp, scope, key }) => JSON.stringify([stamp[0], scope, key]);
const carried = location.hash.startsWith("#drafts=") ? decodeURIComponent(location.hash.slice(8)) : "[]";
const left = [...JSON.parse(sessionStorage.getItem("drafts") ?? "[]"), ...JSON.parse(carried)];
const waiting = new Map(left.map((edit) => [nameOf(edit), edit]));
let known = new Map();

let turn = Promise.resolve();
let next = null;
let failure = "";

if (carried !== "[]") history.replaceState(null, "", location.pathname + location.search);

export const get = (key) => known.get(key)?.value ?? null;
export const unsaved = () => [...waiting.values()];
export const entries = (prefix) =>
  [...known].filter(([key, { value }]) => key.startsWith(prefix) && value).map(([key, { value }]) => [key, value]);

export function set(key, value, scope = sheet.scope) {
  const edit = { scope, key, value, stamp: [tab, nextCount()] };
  const earlier = waiting.get(nameOf(edit));
  edit.after = earlier ? earlier.after : (known.get(key)?.stamp ?? null);
  waiting.set(nameOf(edit), edit);
  sync();
  if (scope === sheet.scope) {
    known.set(key, edit);
    emit("draft", key);
  }
  emit("saving", failure);
  keep();
}

/** What has not been saved, for another page to save. This one may then be left without a warning. */
export function handOver() {
  failure = "";
  return JSON.stringify(unsaved());
}

/** Sends what waits, and takes in what other tabs have written. One exchange runs at a time. */
export function sync() {
  next ??= turn.then(exchange);
  turn = next;
  return next;
}

async function exchange() {
  next = null;
  const [edits, { scope }] = [unsaved(), sheet];
  if (!edits.length && !scope) return;
  try {
    const body = new URLSearchParams({ csrf: document.body.dataset.csrf, edits: JSON.stringify(edits) });
    const address = `drafts?${new URLSearchParams({ scope: scope ?? "" })}`;
    const response = await fetch(address, edits.length ? { method: "POST", body } : {});
    failure = response.ok ? "" : await response.text();
    if (response.ok) {
      const stored = await response.json();
      for (const edit of edits) if (waiting.get(nameOf(edit)) === edit) waiting.delete(nameOf(edit));
      keep();
      if (scope === sheet.scope) for (const key of take(stored)) emit("draft", key);
    }
  } catch {
    failure = "The server cannot be reached.";
  }
  emit("saving", failure);
}

/** Returns the keys whose values have changed. */
function take(stored) {
  const before = known;
  known = new Map(Object.entries(stored));
  for (const edit of waiting.values()) if (edit.scope === sheet.scope) known.set(edit.key, edit);
  return [...known.keys()].filter((key) => JSON.stringify(before.get(key)?.value) !== JSON.stringify(get(key)));
}

const keep = () => sessionStorage.setItem("drafts", JSON.stringify(unsaved()));

on("sheet", () => {
  take(sheet.drafts);
  if (waiting.size) sync();
});
addEventListener("beforeunload", (event) => {
  if (waiting.size && failure) event.preventDefault();
});
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));
addEventListener("pagehide", () => {
  sessionStorage.setItem("tab", tab);
  const body = new URLSearchParams({ csrf: document.body.dataset.csrf, edits: JSON.stringify(unsaved()) });
  if (waiting.size) navigator.sendBeacon("drafts", body);
});
