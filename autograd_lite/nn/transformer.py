"""The transformer: layers of attention and of a small dense network, each inside a residual connection."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from autograd_lite.graph import get_default_dtype
from autograd_lite.nn import init
from autograd_lite.nn.attention import MultiheadAttention
from autograd_lite.nn.containers import ModuleList
from autograd_lite.nn.functional import gelu, relu
from autograd_lite.nn.layers import Dropout, Linear
from autograd_lite.nn.module import Module
from autograd_lite.nn.normalization import LayerNorm
from autograd_lite.nn.scaled_dot_product import make_causal_mask
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.devices import check_device

type Function = Callable[[Tensor], Tensor]

ACTIVATIONS: dict[str, Function] = {"relu": relu, "gelu": gelu}


class TransformerLayer(Module):
    """The attention modules in `_attention_names`, then a dense network. Each has its own norm and dropout."""

    _attention_names: tuple[str, ...]

    def __init__(
        self, d_model: int, nhead: int, dim_feedforward: int = 2048, dropout: float = 0.1,
        activation: str | Function = relu, layer_norm_eps: float = 1e-5, batch_first: bool = False,
        norm_first: bool = False, bias: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if isinstance(activation, str) and activation not in ACTIVATIONS:
            raise ValueError(f"activation must be 'relu', 'gelu' or a function, not {activation!r}.")
        options: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attention_names:
            setattr(self, name, MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **options))
        self.linear1 = Linear(d_model, dim_feedforward, **options)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **options)
        sublayer_numbers = range(1, len(self._attention_names) + 2)
        for number in sublayer_numbers:
            setattr(self, f"norm{number}", LayerNorm(d_model, layer_norm_eps, **options))
        for number in sublayer_numbers:
            setattr(self, f"dropout{number}", Dropout(dropout))
        self.activation = ACTIVATIONS[activation] if isinstance(activation, str) else activation
        self.norm_first = norm_first

    def _add_residual(self, x: Tensor, sublayer: Function, norm: Function) -> Tensor:
        return x + sublayer(norm(x)) if self.norm_first else norm(x + sublayer(x))

    def _bind_feed_forward(self, dropout: Module) -> Function:
        return lambda x: dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))


def _bind_attention(
    attention: MultiheadAttention, dropout: Module, memory: Tensor | None, mask: Tensor | None,
    padding_mask: Tensor | None, is_causal: bool,
) -> Function:  # fmt: skip
    """The function by which x attends to `memory` or, if that is None, to itself."""

    def attend(x: Tensor) -> Any:
        source = x if memory is None else memory
        output, _ = attention(
            x, source, source, key_padding_mask=padding_mask, need_weights=False, attn_mask=mask, is_causal=is_causal
        )
        if attention.batch_first and output.ndim == 3 and dropout.training and getattr(dropout, "p", 0):
            return dropout(output.transpose(0, 1)).transpose(0, 1)  # PyTorch draws this mask token by token
        return dropout(output)

    return attend


class TransformerEncoderLayer(TransformerLayer):
    """x ← norm(x + attention(x)), then x ← norm(x + dense(x)). With `norm_first`, each is x ← x + f(norm(x)).

    >>> al.nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, batch_first=True)(al.randn(3, 5, 8)).shape
    (3, 5, 8)
    """

    _attention_names = ("self_attn",)

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        attend = _bind_attention(self.self_attn, self.dropout1, None, src_mask, src_key_padding_mask, is_causal)
        x = self._add_residual(src, attend, self.norm1)
        return self._add_residual(x, self._bind_feed_forward(self.dropout2), self.norm2)


class TransformerDecoderLayer(TransformerLayer):
    """An encoder layer with a second attention, whose keys and values come from `memory`, the encoder's output.

    >>> al.nn.TransformerDecoderLayer(8, nhead=2, dim_feedforward=16)(al.randn(5, 8), memory=al.randn(7, 8)).shape
    (5, 8)
    """

    _attention_names = ("self_attn", "multihead_attn")

    def forward(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Tensor | None = None, memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None, memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False, memory_is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        attend = _bind_attention(self.self_attn, self.dropout1, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._add_residual(tgt, attend, self.norm1)
        attend = _bind_attention(
            self.multihead_attn, self.dropout2, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._add_residual(x, attend, self.norm2)
        return self._add_residual(x, self._bind_feed_forward(self.dropout3), self.norm3)


class TransformerStack(Module):
    """Copies of one layer, which all start with its weights, and an optional last `norm`."""

    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        if num_layers < 1:
            raise ValueError(f"num_layers must be 1 or more, not {num_layers}.")
        self.layers = ModuleList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm

    def _run_layers(self, x: Tensor, *inputs: Tensor, **options: Any) -> Tensor:
        for layer in self.layers:
            x = layer(x, *inputs, **options)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(TransformerStack):
    """A stack of encoder layers. `enable_nested_tensor` and `mask_check` select PyTorch's kernels, and are ignored.

    >>> encoder = al.nn.TransformerEncoder(al.nn.TransformerEncoderLayer(8, 2, 16), num_layers=2)
    >>> encoder(al.randn(5, 3, 8), al.nn.Transformer.generate_square_subsequent_mask(5)).shape
    (5, 3, 8)
    """

    def __init__(
        self, encoder_layer: Module, num_layers: int, norm: Module | None = None, enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:  # fmt: skip
        return self._run_layers(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(TransformerStack):
    """A stack of decoder layers.

    >>> decoder = al.nn.TransformerDecoder(al.nn.TransformerDecoderLayer(8, 2, 16), num_layers=2)
    >>> decoder(al.randn(5, 3, 8), memory=al.randn(7, 3, 8)).shape
    (5, 3, 8)
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Tensor | None = None, memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None, memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None, memory_is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        return self._run_layers(
            tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask, tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )  # fmt: skip


class Transformer(Module):
    """An encoder of the source sequence, and a decoder of the target sequence that attends to its output.

    >>> model = al.nn.Transformer(8, nhead=2, num_encoder_layers=1, num_decoder_layers=1, dim_feedforward=16)
    >>> model(al.randn(7, 3, 8), al.randn(5, 3, 8)).shape
    (5, 3, 8)
    """

    def __init__(
        self, d_model: int = 512, nhead: int = 8, num_encoder_layers: int = 6, num_decoder_layers: int = 6,
        dim_feedforward: int = 2048, dropout: float = 0.1, activation: str | Function = relu,
        custom_encoder: Module | None = None, custom_decoder: Module | None = None, layer_norm_eps: float = 1e-5,
        batch_first: bool = False, norm_first: bool = False, bias: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        options: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        arguments = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first
        make_norm = functools.partial(LayerNorm, d_model, layer_norm_eps, **options)
        self.encoder: Any = custom_encoder
        self.decoder: Any = custom_decoder
        if self.encoder is None:
            encoder_layer = TransformerEncoderLayer(*arguments, **options)
            self.encoder = TransformerEncoder(encoder_layer, num_encoder_layers, make_norm())
        if self.decoder is None:
            decoder_layer = TransformerDecoderLayer(*arguments, **options)
            self.decoder = TransformerDecoder(decoder_layer, num_decoder_layers, make_norm())
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self, src: Tensor, tgt: Tensor, src_mask: Tensor | None = None, tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None, src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None, memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None, tgt_is_causal: bool | None = None, memory_is_causal: bool = False,
    ) -> Tensor:  # fmt: skip
        memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal)
        output: Tensor = self.decoder(
            tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask, tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )  # fmt: skip
        return output

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """The causal mask for `sz` tokens, with which each attends only to itself and to earlier ones.

        >>> al.nn.Transformer.generate_square_subsequent_mask(2).tolist()
        [[0.0, -inf], [0.0, 0.0]]
        """
        check_device(device)
        return make_causal_mask(sz, sz, dtype or get_default_dtype())
