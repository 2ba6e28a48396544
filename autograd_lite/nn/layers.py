"""The basic layers. As in PyTorch, a weight has one row for each output."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from autograd_lite.nn import init
from autograd_lite.nn.functional import dropout, dropout2d
from autograd_lite.nn.module import Module
from autograd_lite.nn.parameter import Parameter
from autograd_lite.ops.dropout import check_probability
from autograd_lite.ops.indexing import embedding
from autograd_lite.ops.linalg import linear
from autograd_lite.ops.rearrangements import unflatten
from autograd_lite.ops.shapes import flatten
from autograd_lite.ops.sparse import is_sparse, sparse_mm
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import zeros


def make_parameter(*shape: int, device: Any = None, dtype: Any = None) -> Parameter:
    """A parameter of zeros, for a layer to fill."""
    if not all(hasattr(size, "__index__") and operator.index(size) >= 0 for size in shape):
        raise ValueError(f"A layer's sizes must be non-negative integers, but they give the shape {shape}.")
    return Parameter(zeros(shape, device=device, dtype=dtype))


def apply_linear(x: Any, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear`, for an x that may also be a SciPy sparse matrix."""
    out: Tensor = sparse_mm(x, weight.T) if is_sparse(x) else linear(x, weight, bias)
    return out + bias if is_sparse(x) and bias is not None else out


class WeightedLayer(Module):
    """A layer of weighted sums. All its parameters start uniform within ±1/√fan_in, as PyTorch's do."""

    weight: Parameter

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        bound = 1 / math.sqrt(init.fans(self.weight)[0])
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)


class Linear(WeightedLayer):
    """xWᵀ + b, along the last axis. x may be a SciPy sparse matrix.

    >>> al.nn.Linear(3, 2)(al.ones(5, 3)).shape
    (5, 2)
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight = make_parameter(out_features, in_features, device=device, dtype=dtype)
        self.bias: Any = make_parameter(out_features, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def forward(self, input: Any) -> Tensor:
        return (linear if type(input) is Tensor else apply_linear)(input, self.weight, self.bias)


class Embedding(Module):
    """A table with one trained row for each word or category. The row `padding_idx` is zeros and stays so.

    >>> al.nn.Embedding(10, 3)(al.tensor([[1, 2, 2, 9]])).shape
    (1, 4, 3)
    """

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, *,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"padding_idx {padding_idx} is not one of the table's {num_embeddings} rows.")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.weight = make_parameter(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.reset_parameters()

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, padding_idx: int | None = None) -> Embedding:
        """A layer that looks up rows of `embeddings`, and that trains them only if `freeze` is false."""
        weight = Parameter(embeddings).requires_grad_(not freeze)
        row_count, column_count = weight.shape
        layer = cls(row_count, column_count, padding_idx)
        layer.weight = weight
        return layer

    def reset_parameters(self) -> None:
        """Draw new initial values, from the standard Gaussian."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        return embedding(input, self.weight, self.padding_idx)


class Dropout(Module):
    """In training, zero each element with probability p and scale the rest by 1/(1 − p). In evaluation, do nothing.

    >>> al.nn.Dropout(0.5).eval()(al.ones(3)).tolist()
    [1.0, 1.0, 1.0]
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        check_probability(p)
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    """Dropout of whole channels of a batch of images.

    >>> al.nn.Dropout2d(0.5)(al.ones(1, 1, 2, 2)).std().item()
    0.0
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)


class Flatten(Module):
    """Turn each example of a batch into one row.

    >>> al.nn.Flatten()(al.ones(5, 2, 3)).shape
    (5, 6)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_dim, self.end_dim)


class Unflatten(Module):
    """Split one axis into several.

    >>> al.nn.Unflatten(1, (1, 8, 8))(al.ones(5, 64)).shape
    (5, 1, 8, 8)
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, input: Tensor) -> Tensor:
        return unflatten(input, self.dim, self.unflattened_size)


class Identity(Module):
    """Returns its input: a placeholder for an omitted layer.

    >>> al.nn.Identity()(al.ones(2)).tolist()
    [1.0, 1.0]
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Tensor) -> Any:
        return input


class DataParallel(Module):
    """Calls `module`, as PyTorch's does when there is no GPU. The names of its weights start with "module.".

    >>> list(al.nn.DataParallel(al.nn.Linear(3, 2)).state_dict())
    ['module.weight', 'module.bias']
    """

    def __init__(self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        self.module = module

    def forward(self, *inputs: Any, **options: Any) -> Any:
        return self.module(*inputs, **options)
