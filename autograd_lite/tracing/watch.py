"""Recording the line of code that creates each node, and the variable that it is assigned to."""

import linecache
import sys
import threading
from dataclasses import dataclass, field
from types import FrameType
from typing import Self

from autograd_lite.graph import Array, Node, mode
from autograd_lite.graph.hooks import node_hooks
from autograd_lite.tracing import frame_inspection
from autograd_lite.tracing.scopes import Scope


@dataclass(slots=True)
class SourceLocation:
    """Where a node was created. A leaf has only a variable, and its `line` is 0."""

    file: str = ""
    line: int = 0
    code: str = ""
    function: str = ""
    variable: str | None = None
    data_variables: dict[int, tuple[str, int]] = field(default_factory=dict)  # input index: (name, identity)
    scope: Scope | None = None  # the line, within the calls that began inside the `watch` block


class watch:
    """Within this block, record each op's source line and the variable that its result is assigned to.

    Without it, only variables that are still in scope can name a tensor. With it, those inside functions do too.
    For an op inside a package that sets `__autograd_lite_library__ = True`, the line is that of the package's caller.

    >>> def neuron(w, x):
    ...     z = w * x
    ...     return z.tanh()
    >>> with al.watch():
    ...     a = neuron(al.variable(2.0), al.variable(0.5))
    >>> [str(step.vertex.title) for step in al.trace(a).forward]
    ['z = w·x', 'a = tanh(z)']
    """

    def __enter__(self) -> Self:
        self._thread_id = threading.get_ident()
        self._frames: list[FrameType] = []  # the call stack at the previous op
        self._outer_frames = set(frame_inspection.list_user_frames()[1:])
        self._line_scopes: dict[FrameType, Scope] = {}  # the line that each of `_frames` was running
        node_hooks.append(self._annotate_node)
        return self

    def __exit__(self, *exception: object) -> None:
        node_hooks.remove(self._annotate_node)
        for frame in reversed(self._frames):
            _record_variable_names(frame)
        self._frames, self._outer_frames, self._line_scopes = [], set(), {}

    def _annotate_node(self, node: Node) -> None:
        if mode.is_symbolic or threading.get_ident() != self._thread_id:
            return
        if not (frames := frame_inspection.list_user_frames()):
            return
        # An op's result is assigned only after this hook returns, so each op records the names of earlier ones.
        # A function that has returned since then still has its variables, because `_frames` holds its frame.
        returned_count = next((i for i, frame in enumerate(self._frames) if frame in frames), len(self._frames))
        entered_count = frames.index(self._frames[returned_count]) if self._frames[returned_count:] else len(frames) - 1
        for frame in (frames[entered_count], *self._frames[:returned_count][::-1], *frames[:entered_count][::-1]):
            _record_variable_names(frame)  # callers first
        self._frames = frames

        frame = next((frame for frame in frames if not _is_library_frame(frame)), frames[0])
        file, line = frame.f_code.co_filename, frame.f_lineno
        code = linecache.getline(file, line, frame.f_globals).strip()
        location = SourceLocation(file, line, code, frame.f_code.co_name, scope=self._update_scopes(frames))
        node.metadata = node.metadata._replace(source_location=location)
        for input_index, value in enumerate(node.input_values):
            is_data = node.inputs[input_index] is None and hasattr(value, "dtype")
            if is_data and (variable := _find_array_variable(value, frames[0])):
                location.data_variables[input_index] = variable

    def _update_scopes(self, frames: list[FrameType]) -> Scope | None:
        """Return the scope of the running line. A call or a line that ran the previous op too keeps its scope."""
        previous_scopes, self._line_scopes = self._line_scopes, {}
        scope = None
        for frame in reversed(frames):
            if frame in self._outer_frames or frame.f_code.co_name == "<genexpr>":
                continue
            line_scope = previous_scopes.get(frame)
            if line_scope is None or line_scope.line_number != frame.f_lineno:
                call_scope = line_scope.parent if line_scope else scope and Scope(_get_function_name(frame), scope)
                code = linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals).strip()
                line_scope = Scope(code, call_scope, frame.f_lineno)
            scope = self._line_scopes[frame] = line_scope
        return scope


def _get_function_name(frame: FrameType) -> str:
    return frame.f_code.co_qualname.rpartition("<locals>.")[2].removesuffix(".__call__")


def _is_library_frame(frame: FrameType) -> bool:
    package_name = str(frame.f_globals.get("__name__")).partition(".")[0]
    return "__autograd_lite_library__" in getattr(sys.modules.get(package_name), "__dict__", ())


def _record_variable_names(frame: FrameType) -> None:
    for name, value in frame_inspection.list_user_variables(frame.f_locals):
        if frame_inspection.is_tensor(value) and (node := value._node) is not None:
            if node.metadata.source_location is None:
                node.metadata = node.metadata._replace(source_location=SourceLocation(variable=name))
            elif node.metadata.source_location.variable is None:
                node.metadata.source_location.variable = name


def _find_array_variable(array: Array, frame: FrameType) -> tuple[str, int] | None:
    for original in frame_inspection.iterate_unchanged_originals(array):
        for name, value in frame_inspection.list_user_variables(frame.f_locals):
            if (value._array if frame_inspection.is_tensor(value) else value) is original:
                # Each use of a NumPy array has its own copy, so the copies are identified by name and contents.
                return name, id(array) if original is array else hash((name, array.shape, array.tobytes()))
    return None
