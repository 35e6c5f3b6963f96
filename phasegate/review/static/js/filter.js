// The filter hides files, in the tree and in the page. The reader's place outlasts it.

import { all, counted, delegate, emit, on, one } from "./dom.js";
import { sheet } from "./sheet.js";
import { filesAtWindow } from "./viewport.js";

const top = (file) => file.element.getBoundingClientRect().top;
let place = {}; // the `file` being read, its `top` in the window, and whether the reader may have `moved` since

function notePlace() {
  if (place.file?.element.hidden && !place.moved) return;
  const shown = filesAtWindow(-20);
  const file = shown.includes(place.file) ? place.file : shown[0];
  place = { file, top: file && top(file) };
}

function filter() {
  notePlace();
  const words = one("#filter").value.toLowerCase().split(/\s+/);
  for (const file of sheet.files) {
    const names = one(".fold", file.element).textContent.toLowerCase(); // a renamed file has two
    file.element.hidden = file.link.parentElement.hidden = !words.every((word) => names.includes(word));
  }
  const hidden = sheet.files.filter((file) => file.element.hidden).length;
  for (const folder of all("#tree .folder")) {
    folder.hidden = !one(".leaf:not([hidden])", folder);
    if (hidden && !folder.hidden) one("details", folder).open = true;
  }
  one("#tree").classList.toggle("filtered", hidden > 0);
  one("#filtered").hidden = !hidden;
  one("#filtered").textContent = `The filter hides ${counted(hidden, "file")}. Your answer covers them too.`;
  if (place.file && !place.file.element.hidden) scrollBy(0, top(place.file) - place.top);
  emit("filtered");
}

on("sheet", () => {
  place = {};
});
for (const type of ["wheel", "touchmove", "focusout"]) {
  addEventListener(type, () => Object.assign(place, { moved: true }), { passive: true });
}
on("unfilter", () => {
  one("#filter").value = "";
  filter();
});
delegate("click", "#tree .leaf > a", (link) => {
  place = { file: sheet.files.find((file) => file.link === link) };
});
delegate("input", "#filter", filter);
delegate("keydown", "#filter", (_, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault(); // or the same key presses the file's title, which by then has the focus
  one("#tree .leaf:not([hidden]) a")?.click();
});
