// Whether drafts are safe, and the way to a server that was started again.

import { delegate, emit, on, one } from "./dom.js";
import * as drafts from "./drafts.js";

const ADDRESS = /^http:\/\/(127\.0\.0\.1|localhost):\d+\/\?secret=[\w-]+$/;
let wasAway = false;

on("saving", (failure) => {
  const saved = one("#saved");
  const isWaiting = drafts.unsaved().length > 0;
  if (!saved || !(isWaiting || saved.textContent)) return;
  saved.classList.toggle("minus", isWaiting && Boolean(failure));
  saved.textContent = !isWaiting ? "Saved" : failure ? `Kept only in this tab. ${failure}` : "Saving";
});

/** `problem` is null if there is none, and empty if the server said nothing. */
on("reached", (problem) => {
  const banner = one("#problem");
  one("#offline").hidden = problem !== "";
  banner.hidden = !problem || Boolean(one("#outage"));
  if (banner.textContent !== (problem ?? "")) banner.textContent = problem; // else it is read out each second
  if (problem === null && wasAway) emit("returned");
  wasAway = problem !== null;
});

// A slow database may take an answer long after we gave up on it, so the page never says that one is missing.
on("returned", () => {
  const said = one("#said.away");
  said?.classList.replace("bad", "warn");
  said?.replaceChildren(
    "The database is back, but has not confirmed your answer. It may still arrive. To send it again does no harm.",
  );
});
on("shown", () => {
  if (one("#outdated:not([hidden])")) one("#said.away")?.remove(); // it has arrived, or another's has
  if (one("#approving .given")) one("#said.away.to-approve")?.remove();
});

// What was typed meanwhile goes along in the fragment, which is never sent to a server.
delegate("input", "#address", ({ value }) => {
  if (ADDRESS.test(value.trim())) location.assign(`${value.trim()}#drafts=${encodeURIComponent(drafts.handOver())}`);
});
