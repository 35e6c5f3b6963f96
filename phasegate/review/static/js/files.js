// Each file's section: it loads as it comes near, folds, is marked as viewed, and shows more when asked.

import { all, button, delegate, emit, make, on, one, parse } from "./dom.js";
import * as drafts from "./drafts.js";
import { ask, fileOf, sheet } from "./sheet.js";
import { filesAtWindow, moved } from "./viewport.js";

const AT_ONCE = 12;
const NEAR = 800; // pixels
let isLoading = false;

export const isOpen = (file) => !file.element.classList.contains("folded");
export const isViewed = (file) => drafts.get(`viewed:${file.id}`) === file.version;
const isPending = (file) => file.element.classList.contains("pending");
export const bodyOf = (file) => one(".body", file.element);

/** Files grow as they load, and what is being read must not move meanwhile. */
function anchored() {
  const [shown, focused] = [filesAtWindow(), fileOf(document.activeElement)];
  const { element } = (shown.includes(focused) ? focused : shown.find((file) => !isPending(file))) ?? shown[0] ?? {};
  const top = element?.getBoundingClientRect().top;
  return () => element && scrollBy(0, element.getBoundingClientRect().top - top);
}

export async function load(files) {
  const turns = files.map((file) => {
    file.isAsked = true;
    file.turn = (file.turn ?? 0) + 1;
    return file.turn;
  });
  const wanted = files.map(({ id, form = "", opened = [] }) => ({ id, form, opened }));
  try {
    const drawn = await ask("files", { wanted: JSON.stringify(wanted) });
    const keepPlace = anchored();
    files.forEach((file, at) => {
      if (file.turn !== turns[at] || !file.element.isConnected) return;
      bodyOf(file).replaceChildren(...parse(drawn[file.id]).body.childNodes);
      file.element.classList.remove("pending");
      emit("drawn", file);
    });
    keepPlace();
  } catch (error) {
    for (const file of files) {
      file.element.classList.remove("pending");
      one(".failure", file.element)?.remove();
      const again =
        error.cause === 409 ? button("Reload", () => location.reload()) : button("Try again", () => load([file]));
      bodyOf(file).prepend(make("p", { className: "summary failure", role: "alert" }, `${error.message} `, again));
    }
  }
}

async function loadNear() {
  if (isLoading) return;
  const files = filesAtWindow(NEAR).filter((file) => isPending(file) && isOpen(file) && !file.isAsked);
  if (!files.length) return;
  isLoading = true;
  await load(files.slice(0, AT_ONCE));
  isLoading = false;
  moved();
}

export function fold(file, isFolded) {
  const isAbove = isFolded && isOpen(file) && file.element.getBoundingClientRect().top < 0;
  file.element.classList.toggle("folded", isFolded);
  one(".fold", file.element).ariaExpanded = String(!isFolded);
  if (isAbove) file.element.scrollIntoView();
  moved();
}

export async function reveal(file) {
  if (file.element.hidden) emit("unfilter");
  fold(file, false);
  if (isPending(file)) await load([file]);
}

export async function goTo(file) {
  one(".fold", file.element).focus({ preventScroll: true });
  const revealed = reveal(file);
  file.element.scrollIntoView();
  await revealed;
  if (document.activeElement === one(".fold", file.element)) file.element.scrollIntoView();
}

export const toggleViewed = (file) => drafts.set(`viewed:${file.id}`, isViewed(file) ? null : file.version);

export function showAs(file, form) {
  file.form = form;
  fold(file, false);
  return load([file]);
}

function showViewed(file) {
  const mark = one(".viewed", file.element);
  if (mark.ariaPressed === String(isViewed(file))) return;
  mark.ariaPressed = String(isViewed(file));
  fold(file, isViewed(file));
}

on("sheet", () => {
  moved();
  for (const file of sheet.files) {
    showViewed(file);
    if (!isPending(file)) queueMicrotask(() => emit("drawn", file));
  }
});
on("moved", loadNear);
on("returned", () => {
  const failed = sheet.files.filter((file) => one(".failure", file.element));
  for (let at = 0; at < failed.length; at += AT_ONCE) load(failed.slice(at, at + AT_ONCE));
});
on("drawn", (file) => {
  const form = one("[data-form]", bodyOf(file))?.dataset.form;
  one(".forms", file.element)?.toggleAttribute("hidden", !form);
  for (const choice of all(".forms button", file.element)) choice.ariaPressed = String(choice.value === form);
});
on("draft", (key) => {
  const file = key.startsWith("viewed:") && sheet.byId.get(key.slice(7));
  if (file) showViewed(file);
});
delegate("click", ".file .fold", (title) => fold(fileOf(title), isOpen(fileOf(title))));
delegate("click", ".file .viewed", (mark) => toggleViewed(fileOf(mark)));
delegate("click", ".forms button", (choice) => showAs(fileOf(choice), choice.value));
delegate("click", ".gap button", async (more) => {
  const [file, first, last] = [fileOf(more), Number(more.dataset.first), Number(more.dataset.last)];
  file.opened = [...(file.opened ?? []), [first, last]];
  await load([file]);
  one(`.number[data-new="${first}"]`, file.element)?.focus({ preventScroll: true });
});
delegate("click", "a[href^='#file-']", async (link, event) => {
  const file = sheet.byId.get(link.hash.slice(6));
  if (!file) return;
  event.preventDefault();
  await goTo(file);
  const number = link.dataset.line && one(`.number[data-new="${link.dataset.line}"]`, file.element);
  if (!number) return;
  number.focus({ preventScroll: true });
  number.scrollIntoView({ block: "center" });
});
