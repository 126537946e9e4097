// Building the page. Text enters it only through `el`, which never parses markup.

export const find = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function el(tag, { focusKey, ...properties }, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (focusKey) node.dataset.focusKey = focusKey;
  node.append(...present(children));
  return node;
}

/** Replaces what a node holds. The keyboard's focus stays with the element of the same `focusKey`. */
export function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.focusKey;
  node.replaceChildren(...present(children));
  if (key) node.querySelector(`[data-focus-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const shownItems = new WeakMap();

/** Shows a list that may have grown, and leaves alone the items that are as they were. */
export function patch(node, items, show) {
  const before = shownItems.get(node) ?? [];
  const now = items.map((item) => JSON.stringify(item));
  items.forEach((item, index) => {
    if (index >= before.length) node.append(show(item));
    else if (now[index] !== before[index]) node.children[index].replaceWith(show(item));
  });
  while (node.children.length > items.length) node.lastChild.remove();
  shownItems.set(node, now);
}

export const note = (text) => el("p", { className: "note" }, text);
export const muted = (text) => el("span", { className: "muted" }, text);
export const badge = (text, kind = text) => el("span", { className: `badge ${kind}` }, text);
export const folded = (title, content, open = false) =>
  el("details", { open }, el("summary", {}, title), content);

export const toggle = (focusKey, pressed, onclick, ...content) =>
  el("button", { type: "button", focusKey, ariaPressed: String(pressed), onclick }, content);

/** Like the tables' own, it never rounds to a perfect or a zero score. */
export function percent(share) {
  const shown = share > 1e-9 && share < 1 - 1e-9 ? Math.min(Math.max(share, 0.001), 0.999) : Math.abs(share);
  return `${(100 * shown).toFixed(1)}%`;
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
