"""A tree's decisions as tables: the gains at one node, and one row's decision path."""

from dataclasses import dataclass

import numpy as np

from autograd_lite_models.trees.tree import LEAF, NO_FEATURE, Tree
from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.explanation import Explanation, PreciseFloat, format_value
from autograd_lite_models.utils.validation import check_number


@dataclass
class LabeledTree:
    """A tree with the names that describe it."""

    tree: Tree
    feature_names: list[str]
    class_names: list[str] | None  # None for regression
    impurity_name: str

    def format_prediction(self, node: int) -> str:
        value = self.tree.value[node]
        if self.class_names is not None:
            return self.class_names[int(value.argmax())]
        return format_value(value[0] if len(value) == 1 else value)

    def format_size(self, node: int) -> str:
        """The row count, and the total weight if it differs, as in a bootstrap sample: impurities are weighted."""
        count, weight = self.tree.n_node_samples[node], self.tree.weighted_n_node_samples[node]
        size = f"{count:,} row{'s' * int(count != 1)}"
        return size if weight == count else f"{size} of total weight {format_value(weight)}"

    def list_candidates(self, node: int) -> list[tuple[str, float | None, float | None]]:
        """The name, threshold and gain of each feature searched at `node`: the chosen one first, then by gain."""
        split_index = self.tree.children_left[node] // 2  # the k-th split has the children 2k + 1 and 2k + 2
        if not 0 <= split_index < len(self.tree.candidates.gain):
            return []
        feature, threshold, gain = (table[split_index] for table in self.tree.candidates)
        rounded_gain = (gain / self.tree.impurity[node]).round(10)  # so that rounding error does not order ties
        return [
            (self.feature_names[feature[k]], *((PreciseFloat(threshold[k]), gain[k]) if gain[k] >= 0 else (None, None)))
            for k in np.lexsort((feature, -rounded_gain, feature != self.tree.feature[node]))
            if feature[k] != NO_FEATURE
        ]


def explain_gains(labeled: LabeledTree, node: int) -> Explanation:
    tree = labeled.tree
    check_number("node", node, 0, tree.node_count - 1, integer=True)
    if tree.feature[node] == LEAF:
        raise ValueError(f"Node {node} is a leaf, so it has no split gains. Pass a node that has children.")
    if not (candidates := labeled.list_candidates(node)):
        raise ValueError(f"Node {node} is too deep: a tree in an ensemble records gains only for its top levels.")
    names, thresholds, gains = zip(*candidates, strict=True)
    remaining = [None if gain is None else _subtract_gain(tree.impurity[node], gain) for gain in gains]
    return Explanation(
        f"Node {node}: {labeled.format_size(node)}, {labeled.impurity_name} {format_value(tree.impurity[node])}",
        {"feature": names, "threshold": thresholds, f"{labeled.impurity_name} after": remaining, "gain": gains},
        f"Chosen: {names[0]} <= {format_value(thresholds[0])}",
    )


def _subtract_gain(impurity: float, gain: float) -> float:
    return impurity - gain if gain < impurity * (1 - 1e-9) else 0.0  # pure children print as 0, not 1e-16


def explain_decision_path(labeled: LabeledTree, x: Array) -> Explanation:
    tree = labeled.tree
    *nodes, leaf = tree.find_decision_path(x)
    contents = labeled.format_size(leaf)
    if labeled.class_names is not None:
        proportions = zip(labeled.class_names, tree.value[leaf], strict=True)
        contents += f" ({', '.join(f'{name}: {format_value(100 * p)}%' for name, p in proportions if p)})"
    tests = list(zip(tree.feature[nodes], tree.threshold[nodes], strict=True))
    return Explanation(
        "Route from the root",
        {
            "node": nodes,
            "question": [f"{labeled.feature_names[j]} <= {format_value(PreciseFloat(t, x[j]))}" for j, t in tests],
            "value": [PreciseFloat(x[j], t) for j, t in tests],
            "answer": ["yes" if x[j] <= t else "no" for j, t in tests],
            "rows": tree.n_node_samples[nodes],
            labeled.impurity_name: tree.impurity[nodes],
            "gain": tree.gain[nodes],
        },
        f"Leaf {leaf} holds {contents}. Prediction: {labeled.format_prediction(leaf)}",
    )
