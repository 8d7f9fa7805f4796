// Keeps a page fresh.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
const offlineWait = 5000;
let wait = 1500; // until the server, which knows what an answer costs, says otherwise

// The pause belongs to the history entry, so that it is there after Back or a reload.
const paused = () => history.state?.paused === true;
const copying = () => !getSelection().isCollapsed;

async function load(url) {
  const response = await fetch(url, { headers: { "Holdfast-Poll": "1", "Holdfast-Zone": zone } });
  if (response.status === 401) location.reload();
  if (response.status === 401 || response.status >= 500) throw new Error(response.statusText);
  wait = Number(response.headers.get("Holdfast-Poll"));
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

const loadPage = () => load(location.pathname + location.search);

// showPage takes the banner away once the buttons change, since it told what one of them had done.
function showPage(fresh) {
  const buttons = () => [...byId("page").querySelectorAll("form")].map(identity).join(), before = buttons();
  update(() => {
    for (const id of ["zone", "nav", "page"]) morph(byId(id), byId(id, fresh));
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

async function stayLive(button, refresh) {
  const say = (text, tone) => Object.assign(button, { textContent: text, className: `button live ${tone}`, hidden: false });
  const sayState = () => (paused() ? say("Paused", "neutral") : say("Live", "good"));
  button.addEventListener("click", () => {
    history.replaceState({ paused: !paused() }, "");
    sayState();
  });
  for (sayState(); ; ) {
    await sleep(wait);
    await whenVisible();
    if (paused()) continue;
    try {
      if (!(await refresh())) return update(() => button.remove());
      sayState();
    } catch {
      say("Offline", "bad");
      wait = offlineWait;
    }
  }
}
