"""The ways by which TensorFlow would go round a kernel that is registered."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.framework import config, dtypes, ops
from tensorflow.python.ops import array_ops, gen_nn_ops, nn_ops
from tensorflow.python.saved_model import save_context

from samebits._patches import Patches
from samebits.tensorflow import _functions, _messages
from samebits.tensorflow.kernels import _registry


class _ConfigForLosses:
    """In deterministic mode, nn_ops composes both cross-entropies of other ops, for the sake of GPUs."""

    def __getattr__(self, name: str) -> Any:
        return getattr(config, name)

    def is_op_determinism_enabled(self) -> bool:
        for_a_loss = "cross_entropy" in sys._getframe(1).f_code.co_name
        if for_a_loss and _registry.serves("SoftmaxCrossEntropyWithLogits"):
            return False
        return bool(config.is_op_determinism_enabled())


def _another_view(image: Any, data_format: str | bytes) -> Any:
    """Neither a copy nor another order of terms."""
    if data_format not in ("NCHW", b"NCHW"):
        return array_ops.expand_dims(image, 2)
    # For this layout, vectorized_map and jacobian count on four dimensions.
    size = array_ops.shape(image, out_type=dtypes.int64)
    return array_ops.reshape(image, [size[0], size[1], size[2] * size[3], 1])


def _bias_gradient(
    stock: Callable[..., Any], out_backprop: Any, data_format: Any = "NHWC", name: str | None = None
) -> Any:
    """In a graph, oneDNN merges this op into a Conv2D's filter gradient that reads the same tensor."""
    is_image = ops.is_symbolic_tensor(out_backprop) and out_backprop.shape.rank == 4
    if is_image and _registry.serves("BiasAddGrad") and not save_context.in_save_context():
        out_backprop = _another_view(out_backprop, data_format)
    return stock(out_backprop, data_format, name)


def _note_compiled(
    stock: Callable[..., Any], name: str, graph: Any, attrs: Any, *args: Any, **kwargs: Any
) -> Any:
    """XLA is left on: it runs what the plain kernels cannot, such as a grouped convolution's gradient."""
    function = stock(name, graph, attrs, *args, **kwargs)
    asked = "_XlaMustCompile" in (attrs or ()) and not save_context.in_save_context()
    # The definition has the last word, since a run takes some functions away from XLA.
    if asked and getattr(function.cached_definition.attr.get("_XlaMustCompile"), "b", False):
        types = _functions.op_types(graph, (op.node_def for op in graph.get_operations()))
        if ours := sorted(filter(_registry.serves, types)):
            _messages.note("compiled", ", ".join(ours))
    return function


def install(patches: Patches) -> None:
    patches.replace(nn_ops, "config", _ConfigForLosses())
    patches.wrap(gen_nn_ops, "bias_add_grad", _bias_gradient)
    patches.wrap(atomic_function, "from_func_graph", _note_compiled)
