// Redraws by changing only what differs, so that a selection, the focus and an open disclosure outlast a refresh.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Gives an element this content. Nodes that are already there stand in for the new ones, so these must have no listeners.
 * A data-key tells a node from its siblings when their order can change.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  patchChildren(parent, h("div", {}, ...children));
}

/** @param {Node} node */
const kindOf = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.getAttribute("class")}` : node.nodeName);

/** @param {Node} parent @param {Node} model */
function patchChildren(parent, model) {
  const spare = Map.groupBy(parent.childNodes, kindOf);
  const wanted = [...model.childNodes].map((node) => {
    const old = spare.get(kindOf(node))?.shift();
    if (old && !old.isEqualNode(node)) patch(old, node);
    return old ?? node;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  // Moving a node ends its focus and selection, so the others move around it.
  const pinned = wanted.find((node) => node.contains(document.activeElement)) ?? wanted.find((node) => node.contains(getSelection()?.anchorNode ?? null));
  for (const [i, node] of wanted.entries()) {
    for (let there; (there = parent.childNodes[i] ?? null) !== node;) {
      if (there && node === pinned) parent.appendChild(there);
      else parent.insertBefore(node, there);
    }
  }
}

/** @param {Node} old @param {Node} model */
function patch(old, model) {
  if (old instanceof Text && model instanceof Text) return patchText(old, model.data);
  if (!(old instanceof Element && model instanceof Element)) return;
  for (const name of new Set([...old.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style" && old instanceof HTMLElement) old.style.cssText = value; // the policy forbids the attribute
    else old.setAttribute(name, value);
  }
  patchChildren(old, model);
}

/** A selection that starts or ends in the text stays on the same words. @param {Text} node @param {string} text */
function patchText(node, text) {
  const [selection, before] = [getSelection(), node.data];
  const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = selection ?? {};
  node.data = text;
  if (!anchorNode || !focusNode || (anchorNode !== node && focusNode !== node)) return;
  const moved = (/** @type {Node} */ end, /** @type {number} */ offset) => (end === node ? samePlace(before, text, offset) : offset);
  selection?.setBaseAndExtent(anchorNode, moved(anchorNode, anchorOffset), focusNode, moved(focusNode, focusOffset));
}

/** @param {string} before @param {string} after @param {number} offset In before. */
function samePlace(before, after, offset) {
  const [head, tail] = [before.slice(0, offset), before.slice(offset)];
  if (offset === 0) return 0;
  if (after.endsWith(tail)) return after.length - tail.length;
  const words = after.split(" ", head.split(" ").length);
  if (head.endsWith(" ")) words.splice(-1, 1, "");
  return after.startsWith(head) && !tail.startsWith(" ") ? offset : words.join(" ").length;
}
