"""The cofactors of a matrix that may be singular, in O(n³) operations where their definition takes O(n⁵)."""

import numpy as np

from autograd_lite.array_types import Array


def compute_cofactors(A: Array) -> Array:
    """For A = U diag(s) Vᵀ, they are det(U) det(V) · U diag(p) Vᵀ, where pᵢ is the product of all s but sᵢ."""
    U, singular_values, Vt = np.linalg.svd(A)
    products = np.where(np.eye(A.shape[-1], dtype=bool), 1, singular_values[..., None, :]).prod(-1)
    sign = np.sign(np.linalg.det(U @ Vt))
    return (U * (sign[..., None] * products)[..., None, :]) @ Vt
