"""A call of an op on one of PyTorch's `op_db` samples: making it larger, and running it."""

import dataclasses
from collections.abc import Callable

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

# PyTorch's CPU kernels stay on one thread below 32,768 elements.
LARGE = 40_000
MANY = 100  # results, as of `unbind`


def attempt(run):
    try:
        return run()
    except Exception as error:
        return error


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _fresh(tensor):
    """Ops may write to their arguments. Strides are kept, since they choose among kernels."""
    if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_quantized:
        return tensor.detach().clone().requires_grad_(tensor.requires_grad)
    copy = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    copy.set_(tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride())
    return copy.requires_grad_(tensor.requires_grad)


def _noise_like(tensor):
    noise = torch.rand(tensor.shape, generator=torch.Generator().manual_seed(tensor.numel()))
    return noise.to(tensor.device, tensor.dtype)


def gradients(outputs, inputs, create_graph=False):
    """Under a cotangent that is not all ones, whose sums would be exact in any order."""
    outputs = [each for each in outputs if each.requires_grad and each.layout == torch.strided]
    if not outputs or not inputs:
        return [], []
    cotangents = [_noise_like(each).requires_grad_(create_graph) for each in outputs]
    found = torch.autograd.grad(outputs, inputs, cotangents, allow_unused=True, create_graph=create_graph)
    return tensors_in(found), cotangents


@dataclasses.dataclass
class Call:
    function: Callable
    args: tuple
    kwargs: dict

    @classmethod
    def of(cls, op, sample):
        return cls(op, (sample.input, *sample.args), sample.kwargs)

    def __str__(self):
        def describe(tensor):
            return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"

        return str(tree_map_only(torch.Tensor, describe, (*self.args, self.kwargs))).replace("'", "")

    def map(self, change):
        return Call(self.function, *tree_map_only(torch.Tensor, change, (self.args, self.kwargs)))

    def tensors(self):
        return tensors_in((self.args, self.kwargs))

    def forward(self):
        """The outputs, and the inputs that want a gradient."""
        torch.default_generator.manual_seed(0)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(0)
        call = self.map(_fresh)
        outputs = tensors_in(call.function(*call.args, **call.kwargs))
        return outputs, [each for each in call.tensors() if each.requires_grad]

    def both_passes(self):
        outputs, inputs = self.forward()
        return outputs + gradients(outputs, inputs)[0]


def _tiled(tensor, dim, copies):
    if tensor.dim() == 0 or tensor.layout != torch.strided:
        return tensor
    counts = [1] * tensor.dim()
    counts[dim] = copies
    tiled = tensor.detach().repeat(counts)
    if tiled.is_floating_point():
        tiled *= 1 - _noise_like(tiled) / 8  # equal terms would sum alike in any order
    return tiled.requires_grad_(tensor.requires_grad)


def _grown(call, dim, kept):
    """By stages, since an output can grow as a power of the inputs."""
    larger, copies = None, 1
    while copies < LARGE:
        copies *= 4
        guess = call.map(
            lambda tensor, copies=copies: tensor if tensor is kept else _tiled(tensor, dim, copies)
        )
        # Asked of the CPU, since a bad index would leave a GPU unusable.
        results = attempt(guess.map(_on_cpu).both_passes)
        if isinstance(results, Exception):
            break
        larger = guess
        if max(each.numel() for each in guess.tensors() + results) >= LARGE or len(results) > MANY:
            break
    return larger


def _on_cpu(tensor):
    return tensor.detach().cpu().requires_grad_(tensor.requires_grad)


def enlargements(call):
    """Larger calls that stock accepts: all tensors tiled or, so that writes collide, all but the first."""
    tensors = call.tensors()
    if not any(each.dim() and each.numel() for each in tensors):
        return []
    dims = (0, -1) if any(each.dim() > 1 for each in tensors) else (0,)
    kept = (None, tensors[0]) if any(each.dim() for each in tensors[1:]) else (None,)
    return [larger for dim in dims for each in kept if (larger := _grown(call, dim, each))]
