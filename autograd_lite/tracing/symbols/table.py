"""The symbols that have been requested for the tensors of a graph, and which names a symbol may replace."""

import re
from collections import Counter

from autograd_lite.notation.formatting import format_scripts
from autograd_lite.tracing.naming import NameKey, Names, NameSource
from autograd_lite.tracing.symbols.repetitions import ONLY_USE, Repetition, Repetitions
from autograd_lite.tracing.symbols.structure import Structure

LAST_ATTRIBUTE = re.compile(r"(?:\.|\[')([^\W\d]\w*)(?:'\])?$")


class SymbolTable:
    """A tensor keeps the first symbol that is requested for it."""

    def __init__(self, names: Names) -> None:
        self.names, self.nodes = names, names.nodes
        self.structure = Structure(self.nodes, lambda node: names.get_name(node).text)
        self.repetitions = Repetitions(self.structure, names.get_operand_key)
        self.symbols: dict[NameKey, str] = {}
        self._has_time_steps = any(repetition.time for repetition in self.repetitions.indices.values())
        self._name_counts = Counter(request.name for request in names.requests.values())

    def has_path(self, key: NameKey) -> bool:
        """Whether a module, a list or an object holds this tensor."""
        return key in self.names.requests and self.names.requests[key].source is NameSource.PATH

    def is_replaceable(self, key: NameKey) -> bool:
        """Whether the name of `key` is not the user's choice for that one tensor."""
        if (request := self.names.requests.get(key)) is None:
            return self.names.is_generated(key)
        is_reused = request.source is NameSource.WATCH and self._name_counts[request.name] > 1
        return is_reused or request.source in (NameSource.PATH, NameSource.OP_PARAMETER)

    def request(self, key: NameKey | None, symbol: str) -> None:
        if key is not None and self.is_replaceable(key):
            self.symbols.setdefault(key, symbol)

    def request_indexed(
        self, key: NameKey | None, letter: str, layer: int | str | None = None, prime: str = ""
    ) -> None:
        """Request `letter`, with `layer` and the example or time step of `key` as its indices."""
        repetition = self.repetitions.indices.get(key, ONLY_USE)
        if repetition == ONLY_USE and self._has_time_steps:  # a subscript would be read as a time step
            self.request(key, letter + format_scripts([], layer) + prime)
        else:
            self.request(key, letter + format_indices(layer, repetition) + prime)

    def shorten_attributes(self) -> None:
        """The user chose the last part of `cell.W_xh`, so that is its symbol unless another tensor has it too."""
        paths = {key: request.name for key, request in self.names.requests.items() if self.has_path(key)}
        attributes = {key: match[1] for key, path in paths.items() if (match := LAST_ATTRIBUTE.search(path))}
        counts = self._name_counts + Counter(attributes.values())
        for key, attribute in attributes.items():
            if counts[attribute] == 1 and not re.search("weight|bias", attribute):
                self.symbols[key] = attribute


def format_indices(layer: int | str | None, repetition: Repetition) -> str:
    """₂ for layer 2, ₂⁽³⁾ for its example 3, and ₃⁽²⁾ for its time step 3."""
    time, example = repetition
    return format_scripts([layer], example) if time is None else format_scripts([time, example], layer)
