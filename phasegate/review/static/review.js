// Line comments, keys, files that load when opened, and following the log. The server renders everything.

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function comment(button) {
  const row = button.closest("tr");
  if (!row.nextElementSibling?.classList.contains("comment")) {
    const { side, line } = button.dataset;
    const box = Object.assign(document.createElement("textarea"), {
      name: `comment:${row.closest(".file").dataset.file}:${side}:${line}`,
      placeholder: `Comment on line ${line}`,
      ariaLabel: `Your comment on line ${line}`,
      dir: "auto",
    });
    const added = row.parentElement.insertRow(row.sectionRowIndex + 1);
    added.className = "comment";
    Object.assign(added.insertCell(), { colSpan: 3 }).append(box);
  }
  row.nextElementSibling.querySelector("textarea").focus();
}

document.addEventListener("click", ({ target }) => target.matches("button[data-line]") && comment(target));

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (target.matches("textarea")) {
    const row = target.closest("tr.comment");
    if (key === "Escape" && row) {
      row.previousElementSibling.querySelector("button").focus();
      if (!target.value) row.remove();
    }
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey && ["j", "k", "a"].includes(key)) {
    event.preventDefault();
    const stops = [...document.querySelectorAll(".file > summary, .file[open] button[data-line]")];
    const next = stops[Math.max(0, stops.indexOf(target) + (key === "j" ? 1 : -1))];
    (key === "a" ? document.getElementById("reason") : next)?.focus();
  }
});

document.addEventListener("toggle", async ({ target }) => {
  const source = target.open && target.dataset.source;
  if (!source) return;
  const response = await fetch(source);
  const text = await response.text();
  if (response.ok) delete target.dataset.source;
  target.lastElementChild.replaceChildren(...(response.ok ? parse(text).body.childNodes : [text]));
}, true);

// A click or a key may have been meant for whatever was on screen before. So the buttons wake only once their
// submission has been in view for a moment, and take no click from a pointer that has rested there since it came.
const PAUSE = 700; // milliseconds
const JITTER = 16; // pixels
let pointer = JSON.parse(sessionStorage.getItem("pointer")); // where it last was, on the page before this one too
let resting = pointer; // where it was when the submission came, until the reviewer stirs
let isAwake = false;
let isMeant = false; // whether the latest press began with the buttons awake, and the reviewer stirring
let isSending = false;
let waking;

function wake(awake) {
  isAwake = awake;
  document.getElementById("buttons")?.toggleAttribute("disabled", !awake);
}

function arrive() {
  clearTimeout(waking);
  wake(false);
  resting = pointer;
  isMeant = false;
  if (!document.hidden) waking = setTimeout(wake, PAUSE, true);
}

function track({ clientX: x, clientY: y }) {
  pointer = { x, y };
  if (resting && Math.hypot(x - resting.x, y - resting.y) > JITTER) resting = null;
}

history.scrollRestoration = "manual"; // a reload may bring another submission, which is read from its top
addEventListener("DOMContentLoaded", arrive);
addEventListener("pageshow", ({ persisted }) => persisted && arrive());
addEventListener("pagehide", () => sessionStorage.setItem("pointer", JSON.stringify(pointer)));
document.addEventListener("visibilitychange", arrive);
addEventListener("pointermove", track);
addEventListener("pointerdown", (event) => {
  track(event);
  isMeant = isAwake && !resting;
  if (!isMeant && event.target.closest("#buttons")) resting = pointer;
});
addEventListener("wheel", () => isAwake && (resting = null), { passive: true });
addEventListener("keydown", (event) => {
  if (!["Enter", " "].includes(event.key)) {
    if (isAwake) resting = null;
  } else if (event.target.closest("#buttons") && (event.repeat || !isAwake)) {
    event.preventDefault();
  }
});
addEventListener("click", (event) => {
  const isPointed = event.detail > 0;
  if (!event.target.closest("#buttons button") || (isAwake && (isMeant || !isPointed))) return;
  event.preventDefault();
  if (isAwake) tell("warn", "Nothing was answered, as this appeared under your pointer. Move it away and back, then click.");
});

function tell(tone, text) {
  document.getElementById("said")?.remove();
  const said = Object.assign(document.createElement("p"), { id: "said", role: "status", textContent: text });
  said.className = `banner ${tone}`;
  if (tone === "good") {
    document.getElementById("sheet").before(said);
    said.tabIndex = -1;
    said.focus(); // from here Tab reaches the next submission, and Enter does nothing
  } else {
    document.querySelector(".answer").prepend(said);
  }
}

// The answer is sent from here, so that a refusal loses none of the comments.
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!isAwake || isSending) return;
  isSending = true;
  try {
    const action = event.target.getAttribute("action");
    const body = new URLSearchParams(new FormData(event.target, event.submitter));
    const response = await fetch(action, { method: "POST", body });
    const text = await response.text();
    const page = parse(text);
    if (response.ok) {
      history.replaceState(null, "", action.replace("answer", "./")); // so that reloading opens no other submission
      show(page, true);
    }
    tell(response.ok ? "good" : "bad", page.getElementById("said")?.textContent ?? text);
  } finally {
    isSending = false;
  }
});

function show(page, withSheet) {
  const sheet = document.getElementById("sheet");
  const isSame = sheet.dataset.mark === page.getElementById("sheet").dataset.mark;
  if (withSheet) {
    if (!isSame) {
      document.getElementById("said")?.remove();
      scrollTo(0, 0);
    }
    const fresh = page.getElementById("sheet");
    if (sheet.innerHTML !== fresh.innerHTML) sheet.replaceWith(fresh);
    arrive();
    document.title = page.title;
  } else {
    document.getElementById("outdated").hidden = isSame;
  }
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (old && (isSame || !sheet.contains(old)) && old.innerHTML !== fresh.innerHTML) old.replaceWith(fresh);
  }
  document.body.dataset.pulse = page.body.dataset.pulse;
}

// A submission on screen is never swapped for another: what you saw is what you sign.
// After an answer the address names that checkpoint, so only its next round appears by itself.
async function follow() {
  try {
    const form = document.querySelector("form");
    const place = form ? form.getAttribute("action").replace("answer", "") : location.search;
    const pulse = await fetch(`pulse${place}`);
    if (pulse.ok && (await pulse.text()) !== document.body.dataset.pulse) {
      const response = await fetch(form ? `./${place}&view=facts` : `./${place}`);
      const page = parse(await response.text());
      if (response.ok && !isSending && form === document.querySelector("form")) show(page, !form);
    }
    document.getElementById("offline").hidden = pulse.ok;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(follow, document.hidden ? 5000 : 1000);
}

addEventListener("beforeunload", (event) => {
  if ([...document.querySelectorAll("textarea")].some((box) => box.value)) event.preventDefault();
});
setTimeout(follow, 1000);
