"""A tree of groups over the ops of a recording. Each group is a contiguous range of ops, in order of creation.

`group.py` is the tree that views read. `splitter.py` finds the children of one group from these sources:
`declared.py` (modules, scopes, functions and lines), `loops.py` (examples and time steps), `layers.py` (neurons and
layers), `merging.py` (formulas) and `runs.py` (neutral ranges, which keep every level short).
"""

from autograd_lite.tracing.hierarchy.group import Group, get_hierarchy
from autograd_lite.tracing.hierarchy.spans import GroupKind

__all__ = ["Group", "GroupKind", "get_hierarchy"]
