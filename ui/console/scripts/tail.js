// Follows the lists of requests and deliveries. The IDs of requests sort by arrival.

const pageSize = 50;

// addressWith returns a path with this page's parameters and further ones.
function addressWith(path, parameters) {
  const url = new URL(path + location.search, location);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return url.href;
}

async function searchOn() {
  for (let before; (before = byId("pager")?.dataset.searching) && byId("rows").rows.length < pageSize; ) {
    await whenVisible();
    const answer = await load(addressWith("/tail", { before }));
    update(() => {
      byId("rows").append(...byId("rows", answer).rows);
      morph(byId("pager"), byId("pager", answer));
    });
  }
}

const scrolled = () => scrollY > tremor;
const beingRead = (rows) => paused() || scrolled() || copying() || pointedAt("tbody") || rows.matches(":focus-within, :has(:checked)");

// refreshDeliveries neither adds nor removes a row while they are being read, but keeps each one true.
async function refreshDeliveries() {
  const rows = byId("deliveries");
  if (!beingRead(rows)) {
    const fresh = await loadPage();
    if (!beingRead(rows)) showPage(fresh);
    return true;
  }
  const answer = await load(addressWith("/watch", { watch: [...rows.rows].map((row) => row.dataset.key).join() }));
  if (!paused() && !copying()) update(() => {
    showFrame(answer);
    for (const row of [...byId("watched", answer).rows]) morph(rows.querySelector(`[data-key="${row.dataset.key}"]`), row);
  });
  return true;
}

// Tail adds arrivals at the top, but only counts them while the rows are being read.
class Tail {
  rows = byId("rows");
  button = byId("arrivals");
  shownTo = this.rows.dataset.from; // all that arrived before it has been listed
  countedTo = this.shownTo;
  count = 0;
  exact = true;
  asked = 0;

  constructor() {
    this.button.addEventListener("click", () => {
      scrollTo(0, 0);
      byId("main").focus({ preventScroll: true });
      this.refresh(true).catch(() => {}); // the button remains
    });
    addEventListener("pagehide", () => this.keepPlace());
  }

  placeKey = () => `place at ${location.href}`;

  keepPlace() {
    if (!paused() && !scrolled()) sessionStorage.removeItem(this.placeKey());
    else sessionStorage.setItem(this.placeKey(), JSON.stringify({ before: this.shownTo, top: scrollY }));
  }

  // findPlace brings back the rows that were being read, after Back or a reload.
  async findPlace() {
    const place = JSON.parse(sessionStorage.getItem(this.placeKey()));
    if (!place || place.before === this.shownTo || performance.getEntriesByType("navigation")[0].type === "navigate") return;
    const answer = await load(addressWith("/tail", { before: place.before }));
    update(() => {
      for (const id of ["rows", "pager"]) morph(byId(id), byId(id, answer));
      scrollTo(0, place.top);
    });
    this.shownTo = this.countedTo = place.before;
    await this.refresh(); // to say how many are new
  }

  async refresh(wanted = false) {
    const from = !wanted && beingRead(this.rows) ? this.countedTo : this.shownTo, asked = ++this.asked;
    const answer = await load(addressWith("/tail", { from, watch: [...this.rows.rows].map((row) => row.id).join() }));
    if (asked !== this.asked) return true; // a later answer covers it
    const fresh = byId("rows", answer), { arrived, exact, from: end } = fresh.dataset;
    if (from === this.shownTo) Object.assign(this, { count: 0, exact: true });
    Object.assign(this, { count: this.count + Number(arrived), exact: this.exact && exact === "true", countedTo: end });
    update(() => {
      showFrame(answer);
      if (!paused() && !copying()) for (const row of [...byId("watched", answer).rows]) byId(row.id) && morph(byId(row.id), row);
      if (wanted || (from === this.shownTo && !beingRead(this.rows))) this.add(fresh, byId("pager", answer));
      this.button.hidden = this.count === 0;
      this.button.textContent = `${this.count.toLocaleString("en")}${this.exact ? "" : "+"} new`;
    });
    return true;
  }

  add(fresh, pager) {
    const drop = (rows) => rows.forEach((row) => row.querySelector(":checked") || row.remove());
    if (fresh.dataset.complete !== "true") { // there is a gap below what came
      drop([...this.rows.rows]);
      morph(byId("pager"), pager);
    }
    for (const row of fresh.rows) row.classList.add("fresh");
    const added = fresh.rows.length;
    this.rows.prepend(...fresh.rows);
    if (added > 0 && this.rows.rows.length > pageSize) {
      drop([...this.rows.rows].slice(pageSize));
      const href = addressWith("/requests", { before: this.rows.rows[pageSize - 1].id });
      const older = Object.assign(document.createElement("a"), { id: "older", className: "button", textContent: "Older", href });
      byId("pager").replaceChildren(document.createElement("span"), older);
    }
    Object.assign(this, { shownTo: this.countedTo, count: 0, exact: true });
  }
}
