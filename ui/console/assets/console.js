// Keeps pages fresh, and adds copying and shortcuts. Every page works without it.
"use strict";

const byId = (id, root = document) => root.getElementById(id);
const pageSize = 50, mostRows = 200, offlineWait = 5000;
let wait = 1500; // until the server, which knows what an answer costs, says otherwise

document.documentElement.classList.add("script");

async function load(url) {
  const response = await fetch(url, { headers: { "Holdfast-Poll": "1" } });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  wait = Number(response.headers.get("Holdfast-Poll"));
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// morph makes node read like fresh, and keeps focus, scrolling, ticks and what was unfolded.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeName !== fresh.nodeName || node.dataset?.key !== fresh.dataset?.key) return node.replaceWith(fresh);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    const value = fresh.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  const had = [...node.childNodes], has = [...fresh.childNodes];
  has.forEach((child, i) => (had[i] ? morph(had[i], child) : node.append(child)));
  had.slice(has.length).forEach((child) => child.remove());
}

const withParameter = (path, name, value) => {
  const query = new URLSearchParams(location.search);
  query.set(name, value);
  return `${path}?${query}`;
};

// refreshPage reports whether there is more to wait for.
async function refreshPage() {
  const fresh = await load(location.pathname + location.search);
  if (!getSelection().isCollapsed) return true; // someone is copying from it
  for (const id of ["nav", "page"]) morph(byId(id), byId(id, fresh));
  return byId("live", fresh) !== null;
}

// refreshTail asks only for the stretch of the log that can have changed. IDs sort by arrival.
async function refreshTail() {
  const rows = byId("rows"), from = rows.dataset.from;
  if (rows.querySelector(":checked")) return true; // rows must not move while they are being picked
  const answer = await load(withParameter("/tail", "from", from)), fresh = byId("rows", answer);
  const caughtUp = fresh.dataset.complete === "true"; // otherwise there is a gap below what came
  for (const row of [...rows.rows]) if ((row.id >= from || !caughtUp) && !byId(row.id, answer)) row.remove();
  let previous = null;
  for (const row of [...fresh.rows]) {
    const known = byId(row.id);
    if (known) morph(known, row);
    else {
      row.classList.add("fresh");
      previous ? previous.after(row) : rows.prepend(row);
    }
    previous = known ?? row;
  }
  rows.dataset.from = fresh.dataset.from;
  if (!caughtUp) morph(byId("pager"), byId("pager", answer));
  if (rows.rows.length > mostRows) {
    [...rows.rows].slice(mostRows).forEach((row) => row.remove());
    const older = Object.assign(document.createElement("a"), { id: "older", className: "button", textContent: "Older" });
    older.href = withParameter("/requests", "before", rows.lastElementChild.id);
    byId("pager").replaceChildren(document.createElement("span"), older);
  }
  return true;
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

async function whenVisible() {
  while (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
}

async function searchOn() {
  for (let before; (before = byId("pager")?.dataset.searching) && byId("rows").rows.length < pageSize; ) {
    await whenVisible();
    const answer = await load(withParameter("/tail", "before", before));
    byId("rows").append(...byId("rows", answer).rows);
    morph(byId("pager"), byId("pager", answer));
  }
}

async function stayLive(button) {
  let paused = false;
  const say = (text, tone) => Object.assign(button, { textContent: text, className: `button live ${tone}`, hidden: false });
  const sayState = () => (paused ? say("Paused", "neutral") : say("Live", "good"));
  button.addEventListener("click", () => ((paused = !paused), sayState()));
  for (sayState(); ; ) {
    await sleep(wait);
    await whenVisible();
    if (paused) continue;
    try {
      if (!(await (byId("rows") ? refreshTail() : refreshPage()))) return button.remove();
      sayState();
    } catch {
      say("Offline", "bad");
      wait = offlineWait;
    }
  }
}

async function copy(button) {
  const text = button.dataset.copy ?? byId(button.dataset.copyFrom).textContent;
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else { // over plain HTTP, beyond loopback
    const area = document.body.appendChild(Object.assign(document.createElement("textarea"), { value: text }));
    area.select();
    document.execCommand("copy");
    area.remove();
    button.focus();
  }
  const icon = button.querySelector("use"), mark = (done) => {
    button.classList.toggle("copied", done);
    icon.setAttribute("href", done ? "#i-check" : "#i-copy");
  };
  mark(true);
  setTimeout(mark, 1200, false);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy], [data-copy-from]");
  if (button) copy(button);
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "checkbox") return;
  const boxes = [...document.querySelectorAll("tbody [type=checkbox]")];
  if (target.id === "all") boxes.forEach((box) => (box.checked = target.checked));
  byId("ticked").textContent = `${boxes.filter((box) => box.checked).length} selected`;
});

// Empty fields stay out of the URL.
document.querySelector(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

let lastKey = "";
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select, textarea")) return;
  const path = lastKey === "g" && { o: "/", r: "/requests", d: "/dead", j: "/jobs", f: "/flow" }[event.key];
  lastKey = event.key;
  if (path) location.assign(path);
  if (event.key === "/") {
    event.preventDefault();
    byId("find")?.focus();
  }
});

byId("all")?.removeAttribute("hidden");
searchOn().catch(() => {}) // its link to search further remains
  .then(() => byId("live") && stayLive(byId("live")));
