// A slice as a heat map: a canvas with one pixel for each cell, between the ticks of its two axes.

import { decodeShade } from "./array_slices.js";

/** @import { ArraySlice } from "./array_slices.js" */

// Lengths are in units of the ticks' font size.
const MAX_CELL_SIZE = 1.6;
const MIN_HEAT_MAP_SIDE = 1.2;
const MAX_HEAT_MAP_SIZE = [8, 13]; // the height and the width
const MAX_COMPACT_HEAT_MAP_SIZE = [5.5, 9]; // in a step below a level, which leaves the panel less height
const TICK_PITCH = 1.1;
const CHARACTER_WIDTH = 0.6;
const MAX_LABELED_CELL_COUNT = 16; // along an axis that grows to show every label
const TICK_INTERVALS = [1, 2, 4, 5, 8, 10, 16, 20, 32, 50];
const SHADE_COLORS = /** @type {Record<string, string>} */ ({
  positive: "--positive-shade",
  negative: "--negative-shade",
  masked: "--mask-shade",
  "not-finite": "--alert",
});

/** @param {string} tagName @param {string} className */
export const createElement = (tagName, className, textContent = "") =>
  Object.assign(document.createElement(tagName), { className, textContent });

/**
 * Append the heat map of `slice` to `container`, which must be in the document. A vector is drawn as a row.
 * @param {HTMLElement} container @param {ArraySlice} slice @param {string[]} outlinedIndices
 */
export function renderHeatMap(container, slice, outlinedIndices) {
  const axes = slice.isVector ? [1, 0] : [0, 1]; // of the slice, for the vertical and the horizontal direction
  const counts = axes.map((axis) => slice.shape[axis]);
  const maxSize = container.closest(".has-levels #step") ? MAX_COMPACT_HEAT_MAP_SIZE : MAX_HEAT_MAP_SIZE;
  const cellSize = Math.min(MAX_CELL_SIZE, ...counts.map((count, direction) => maxSize[direction] / count));
  const sizes = counts.map((count, direction) => {
    const showsAllLabels = slice.getLabels(axes[direction]) && count <= MAX_LABELED_CELL_COUNT;
    return Math.max(count * cellSize, showsAllLabels ? count * TICK_PITCH : MIN_HEAT_MAP_SIDE);
  });
  const [rowTicks, columnTicks] = axes.map((axis, direction) =>
    createTicks(slice.getLabels(axis), counts[direction], sizes[direction], direction === 1),
  );
  const plot = createElement("div", "plot");
  plot.style.cssText = `height: ${sizes[0]}em; width: ${sizes[1]}em`;
  const grid = container.appendChild(createElement("div", "heat-map-grid"));
  grid.ariaHidden = "true"; // the caption describes it, and the node's details have its numbers
  grid.append(...(slice.isVector ? [] : [rowTicks]), columnTicks, plot);
  drawCells(plot.appendChild(document.createElement("canvas")), slice, axes);

  for (const index of outlinedIndices) {
    const [column, row = 0] = index.split(", ").map(Number).toReversed();
    if (index !== (slice.isVector ? slice.formatIndex(column, 0) : slice.formatIndex(row, column))) continue;
    const [height, width] = counts.map((count) => 100 / count);
    const outline = plot.appendChild(createElement("i", "outlined"));
    outline.style.cssText = `top: ${row * height}%; left: ${column * width}%; height: ${height}%; width: ${width}%`;
  }
  addReadout(plot, slice, axes);
}

/** @param {HTMLCanvasElement} canvas @param {ArraySlice} slice @param {number[]} axes */
function drawCells(canvas, slice, axes) {
  [canvas.height, canvas.width] = axes.map((axis) => slice.heatMapShape[axis]);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas);
  for (const [index, letter] of [...slice.array.heatMaps[slice.position]].entries()) {
    const { kind, strength } = decodeShade(letter);
    context.fillStyle = style.getPropertyValue(SHADE_COLORS[kind]);
    context.globalAlpha = strength;
    context.fillRect(index % canvas.width, Math.floor(index / canvas.width), 1, 1);
  }
}

/**
 * Return the labels or indices of an axis, at the smallest interval at which they do not overlap.
 * @param {string[] | undefined} labels @param {number} count @param {number} size @param {boolean} isHorizontal
 */
function createTicks(labels, count, size, isHorizontal) {
  const cellSize = size / count;
  const textWidth = CHARACTER_WIDTH * Math.max(...(labels ?? [`${count - 1}`]).map((text) => text.length)) + 0.3;
  const isRotated = isHorizontal && labels !== undefined && textWidth > cellSize;
  const minInterval = (isHorizontal && !isRotated ? textWidth : TICK_PITCH) / cellSize - 1e-9;
  const interval = TICK_INTERVALS.find((value) => value >= minInterval) ?? 100 * Math.ceil(minInterval / 100);
  const ticks = createElement("div", isHorizontal ? "column-ticks" : "row-ticks");
  ticks.classList.toggle("rotated", isRotated);
  for (let index = 0; index < count; index += interval) {
    const tick = ticks.appendChild(createElement("span", "", labels?.[index] ?? `${index}`));
    tick.style[isHorizontal ? "left" : "top"] = `${((index + 0.5) / count) * 100}%`;
  }
  return ticks;
}

/** Show the element under the pointer. @param {HTMLElement} plot @param {ArraySlice} slice @param {number[]} axes */
function addReadout(plot, slice, axes) {
  const readout = plot.appendChild(createElement("output", "readout"));
  /** @param {PointerEvent} event */
  const updateReadout = ({ clientX, clientY }) => {
    const { top, left, height, width } = plot.getBoundingClientRect();
    const fractions = [(clientY - top) / height, (clientX - left) / width];
    const [row, column] = axes.map((direction, axis) => {
      const cellCount = slice.heatMapShape[axis];
      const cell = Math.min(Math.max(Math.floor(fractions[direction] * cellCount), 0), cellCount - 1);
      return cell * slice.array.strides[axis];
    });
    readout.textContent = slice.describeElement(row, column);
    readout.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - readout.offsetWidth - 4), 0)}px`;
    readout.style.top = `${clientY - 2 * readout.offsetHeight}px`;
  };
  plot.addEventListener("pointermove", updateReadout);
  plot.addEventListener("pointerdown", updateReadout);
}
