// A position in the hierarchy of levels, which moves as a debugger does. Nothing here changes the page.

import { query, queryAll } from "./dom.js";
import { parseFragment } from "./fragments.js";

/** @typedef {1 | -1} Direction */

/** A group's step stands for a range of the trace's steps. @param {HTMLElement} step */
export const getFirstIndex = (step) => Number(step.dataset.firstIndex ?? step.dataset.index);

/** The steps of one group's children, in the order of the trace. */
export class Level {
  /** @param {string} id @param {string} label */
  constructor(id, label = "") {
    const fragment = parseFragment(`level-${id}`);
    this.id = id;
    this.label = label;
    this.steps = queryAll("template.step", HTMLTemplateElement, fragment);
    this.rows = query("#rows", HTMLTemplateElement, fragment);
    this.phases = query("#phases", HTMLTemplateElement, fragment);
  }

  /** Return the position of the last step that starts at or before the trace's step `index`. @param {number} index */
  findPosition(index) {
    return Math.max(
      this.steps.findLastIndex((step) => getFirstIndex(step) <= index),
      0,
    );
  }
}

/** An immutable stack of levels. `parent` is at the step of the group that `level` shows the inside of. */
export class Cursor {
  /** @param {Level} level @param {number} position @param {Cursor} [parent] */
  constructor(level, position, parent) {
    this.level = level;
    this.position = position;
    this.parent = parent;
  }

  get step() {
    return this.level.steps[this.position];
  }

  /** This cursor and its ancestors, from the top level down. @returns {Cursor[]} */
  get path() {
    return [...(this.parent?.path ?? []), this];
  }

  /** Return whether the current step stands for the trace's step `index`. @param {number} index */
  containsIndex(index) {
    return getFirstIndex(this.step) <= index && index <= Number(this.step.dataset.index);
  }

  /** Move within this level. Crossing from its forward steps to its backward ones moves the ancestors too. */
  moveTo(position = 0) {
    return this.findIndex(getFirstIndex(this.level.steps[position]), this.level.id);
  }

  /**
   * Return the step that stands for the trace's step `index`: the innermost, unless the search reaches `levelId`.
   * @param {number} index @param {string} [levelId]
   */
  findIndex(index, levelId) {
    const levels = this.path.map(({ level }) => level);
    let cursor = new Cursor(levels[0], levels[0].findPosition(index));
    while (cursor.level.id !== levelId && cursor.step.dataset.group) {
      const { group, label } = cursor.step.dataset;
      const level = levels.find(({ id }) => id === group) ?? new Level(group, label);
      cursor = new Cursor(level, level.findPosition(index), cursor);
    }
    return cursor;
  }

  /** Return the step that stands for `index` in the innermost open level that has one. @param {number} index */
  findInOpenLevel(index) {
    const cursors = this.path.map(({ level }) => this.findIndex(index, level.id));
    const innermost = this.path.findLastIndex(({ level }, depth) => cursors[depth].level === level);
    return cursors[innermost];
  }

  /**
   * Return the adjacent step. Past the end of a group, that is the step beside the group's own.
   * @param {Direction} direction @returns {Cursor | undefined}
   */
  stepOver(direction) {
    const cursor = new Cursor(this.level, this.position + direction, this.parent);
    const isInRange = cursor.step && (this.parent?.containsIndex(getFirstIndex(cursor.step)) ?? true);
    return isInRange ? cursor : this.parent?.stepOver(direction);
  }

  /** Open the current step's group at its first or last step, or else step over. @param {Direction} direction */
  stepInto(direction) {
    const { group, index } = this.step.dataset;
    if (!group) return this.stepOver(direction);
    return this.findIndex(direction > 0 ? getFirstIndex(this.step) : Number(index), group);
  }

  /** Return the step of the open group as a whole or, backwards, the step before it. @param {Direction} direction */
  stepOut(direction) {
    return direction > 0 ? this.parent : this.parent?.stepOver(direction);
  }

  /** Open one of this level's groups, in the current pass if it has a step there. @param {string} groupId */
  openGroup(groupId) {
    const groupSteps = this.level.steps.filter((step) => step.dataset.group === groupId);
    const step = ["start", "forward"].includes(this.step.dataset.kind ?? "") ? groupSteps[0] : groupSteps.at(-1);
    return step && this.findIndex(getFirstIndex(step), groupId);
  }

  /** `#step=N` is the trace's Nth step. A group's step also names its level. */
  get urlFragment() {
    const { index, firstIndex } = this.step.dataset;
    return `#step=${Number(index) + 1}${firstIndex ? `&level=${this.level.id}` : ""}`;
  }

  /** @param {string} urlFragment */
  findUrlFragment(urlFragment) {
    const parameters = new URLSearchParams(urlFragment.slice(1));
    return this.findIndex((Number(parameters.get("step")) || 0) - 1, parameters.get("level") ?? undefined);
  }
}
