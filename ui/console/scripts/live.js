// Keeps a page fresh.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
const offlineWait = 5000;
const overdue = 8000, abandoned = 60000; // a server that hangs refuses nothing
let wait = 1500; // until the server, which knows what an answer costs, says otherwise

// The pause belongs to the history entry, so that it is there after Back or a reload.
const paused = () => history.state?.paused === true;
const copying = () => !getSelection().isCollapsed;

async function load(url) {
  const response = await fetch(url, { headers: { "Holdfast-Poll": "1", "Holdfast-Zone": zone }, signal: AbortSignal.timeout(abandoned) });
  const nextWait = response.headers.get("Holdfast-Poll"); // which a proxy's own answer lacks
  if (response.status === 401) location.reload();
  if (response.status === 401 || response.status >= 500 || !nextWait) throw new Error(response.statusText);
  wait = Number(nextWait);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

const loadPage = () => load(location.pathname + location.search);

// showFrame brings up to date what every page says of the server.
function showFrame(fresh) {
  for (const id of ["nav", "alarm"]) morph(byId(id), byId(id, fresh));
}

// showPage takes the banner away once the buttons change, since it told what one of them had done.
function showPage(fresh) {
  const buttons = () => [...byId("page").querySelectorAll("form")].map(identity).join(), before = buttons();
  update(() => {
    showFrame(fresh);
    for (const id of ["zone", "page"]) morph(byId(id), byId(id, fresh));
    if (buttons() !== before) byId("banner")?.remove();
  });
}

// refreshPage reports whether there is more to wait for.
async function refreshPage() {
  const fresh = await loadPage();
  if (paused() || copying()) return true;
  showPage(fresh);
  return byId("live", fresh) !== null;
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

async function whenVisible() {
  while (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
}

// stayLive refreshes from when ready settles. A page that has lost the server says so, and vouches for nothing.
async function stayLive(button, refresh, ready) {
  const say = (text, tone) => Object.assign(button, { textContent: text, className: `button live ${tone}`, hidden: false });
  let heard = new Date();
  const sayLost = () => update(() => {
    say("Offline", "bad");
    byId("heard").textContent = heard.toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit",
      second: "2-digit", timeZoneName: "short", timeZone: byId("zone").dataset.shown });
    byId("lost").hidden = false;
  });
  const sayState = () => (paused() ? say("Paused", "neutral") : byId("lost").hidden ? say("Live", "good") : say("Offline", "bad"));
  button.addEventListener("click", () => {
    history.replaceState({ paused: !paused() }, "");
    sayState();
  });
  sayState();
  for (await ready; ; ) {
    await sleep(wait);
    await whenVisible();
    if (paused()) continue;
    const late = AbortSignal.timeout(overdue);
    late.onabort = sayLost;
    try {
      const more = await refresh();
      heard = new Date();
      update(() => (byId("lost").hidden = true));
      if (!more) return update(() => button.remove());
      sayState();
    } catch {
      sayLost();
      wait = offlineWait;
    } finally {
      late.onabort = null;
    }
  }
}
