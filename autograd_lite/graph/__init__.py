"""The engine. Read `op.py`, `node.py`, `dispatch.py` and `backward.py`, in that order. The other files serve them.

The higher packages import the engine's types and accessors from here.
"""

from autograd_lite.array_types import Array, Shape
from autograd_lite.graph.dtypes import get_default_dtype, make_read_only, to_array, to_operand, unwrap_tensors
from autograd_lite.graph.errors import GraphError, ShapeError
from autograd_lite.graph.grad_mode import enable_grad, mode, no_grad
from autograd_lite.graph.node import Leaf, Node
from autograd_lite.graph.op import Op, Trait
from autograd_lite.graph.tensor_base import OpFunction, Operand, TensorBase, TensorOrArray
from autograd_lite.graph.tensor_base import get_array, get_shape, is_tracked
from autograd_lite.graph.traversal import find_nodes_on_paths, has_trait, is_op, sort_topologically
