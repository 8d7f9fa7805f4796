// Copy buttons and keyboard shortcuts.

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
