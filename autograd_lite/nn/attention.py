"""Multi-head attention: several attentions side by side, each on its own projection of the inputs."""

import math
from typing import Any

from autograd_lite.graph import Shape, ShapeError
from autograd_lite.nn import init
from autograd_lite.nn.layers import Linear, make_parameter
from autograd_lite.nn.module import Module
from autograd_lite.nn.scaled_dot_product import compute_attention_weights, convert_mask, make_causal_mask
from autograd_lite.ops.dropout import apply_dropout, check_probability
from autograd_lite.ops.linalg import linear
from autograd_lite.ops.shapes import cat, permute_op, reshape_op
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import zeros


class MultiheadAttention(Module):
    """Attention in `num_heads` heads, each with its own projections Q, K and V of the three inputs.

    Each input has shape (tokens, batch, width), or (batch, tokens, width) with `batch_first`, or (tokens, width).
    Unlike that of `scaled_dot_product_attention`, a boolean mask here is true where attention is *not* allowed.

    >>> x = al.randn(2, 5, 8)
    >>> output, weights = al.nn.MultiheadAttention(8, num_heads=2, batch_first=True)(x, x, x)
    >>> output.shape, weights.shape
    ((2, 5, 8), (2, 5, 5))
    """

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True, add_bias_kv: bool = False,
        add_zero_attn: bool = False, kdim: int | None = None, vdim: int | None = None, batch_first: bool = False,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"embed_dim={embed_dim} must be a positive multiple of num_heads={num_heads}.")
        check_probability(dropout)
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = embed_dim if kdim is None else kdim, embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        is_stacked = self.kdim == self.vdim == embed_dim  # whether one matrix can hold the three projections
        shapes: dict[str, Shape | None] = {
            "in_proj_weight": (3 * embed_dim, embed_dim) if is_stacked else None,
            "q_proj_weight": None if is_stacked else (embed_dim, embed_dim),
            "k_proj_weight": None if is_stacked else (embed_dim, self.kdim),
            "v_proj_weight": None if is_stacked else (embed_dim, self.vdim),
            "in_proj_bias": (3 * embed_dim,) if bias else None,
            "bias_k": (1, 1, embed_dim) if add_bias_kv else None,
            "bias_v": (1, 1, embed_dim) if add_bias_kv else None,
        }
        for name, shape in shapes.items():
            setattr(self, name, None if shape is None else make_parameter(*shape, device=device, dtype=dtype))
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for initialize, parameters in [
            (init.xavier_uniform_, [self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]),
            (init.zeros_, [self.in_proj_bias, self.out_proj.bias]),
            (init.xavier_normal_, [self.bias_k, self.bias_v]),
        ]:
            for parameter in parameters:
                if parameter is not None:
                    initialize(parameter)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Tensor | None = None,
        need_weights: bool = True, attn_mask: Tensor | None = None, average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:  # fmt: skip
        """The output and, if `need_weights`, the attention weights: by default, their mean over the heads.

        `key_padding_mask` has shape (batch, keys), and `attn_mask` (queries, keys) or (batch · heads, queries, keys).
        As in PyTorch, `is_causal` states that `attn_mask` is the causal mask, and a query with every key masked has
        weights of NaN if `need_weights`, and of zero otherwise.
        """
        if is_causal and attn_mask is None:
            raise ValueError(
                "is_causal=True only states that the mask is causal, and no mask was passed. Also pass "
                "nn.Transformer.generate_square_subsequent_mask(length) as the mask."
            )
        self._check_inputs(query, key, value)
        # The order of the axes that takes (…, heads, head_dim) to (batch, heads, tokens, head_dim)
        order = (1, 0, 2) if query.ndim == 2 else (0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3)
        q, k, v = (self._project_to_heads(x, index, order) for index, x in enumerate((query, key, value)))
        mask = self._merge_masks(attn_mask, key_padding_mask, (*q.shape[:-1], k.shape[-2]), q.dtype)
        if is_causal and key_padding_mask is None and not need_weights:
            k, v, _ = self._append_keys(k, v, None)
            mask = make_causal_mask(q.shape[-2], k.shape[-2], q.dtype)
        else:
            k, v, mask = self._append_keys(k, v, mask)

        weights = compute_attention_weights(q, k, mask, 1 / math.sqrt(self.head_dim), allow_empty_rows=not need_weights)
        weights = apply_dropout(weights, weights.shape, self.dropout, self.training)
        heads = permute_op(weights @ v, tuple(map(order.index, range(len(order)))))
        output = linear(reshape_op(heads, query.shape), self.out_proj.weight, self.out_proj.bias)
        if not need_weights:
            return output, None
        return output, weights.mean(-3) if average_attn_weights else weights

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        shapes, widths = (query.shape, key.shape, value.shape), (self.embed_dim, self.kdim, self.vdim)
        batch_axis = 0 if self.batch_first else 1
        if (
            {query.ndim, key.ndim} not in ({2}, {3})
            or key.shape[:-1] != value.shape[:-1]
            or tuple(shape[-1] for shape in shapes) != widths
            or (query.ndim == 3 and query.shape[batch_axis] != key.shape[batch_axis])
        ):
            axes = "batch, tokens" if self.batch_first else "tokens, batch"
            raise ShapeError(
                f"query, key and value have shapes {shapes}. Pass each as ({axes}, width) or (tokens, width), with "
                f"the widths {widths}, one batch size, and as many values as keys."
            )

    def _project_to_heads(self, x: Tensor, index: int, order: Shape) -> Tensor:
        """Q, K or V, for an `index` of 0, 1 or 2."""
        rows = slice(index * self.embed_dim, (index + 1) * self.embed_dim)
        if self.in_proj_weight is None:
            weight = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)[index]
        else:
            weight = self.in_proj_weight[rows]
        projected = linear(x, weight, None if self.in_proj_bias is None else self.in_proj_bias[rows])
        heads: Tensor = reshape_op(projected, (*x.shape[:-1], self.num_heads, self.head_dim))
        return permute_op(heads, order).named("QKV"[index])

    def _merge_masks(
        self, attn_mask: Tensor | None, key_padding_mask: Tensor | None, scores_shape: Shape, dtype: Any
    ) -> Tensor | None:
        """One mask to add to the scores, which have shape (batch, heads, queries, keys)."""
        *batch_shape, _, query_count, key_count = scores_shape
        mask = None
        if attn_mask is not None:
            mask = convert_mask("attn_mask", attn_mask, dtype, blocking_value=True)
            shapes = (query_count, key_count), (math.prod(scores_shape[:-2]), query_count, key_count)
            if mask.shape not in shapes:
                raise ShapeError(f"attn_mask has shape {mask.shape}. Pass one of shape {shapes[0]} or {shapes[1]}.")
            mask = mask if mask.ndim == 2 else mask.reshape(scores_shape)
        if key_padding_mask is not None:
            padding = convert_mask("key_padding_mask", key_padding_mask, dtype, blocking_value=True)
            if padding.shape != (shape := (*batch_shape, key_count)):
                raise ShapeError(f"key_padding_mask has shape {padding.shape}. Pass one of shape {shape}.")
            padding = padding.reshape(*batch_shape, 1, 1, key_count)
            mask = padding if mask is None else mask + padding
        return mask

    def _append_keys(self, k: Tensor, v: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """Append the trained key and value of `add_bias_kv`, and the zeros of `add_zero_attn`. Neither is masked."""
        pairs = [] if self.bias_k is None else [(self.bias_k, self.bias_v)]
        if self.add_zero_attn:
            pairs.append((zeros(self.embed_dim, dtype=k.dtype),) * 2)
        for pair in pairs:
            extra_k, extra_v = (x.reshape(self.num_heads, 1, -1).expand(*k.shape[:-2], 1, -1) for x in pair)
            k, v = cat([k, extra_k], -2), cat([v, extra_v], -2)
            mask = None if mask is None else cat([mask, zeros(*mask.shape[:-1], 1, dtype=mask.dtype)], -1)
        return k, v, mask
