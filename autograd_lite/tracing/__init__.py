"""A backward pass as data. The pictures, the exports, the page and the tutor all read it, so they cannot disagree.

`recording.py` holds the numbers, as vertices and edges. `formulas.py` derives each edge's formula from the rule that
ran. `steps.py` and `step_sequence.py` present the pass one step at a time. `explanation.py` and `forward_mode.py`
compute the same derivatives as a sum over paths and in forward mode.
"""

from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.tracing.recording import Edge, Recording, Role, Vertex, record_pass
from autograd_lite.tracing.statistics import compute_rms, compute_statistics
from autograd_lite.tracing.step_sequence import START, Mode, StepSequence
from autograd_lite.tracing.steps import LineKind, Step, StepKind
