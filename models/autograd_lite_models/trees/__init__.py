"""Decision trees.

Read `impurity.py` for the gain of a split, `builder.py` for how a tree grows, `split_search.py` for how the best
threshold is found, and `estimators.py` for the models.
"""
