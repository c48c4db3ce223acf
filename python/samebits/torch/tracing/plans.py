"""What each op does with its arguments, which decides what is digested before and after it."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from samebits import _trace

_ALLOCATORS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_RESIZERS = {"resize_", "resize_as_"}
_IMPORTERS = {"lift_fresh", "lift_fresh_copy"}
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk", "set_"}
_UNTRACED = {"record_stream", "is_pinned", "is_same_size", "is_set_to", "_has_compatible_shallow_copy_type"}
_OVERWRITERS = {
    *("copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_", "normal_", "uniform_", "bernoulli_"),
    *("random_", "exponential_", "geometric_", "cauchy_", "log_normal_"),
}
# These update their running statistics without saying so.
_BATCH_NORMS = {"native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"}

# Results that hold garbage by design, such as padding. Only the op's own backward pass reads them.
_WORKSPACES = {
    "mkldnn_rnn_layer": (3,),
    "_cudnn_rnn": (3, 4),
    "cudnn_batch_norm": (3,),
    "_ctc_loss": (1,),
    "_embedding_bag": (1, 2, 3),
    "_embedding_bag_forward_only": (1, 2, 3),
    "log_sigmoid_forward": (1,),
    "_scaled_dot_product_flash_attention": range(1, 9),
    "_scaled_dot_product_efficient_attention": range(1, 4),
    "_scaled_dot_product_cudnn_attention": range(1, 9),
    "_flash_attention_forward": range(1, 5),
    "_efficient_attention_forward": range(1, 6),
}


class Plan(NamedTuple):
    recipe: tuple[int, bytes, dict[str, int], int]  # as _trace.begin_op takes it
    flags: int = 0
    may_draw: bool = False
    generator_position: int | None = None
    is_fresh_memory: bool = False


def _use(name: str, position: int, argument: Any) -> bytes:
    if argument.is_out or (position == 0 and name in _OVERWRITERS):
        return b"o"
    if position == 0 and name in _RESIZERS:
        return b"s"
    if name == "resize_as_" or (position == 0 and (name.endswith("_like") or name.startswith("new_"))):
        return b"-"
    if name in _IMPORTERS:
        return b"-"
    is_written = argument.alias_info is not None and argument.alias_info.is_write
    return b"w" if is_written or (name in _BATCH_NORMS and argument.name.startswith("running_")) else b"r"


def _computes_nothing(op: Any, name: str) -> bool:
    if op.namespace in ("profiler", "prim") or name in _UNTRACED or name.startswith("sym_"):
        return True
    # Under inference_mode, `reshape` and its like arrive whole, and may copy.
    is_composite = op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
    is_view = (op.is_view and not is_composite) or torch.Tag.inplace_view in op.tags
    return (is_view or name in _UNDECLARED_VIEWS) and name not in _IMPORTERS | _RESIZERS


def plan_for(op: Any) -> Plan | None:
    """None for an op that is left out of the trace."""
    if not isinstance(op, torch._ops.OpOverload):
        return Plan((_trace.text(op.name()), b"", {}, 0))
    name = op._schema.name.removeprefix("aten::")
    if _computes_nothing(op, name):
        return None
    arguments = op._schema.arguments
    uses = [_use(name, position, argument) for position, argument in enumerate(arguments)]
    recipe = (
        _trace.text(name),
        b"".join(uses),
        {argument.name: use[0] for argument, use in zip(arguments, uses, strict=True)},
        sum(1 << position for position in _WORKSPACES.get(name, ())),
    )
    flags = _trace.OP_ALLOCATES if name in _ALLOCATORS | _RESIZERS else 0
    flags |= _trace.OP_IMPORTS if name in _IMPORTERS else 0
    generator = next((at for at, argument in enumerate(arguments) if argument.name == "generator"), None)
    return Plan(recipe, flags, torch.Tag.nondeterministic_seeded in op.tags, generator, name in _ALLOCATORS)
