"""Einstein summation. The gradient of an einsum is another einsum, with the output and one input exchanged."""

import string

import numpy as np

from autograd_lite.graph import Array, ShapeError, TensorBase, TensorOrArray, get_shape
from autograd_lite.graph.broadcast import broadcast_to
from autograd_lite.graph.dispatch import op
from autograd_lite.kernels.linalg import compute_einsum


def _compute_operand_gradient[T: TensorOrArray](input_index: int, g: T, out: T, *operands: T, equation: str) -> T:
    inputs, output = equation.split("->")
    terms = [output, *inputs.split(",")]
    factors: list[TensorOrArray] = [g, *operands]
    input_term, shape = terms.pop(input_index + 1), factors.pop(input_index + 1).shape
    unused_letters = (letter for letter in string.ascii_letters if letter not in equation)
    gradient_term = ""
    for letter, size in zip(input_term, shape, strict=True):
        if letter in gradient_term:  # "ii" read a diagonal, so the gradient lies on one
            gradient_term += next(unused_letters)
            terms.append(letter + gradient_term[-1])
            factors.append(np.eye(size, dtype=g.dtype))
            continue
        gradient_term += letter
        if letter not in "".join(terms):  # this axis was only summed, so the gradient is constant along it
            terms.append(letter)
            factors.append(np.ones(size, g.dtype))
    gradient = einsum_op(*factors, equation=f"{','.join(terms)}->{gradient_term}")
    full_shape = np.broadcast_shapes(gradient.shape, shape)  # the other factors may have size 1 where this does not
    return gradient if gradient.shape == full_shape else broadcast_to(gradient, full_shape)


@op(_compute_operand_gradient, intuition="an operand takes the gradient times any other operands")
def einsum_op(*operands: Array, equation: str) -> Array:
    return compute_einsum(equation, operands)


def einsum[T: TensorBase](equation: str, *operands: T) -> T:
    """Multiply elements and sum over the letters that the output lacks.

    >>> al.einsum("ij,j->i", al.ones(2, 3), al.ones(3)).tolist()
    [3.0, 3.0]
    """
    if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
        operands = tuple(operands[0])
    return einsum_op(*operands, equation=_expand_equation(equation, [len(get_shape(operand)) for operand in operands]))


def _expand_equation(equation: str, ndims: list[int]) -> str:
    """`equation` with an explicit output, and with letters in place of each `...`."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(ndims):
        raise ShapeError(f"einsum '{equation}' describes {len(terms)} operands, but got {len(ndims)}.")
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    ellipsis_ndims = [
        ndim - len(term.replace("...", "")) if "..." in term else 0 for term, ndim in zip(terms, ndims, strict=True)
    ]
    batch = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(0, *ellipsis_ndims)]
    terms = [
        term.replace("...", batch[len(batch) - count :]) for term, count in zip(terms, ellipsis_ndims, strict=True)
    ]
    return f"{','.join(terms)}->{output.replace('...', batch)}"
