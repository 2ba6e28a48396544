"""The tutor: which mistake was made, why a network does not train, and exercises that are graded automatically.

Start with `mistake_search.py`, which replays the backward pass with one of `faults.py` injected. `check_gradient`,
`gradcheck` and the worksheets all compare against those replays. `diagnosis/` is independent of them.
"""
