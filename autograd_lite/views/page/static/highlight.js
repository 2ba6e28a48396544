// Highlighting elements of the graph. Python gives each node and edge of the SVG a CSS class that identifies it.

import { queryAll } from "./dom.js";

/** Return the graph's elements that have any of the space-separated `classNames`, in that order. */
export function findGraphElements(classNames = "") {
  return (classNames.match(/\S+/g) ?? []).flatMap((name) => queryAll(`#graph .${name}`, SVGGraphicsElement));
}

/** Make `elements` the only ones with the class `name`. @param {string} name @param {Element[]} elements */
export function moveClass(name, elements) {
  for (const element of queryAll(`.${name}`, Element)) element.classList.remove(name);
  for (const element of elements) element.classList.add(name);
}

/** @param {HTMLElement[]} pathRows */
export function highlightPaths(pathRows) {
  const edges = pathRows.flatMap((row) => findGraphElements(row.dataset.path));
  moveClass("on-path", edges);
}

/**
 * Draw a rectangle behind each node. It is a sibling of the node, so that the node's bounding box does not change.
 * @param {"current" | "source" | "selected"} kind @param {SVGGraphicsElement[]} elements
 */
export function drawHighlight(kind, elements) {
  for (const previous of queryAll(`.highlight-${kind}`, Element)) previous.remove();
  for (const node of elements.filter((element) => element.matches(".diagram-node"))) {
    const { x, y, width, height } = node.getBBox();
    const rect = document.createElementNS(node.namespaceURI, "rect");
    const gap = height < 40 ? 2 : 5;
    const rx = node.matches(".data, .parameter") ? gap : 12 + gap;
    const geometry = { x: x - gap, y: y - gap, width: width + 2 * gap, height: height + 2 * gap, rx };
    for (const [name, value] of Object.entries(geometry)) rect.setAttribute(name, `${value}`);
    rect.classList.add("highlight", `highlight-${kind}`);
    node.before(rect);
  }
}

/** An edge passes through its label as a thin polygon, which CSS can scale but cannot give a stroke width. */
export function measureEdgeLines() {
  for (const polygon of queryAll(".edge-line polygon", SVGPolygonElement)) {
    const yCoordinates = [...polygon.points].map((point) => point.y);
    polygon.style.setProperty("--thickness", `${Math.max(...yCoordinates) - Math.min(...yCoordinates)}`);
  }
}
