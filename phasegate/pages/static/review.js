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

// The answer is sent from here, so that a refusal loses none of the comments.
document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  const response = await fetch(event.target.getAttribute("action"), { method: "POST", body });
  const text = await response.text();
  document.getElementById("said")?.remove();
  const said = Object.assign(document.createElement("p"), { id: "said", role: "status" });
  said.className = `banner ${response.ok ? "good" : "bad"}`;
  said.textContent = parse(text).getElementById("said")?.textContent ?? text;
  if (response.ok) {
    history.replaceState(null, "", location.pathname);
    show(parse(text), true);
    document.getElementById("sheet").before(said);
    scrollTo(0, 0);
  } else {
    document.querySelector(".answer").prepend(said);
  }
});

function show(page, withSheet) {
  const sheet = document.getElementById("sheet");
  const isSame = sheet.dataset.mark === page.getElementById("sheet").dataset.mark;
  if (withSheet) {
    if (!isSame) document.getElementById("said")?.remove();
    sheet.replaceWith(page.getElementById("sheet"));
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
async function follow() {
  try {
    const form = document.querySelector("form");
    const place = form ? form.getAttribute("action").replace("answer", "") : "?";
    const pulse = await fetch(`pulse${place}`);
    if (pulse.ok && (await pulse.text()) !== document.body.dataset.pulse) {
      const response = await fetch(form ? `./${place}&view=facts` : "./");
      const page = parse(await response.text());
      if (response.ok && form === document.querySelector("form")) show(page, !form);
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
