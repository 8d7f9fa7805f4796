// Changes a page while someone is using it.

const byId = (id, root = document) => root.getElementById(id);

// identity holds all that says what an element acts on. A node is only ever updated from one of the same identity.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const names = ["id", "data-key", "data-copy", "action", "formaction", "href", "name"];
  if (node.matches("button, [type=checkbox]")) names.push("value");
  return JSON.stringify([node.nodeName, ...names.map((name) => node.getAttribute(name))]);
}

// morph makes node read like fresh, and keeps scrolling, ticks, typing and what was unfolded.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return node;
  if (node.nodeType !== Node.ELEMENT_NODE) return Object.assign(node, { nodeValue: fresh.nodeValue });
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    const value = fresh.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  const spare = Map.groupBy(node.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const known = spare.get(identity(child))?.shift();
    return known ? morph(known, child) : child;
  });
  [...spare.values()].flat().forEach((child) => child.remove());
  children.forEach((child, i) => node.childNodes[i] === child || node.insertBefore(child, node.childNodes[i] ?? null));
  return node;
}

const tremor = 12; // pixels that a hand moves without meaning to
let pointer = null, pointerAtUpdate = null;

const pointedAt = (selector) => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector);

// update makes a change without redirecting a key press or a click. Focus stays with its control, or goes with it.
// A control that turns up under the pointer takes no click until the pointer has moved.
function update(change) {
  const controls = "a, button, input, summary", focused = document.activeElement, aimedAt = pointedAt(controls);
  change();
  if (document.activeElement !== focused) focused.focus({ preventScroll: true }); // moving a node drops its focus
  const found = pointedAt(controls);
  if (found && found !== aimedAt) {
    found.classList.add("unaimed");
    pointerAtUpdate = pointer;
  }
}

function trackPointer({ pointerType, x, y }) {
  pointer = pointerType === "touch" ? null : { x, y };
  if (!pointerAtUpdate || (pointer && Math.hypot(x - pointerAtUpdate.x, y - pointerAtUpdate.y) < tremor)) return;
  pointerAtUpdate = null;
  document.querySelectorAll(".unaimed").forEach((control) => control.classList.remove("unaimed"));
}

document.addEventListener("pointerover", trackPointer);
document.addEventListener("pointermove", trackPointer);
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
