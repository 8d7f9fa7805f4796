// Starts the rest. Every page works without any of it.

// A page that the browser kept in memory has stale rows, banner and fields.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

async function start() {
  document.documentElement.classList.add("script");
  restoreDrafts();
  const chosen = document.querySelector(".picks [aria-current]");
  chosen?.parentNode.scrollTo(0, chosen.offsetTop - chosen.offsetHeight);
  if (byId("zone") && byId("zone").dataset.browser !== zone) {
    await loadPage().then(showPage, () => {}); // if that fails, its times still name the zone that they are in
    tellOfDraft();
  }
  // This makes the answer to a POST safe to reload or come back to, and a filter's times the same for every reader.
  const address = document.querySelector("[data-address]")?.dataset.address;
  if (address) history.replaceState(history.state, "", address + location.hash);
  const tail = byId("live") && byId("rows") ? new Tail() : null;
  const searched = Promise.resolve(tail?.findPlace()).then(searchOn).catch(() => {}); // the link to search further remains
  if (!byId("live")) return;
  stayLive(byId("live"), tail ? () => tail.refresh() : byId("deliveries") ? refreshDeliveries : refreshPage, searched);
}

start();
