"""The ops, one file for each family. Each op is a NumPy function, decorated with its backward rules.

A forward function is the op's formula as a pure expression: it may depend on shapes, dtypes and options, but never
branches on values or writes to an array. Where a public function `f` must first check values or normalize arguments,
the op that it records is `f_op`. Optimized routines are in `kernels/`.
"""
