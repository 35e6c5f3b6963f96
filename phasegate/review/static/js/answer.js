// An answer is sent from here, with the comments, so that a refusal loses nothing.

import { all, emit, one, parse } from "./dom.js";
import * as drafts from "./drafts.js";
import { hold, show } from "./follow.js";
import { isAwake } from "./guard.js";
import { receipts } from "./seen.js";
import { tell } from "./telling.js";

const UNCONFIRMED = "Your answer is not confirmed, and may still arrive. What you wrote is still here.";
let isSending = false;

/** While a signature is awaited, says for what. */
async function reportSigning(form) {
  while (isSending) {
    await new Promise((resolve) => setTimeout(resolve, 400));
    const awaited = await fetch("signing").then(
      (response) => response.ok && response.text(),
      () => "",
    );
    if (isSending && awaited && awaited !== one("#said")?.textContent) tell("warn busy", awaited, form);
  }
}

async function send(form, submitter) {
  const [address, isReview] = [form.getAttribute("action"), form.id === "review"];
  await drafts.sync(); // which brings in what was ticked in another tab a moment ago
  const body = new URLSearchParams(new FormData(form, submitter));
  if (isReview) {
    for (const { name } of all(".receipt", form)) body.delete(name);
    for (const name of receipts()) body.set(name, "1");
    body.set("comments", JSON.stringify(Object.fromEntries(drafts.entries("comment:"))));
  }
  const response = await fetch(address, { method: "POST", body });
  const text = await response.text();
  const page = parse(text);
  if (response.ok && form.id === "asking") {
    const place = new URL(address.replace("ask", "./"), location);
    for (const name of ["round", "checkpoint"]) place.searchParams.delete(name); // an ask has no next round
    history.replaceState(null, "", place);
  } else if (response.ok && isReview) {
    const place = new URL(address.replace("answer", "./"), location);
    place.searchParams.delete("round"); // nobody need be told of their own answer
    history.replaceState(null, "", place); // so that reloading opens no other submission
  }
  if (response.ok) show(page, form.closest("#sheet") || !one("#review, #asking"), true);
  const [said, isAway] = [one("#said", page)?.textContent ?? text, response.status === 503];
  if (isAway) emit("reached", said);
  const isLate = form.matches("#review, #asking") && !response.ok && page.body.dataset.overtaken;
  if (isLate) show(page, false); // which says who was first
  if (isLate) tell("bad", "This answer was not taken.", form);
  else if (isAway) tell(`bad away to-${body.get("action")}`, UNCONFIRMED, form);
  else tell(response.ok ? "good" : "bad", said, !response.ok && form);
}

document.addEventListener("submit", async (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (!isAwake || isSending) return;
  const form = event.target;
  isSending = true;
  one("#said")?.remove();
  form.ariaBusy = "true";
  reportSigning(form);
  try {
    await hold(send(form, event.submitter));
  } catch {
    tell("bad", "No reply came from the review server. What you wrote is still here.", form);
  } finally {
    isSending = false;
    form.ariaBusy = null;
  }
});
