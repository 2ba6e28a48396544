// One slice of an array that array_encoding.py has encoded: its numbers, its shades and the labels of its axes.

/**
 * @typedef {object} ArrayData
 * @property {number[]} shape
 * @property {number[][]} sliceIndices The slices that have a heat map. The first few also have a table.
 * @property {[number, number]} strides The rows and columns for each cell of a heat map.
 * @property {string[]} heatMaps
 * @property {[number, number]} tableShape
 * @property {string[]} tables
 * @property {string[] | null} tableShades Null if the heat maps have every element.
 * @property {Record<string, { rows: string[][], batch_axis: number | null }>} labels By axis.
 */

const SHADE_KINDS = /** @type {Record<string, string>} */ ({ "!": "not-finite", "#": "masked" });

/** Return the kind of a shade, and its strength from 0 to 1. @param {string} letter */
export function decodeShade(letter) {
  if (letter in SHADE_KINDS) return { kind: SHADE_KINDS[letter], strength: 1 };
  const level = (letter.charCodeAt(0) - "k".charCodeAt(0)) / 10;
  return { kind: level < 0 ? "negative" : "positive", strength: Math.abs(level) };
}

/** Whether a slice is stored and has a shaded cell. @param {ArrayData} array @param {number} position */
export const isNonzeroSlice = (array, position) => /[^k]/.test(array.heatMaps[position] ?? "");

/** A vector is a matrix of one column. */
export class ArraySlice {
  /** @param {ArrayData} array @param {number} position In `array.sliceIndices`. */
  constructor(array, position) {
    this.array = array;
    this.position = position;
    this.index = array.sliceIndices[position];
    this.isVector = array.shape.length === 1;
    this.shape = this.isVector ? [array.shape[0], 1] : array.shape.slice(-2);
    this.heatMapShape = this.shape.map((length, axis) => Math.ceil(length / array.strides[axis]));
    this.elements = array.tables.at(position)?.split(" ");
  }

  /** Return the labels of the rows (0) or the columns (1), if they have any. @param {number} axis */
  getLabels(axis) {
    const labels = this.array.labels[this.index.length + axis];
    return labels?.rows[labels.batch_axis === null ? 0 : this.index[labels.batch_axis]];
  }

  /** @param {number} row @param {number} column */
  formatIndex(row, column) {
    return (this.isVector ? [row] : [...this.index, row, column]).join(", ");
  }

  /** Return the text of an element, or undefined if it was cropped. @param {number} row @param {number} column */
  getElement(row, column) {
    const [rowCount, columnCount] = this.array.tableShape;
    return row < rowCount && column < columnCount ? this.elements?.[row * columnCount + column] : undefined;
  }

  /** Return the shade of an element of the table. @param {number} row @param {number} column */
  getShade(row, column) {
    const { tableShades, tableShape, heatMaps } = this.array;
    const columnCount = tableShades ? tableShape[1] : this.shape[1];
    return decodeShade((tableShades ?? heatMaps)[this.position][row * columnCount + column]);
  }

  /** Return "[1, 2] = 0.5", with the labels of its row and column. @param {number} row @param {number} column */
  describeElement(row, column) {
    const element = this.getElement(row, column);
    const labels = [this.getLabels(0)?.[row], this.getLabels(1)?.[column]].filter((label) => label !== undefined);
    const suffix = labels.length ? ` (${labels.join(", ")})` : "";
    return `[${this.formatIndex(row, column)}]${element ? ` = ${element}` : " is not stored"}${suffix}`;
  }
}
