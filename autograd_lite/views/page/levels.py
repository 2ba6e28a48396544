"""The levels of a page. A level is a group's children: a step for each op and edge, and two for each subgroup."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from autograd_lite.tracing import Step, StepSequence
from autograd_lite.tracing.group_steps import GroupStep, make_backward_step, make_forward_step
from autograd_lite.tracing.hierarchy import Group, get_hierarchy

MAX_STEP_COUNT = 25_000  # of a trace whose page has every step
MAX_ABRIDGED_STEP_COUNT = 500  # past this, the page of a longer trace opens no more groups
MAX_ABRIDGED_RUN_LENGTH = 50  # of one op's backward steps, or of the updates, on such a page


@dataclass(eq=False)
class Level:
    group: Group
    steps: list[Step]  # in the order of the trace


def get_first_index(step: Step) -> int:
    """Return the first of the trace's steps that `step` stands for. `step.index` is the last."""
    return step.indices[0] if isinstance(step, GroupStep) else step.index


def make_flat_level(steps: StepSequence) -> Level:
    """Return one level that has every step of the trace, and no group's step."""
    return Level(get_hierarchy(steps.recording), list(steps))


def list_levels(steps: StepSequence) -> list[Level]:
    """Return the levels breadth first: all of them or, for a very long trace, the outermost."""
    is_abridged = len(steps) > MAX_STEP_COUNT
    max_run_length = MAX_ABRIDGED_RUN_LENGTH if is_abridged else None
    levels, queue, step_count = [], deque([get_hierarchy(steps.recording)]), 0
    while queue and not (is_abridged and step_count >= MAX_ABRIDGED_STEP_COUNT):
        group = queue.popleft()
        level_steps = [step for child in group.children for step in _list_steps(steps, child, max_run_length)]
        if group.parent is None:
            level_steps += [steps.seed, *steps.updates[:max_run_length]]
        levels.append(Level(group, sorted(level_steps, key=get_first_index)))
        queue += [child for child in group.children if not child.is_op]
        step_count += len(level_steps)
    return levels


def _list_steps(steps: StepSequence, child: Group, max_run_length: int | None) -> Sequence[Step]:
    """Return the steps that stand for `child` in its parent's level."""
    if child.is_op:
        indices = [*steps.get_forward_range(child), *steps.get_backward_range(child)[:max_run_length]]
        return [steps[index] for index in indices]
    return list(filter(None, [make_forward_step(steps, child), make_backward_step(steps, child)]))
