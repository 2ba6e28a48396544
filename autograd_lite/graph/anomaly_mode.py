"""PyTorch's anomaly mode: a rule that returns a NaN raises an error, which names the line of its forward op."""

import contextlib
import inspect
import linecache
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from autograd_lite.graph.anomaly import NonFiniteSource, find_nonfinite_value, is_finite
from autograd_lite.graph.backward import RuleRunner
from autograd_lite.graph.errors import PACKAGE_DIRECTORY, GraphError
from autograd_lite.graph.hooks import node_hooks
from autograd_lite.graph.node import Node
from autograd_lite.graph.tensor_base import get_array

_forward_lines: WeakKeyDictionary[Node, tuple[str, int]] = WeakKeyDictionary()  # a file name and a line number


def _store_forward_line(node: Node) -> None:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
        frame = frame.f_back
    if frame is not None:
        _forward_lines[node] = frame.f_code.co_filename, frame.f_lineno


def is_anomaly_enabled() -> bool:
    """Whether anomaly mode is on."""
    return _store_forward_line in node_hooks


def _set_anomaly_mode(is_enabled: bool) -> None:
    if is_enabled and not is_anomaly_enabled():
        node_hooks.append(_store_forward_line)
    elif not is_enabled and is_anomaly_enabled():
        node_hooks.remove(_store_forward_line)


class set_detect_anomaly:
    """Turn anomaly mode on or off in every thread: from now on or, in a `with` statement, until the block ends."""

    def __init__(self, mode: bool) -> None:
        self.previous_state = is_anomaly_enabled()
        _set_anomaly_mode(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _set_anomaly_mode(self.previous_state)


@contextlib.contextmanager
def detect_anomaly() -> Iterator[None]:
    """A block or a decorated function in which a NaN gradient raises. Run both the forward and backward pass in it."""
    with set_detect_anomaly(True):
        yield


def add_nan_check(run_rule: RuleRunner[Any]) -> RuleRunner[Any]:
    """`run_rule`, but raising if its result contains a NaN."""

    def run_checked_rule(node: Node, input_index: int, upstream: Any) -> Any:
        gradient = run_rule(node, input_index, upstream)
        if gradient is not None and np.isnan(get_array(gradient)).any():
            raise GraphError(_describe_anomaly(NonFiniteSource(node, "gradient", input_index, get_array(gradient))))
        return gradient

    return run_checked_rule


def _describe_anomaly(failure: NonFiniteSource) -> str:
    node = failure.node
    assert node.op is not None
    source = failure if all(map(is_finite, node.input_values)) else find_nonfinite_value(node)
    message = f"The backward rule of {node.op.name} returned nan values. {source}"
    if source.node not in _forward_lines:
        return f"{message}\nTo see the line that called it, run the forward pass in anomaly mode too."
    file_name, line_number = _forward_lines[source.node]
    code = linecache.getline(file_name, line_number).strip()
    return f'{message}\nThe forward pass called it here:\n  File "{file_name}", line {line_number}\n    {code}'
