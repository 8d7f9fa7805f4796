// Looks after forms: one submission a double click, ticks and drafts.

const largestForm = 500 << 10; // just under what the listener takes

// The second click of a double click may land on the next page, where Resume has taken the place of Pause.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button:not([type=button]), a.button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("action") === "/logout") sessionStorage.clear(); // of drafts
  if (String(new URLSearchParams(new FormData(form))).length <= largestForm) return;
  event.preventDefault();
  const longest = [...form.elements].reduce((a, b) => (b.value?.length > (a.value?.length ?? 0) ? b : a));
  longest.setCustomValidity("This is too long to send. Shorten it.");
  longest.reportValidity();
  longest.addEventListener("input", () => longest.setCustomValidity(""), { once: true });
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".list [type=checkbox]")) return;
  const boxes = [...document.querySelectorAll("tbody [type=checkbox]")];
  if (target.id === "all") boxes.forEach((box) => (box.checked = target.checked));
  const ticked = boxes.filter((box) => box.checked).length;
  byId("all").checked = ticked === boxes.length;
  byId("ticked").textContent = `${ticked} selected`;
  keepInSight(target); // the selection bar may just have appeared over it
});

function keepInSight(control) {
  if (control.matches("tbody :focus-visible")) control.closest("tr").scrollIntoView({ block: "nearest" });
}

document.addEventListener("focusin", ({ target }) => keepInSight(target));

// A draft is what was typed into a field with data-draft, which is its key. It lasts as long as the tab.
// A field of a rule also has data-saved, which is what it holds without one.
const ruleFields = () => [...document.querySelectorAll("[data-saved]")];

function tellOfDraft() {
  const note = byId("draft");
  if (note) note.hidden = ruleFields().every((field) => field.value === field.dataset.saved);
}

function restoreDrafts() {
  for (const field of document.querySelectorAll("[data-draft]")) field.value = sessionStorage.getItem(field.dataset.draft) ?? field.value;
  tellOfDraft();
}

function keepDraft(field) {
  const { draft, saved } = field.dataset;
  field.value === saved ? sessionStorage.removeItem(draft) : sessionStorage.setItem(draft, field.value);
  tellOfDraft();
}

document.addEventListener("input", ({ target }) => target.dataset.draft && keepDraft(target));

byId("drop-draft")?.addEventListener("click", () => {
  for (const field of ruleFields()) keepDraft(Object.assign(field, { value: field.dataset.saved }));
  ruleFields()[0].focus();
});
