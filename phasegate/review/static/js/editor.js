// One comment's box. There is nothing to save: each key that is typed is a draft.

import { button, make, one } from "./dom.js";
import * as drafts from "./drafts.js";
import { ask, sheet } from "./sheet.js";
import { tell } from "./telling.js";

export const isEmpty = (comment) => !comment.text.trim() && comment.suggestion === undefined;
export const written = () => drafts.entries("comment:").filter(([, comment]) => !isEmpty(comment));
const change = (key, changes) => drafts.set(key, { ...drafts.get(key), ...changes });

export function editor(key, placeNow) {
  const field = (name, properties) =>
    make("textarea", { ...properties, oninput: ({ target }) => change(key, { [name]: target.value }) });
  const tools = make(
    "span",
    { className: "actions" },
    button("Suggest a change", () => suggest(key, box, placeNow()), "quiet suggest"),
    button("Delete", () => remove(key)),
  );
  const box = make(
    "div",
    { className: "thread draft" },
    make("p", { className: "about" }, make("bdi", { className: "where" }), make("span", { className: "pill" }), tools),
    make("blockquote", { dir: "auto" }),
    field("text", { className: "text", dir: "auto", rows: 2, placeholder: "What should the agent know?" }),
    make(
      "label",
      { className: "suggestion" },
      make("span", { className: "effect" }),
      field("suggestion", { spellcheck: false, rows: 1, placeholder: "Nothing: the lines are deleted" }),
    ),
  );
  box.dataset.key = key;
  return box;
}

/** `place` is null where the lines have since changed. */
export function fill(box, comment, place, isStray) {
  const { line, end_line: last = line } = place?.line === undefined ? comment : place;
  const lines = `${comment.side === "old" ? "removed " : ""}${last > line ? `lines ${line} to ${last}` : `line ${line}`}`;
  const where = `${line ? lines : "this file"}${isStray ? ` (${comment.path})` : ""}`;
  const isOutdated = Boolean(place?.isOutdated);
  one(".where", box).textContent = `On ${where}`;
  Object.assign(one(".pill", box), { textContent: isOutdated ? "outdated" : "draft" }).classList.toggle(
    "warn",
    isOutdated,
  );
  const quote = comment.quote || place?.quote || "";
  Object.assign(one("blockquote", box), { textContent: quote, hidden: !quote });
  one(".text", box).ariaLabel = `Your comment on ${where}`;
  const suggests = comment.suggestion !== undefined;
  one(".suggestion", box).hidden = !suggests;
  const effect = comment.suggestion === "" ? `This asks the agent to delete ${lines}` : "Replace with";
  Object.assign(one(".effect", box), { textContent: effect }).classList.toggle("deletes", comment.suggestion === "");
  Object.assign(one(".suggest", box), {
    textContent: suggests ? "Drop the suggestion" : "Suggest a change",
    hidden: !suggests && (isOutdated || isStray || !line || comment.side === "old"),
  });
  for (const [field, text] of [
    [one(".text", box), comment.text],
    [one(".suggestion textarea", box), comment.suggestion ?? ""],
  ]) {
    if (field.value !== text) field.value = text;
  }
}

async function suggest(key, box, { path, line, end_line: last = line }) {
  const comment = drafts.get(key);
  if (comment.suggestion !== undefined) {
    change(key, { suggestion: undefined });
    return offerUndo("Suggestion dropped.", () =>
      drafts.set(key, { ...(drafts.get(key) ?? comment), suggestion: comment.suggestion }),
    );
  }
  const { id } = sheet.byPath.get(path);
  const suggestion = await ask("source", { id, first: line, last }).catch(({ message }) => {
    tell("bad", `The lines cannot be had. ${message}`, one("#review"));
  });
  if (suggestion === undefined || !drafts.get(key)) return;
  change(key, { suggestion });
  one(".suggestion textarea", box).focus();
}

function remove(key) {
  const comment = drafts.get(key);
  drafts.set(key, null);
  if (!isEmpty(comment)) offerUndo("Comment deleted.", () => drafts.set(key, comment));
}

function offerUndo(text, undo) {
  const again = button("Undo", () => {
    one("#undo").replaceChildren();
    undo();
  });
  one("#undo").replaceChildren(`${text} `, again);
}
