"""A layer for graph networks, in which each node combines its own features with its neighbors'."""

from typing import Any

import numpy as np

from autograd_lite.graph import ShapeError, get_shape
from autograd_lite.nn.layers import Linear, apply_linear
from autograd_lite.nn.module import Module
from autograd_lite.ops.arithmetic import div
from autograd_lite.ops.comparison import zero_as_one
from autograd_lite.ops.sparse import is_sparse, sparse_mm
from autograd_lite.tensor import Tensor


class GraphConv(Module):
    """X W_rootᵀ + A X W_relᵀ + b: one weight for a node itself, and another for the sum of its neighbors.

    `adjacency[i, j]` is the weight of node j in the aggregate of node i. It and X may each be a tensor, an array or
    a SciPy sparse matrix. With aggr="mean", each row is divided by its sum; an isolated node aggregates 0.

    >>> path = al.tensor([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> al.nn.GraphConv(5, 2, aggr="mean")(al.randn(3, 5), path).shape
    (3, 2)
    """

    def __init__(
        self, in_features: int, out_features: int, aggr: str = "sum", bias: bool = True,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if aggr not in ("sum", "add", "mean"):
            raise ValueError(f"aggr must be 'sum' (or 'add') or 'mean', not {aggr!r}.")
        self.in_features, self.out_features, self.aggr = in_features, out_features, aggr
        self.lin_rel = Linear(in_features, out_features, bias, device, dtype)
        self.lin_root = Linear(in_features, out_features, False, device, dtype)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        self.lin_rel.reset_parameters()
        self.lin_root.reset_parameters()

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        if x.ndim < 2 or get_shape(adjacency)[-2:] != (x.shape[-2],) * 2:
            raise ShapeError(
                f"GraphConv needs features of shape (nodes, {self.in_features}) and an adjacency matrix of shape "
                f"(nodes, nodes), not {x.shape} and {get_shape(adjacency)}."
            )
        # (AX)W = A(XW), so aggregate on whichever side has fewer features.
        if self.in_features <= self.out_features and not is_sparse(x):
            return self.lin_root(x) + self.lin_rel(self._aggregate_neighbors(x, adjacency))  # type: ignore[no-any-return]
        root_term = apply_linear(x, self.lin_root.weight, self.lin_rel.bias)
        return root_term + self._aggregate_neighbors(apply_linear(x, self.lin_rel.weight), adjacency)

    def _aggregate_neighbors(self, x: Tensor, adjacency: Any) -> Tensor:
        dtype = np.result_type(x.dtype, 1.0)
        if not (isinstance(adjacency, Tensor) or is_sparse(adjacency)):
            adjacency = np.asarray(adjacency, dtype)
        total: Tensor = sparse_mm(adjacency, x) if is_sparse(adjacency) else adjacency @ x
        if self.aggr != "mean":
            return total
        degree = (adjacency @ np.ones((x.shape[-2], 1), dtype)).astype(dtype)
        return div(total, zero_as_one(degree, True))
