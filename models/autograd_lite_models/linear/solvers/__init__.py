"""Solvers that find a convex model's optimum in any units of the data. Their derivatives come from the engine.

Read `training/loop.py` first, for gradient descent, and then `problem.py` and `newton.py`.
"""
