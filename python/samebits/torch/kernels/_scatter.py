"""The ops that write through indices, which the backward passes of indexing and `gather` call too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from samebits.torch.kernels._checked import add_checked
from samebits.torch.kernels._launcher import FLOATS, INDEX_ERROR, INTEGERS, launch
from samebits.torch.kernels._memory import copy_of
from samebits.torch.kernels._native import add_native
from samebits.torch.kernels._overrides import Overrides, require, shares_memory

# sb_scatter_reduction
ASSIGN, SUM, MEAN, PRODUCT, MAX, MIN = range(6)
_REDUCTIONS = {"sum": SUM, "mean": MEAN, "prod": PRODUCT, "amax": MAX, "amin": MIN}
_OLD_REDUCTIONS = {None: ASSIGN, "add": SUM, "multiply": PRODUCT}


def _launch(
    op: str,
    blame: str,
    target: Tensor,
    source: Tensor,
    indices: Sequence[Tensor | None],
    integers: tuple[int, ...],
    alpha: float,
) -> Tensor:
    try:
        launch(op, (target, source, *indices), integers, (alpha,), blame)
    except ValueError:
        # Stock takes views of one tensor that interleave, such as two of its columns.
        inputs = [source, *indices]
        apart = [each.clone() if each is not None and _interleave(target, each) else each for each in inputs]
        if all(copy is each for copy, each in zip(apart, inputs, strict=True)):
            raise
        launch(op, (target, *apart), integers, (alpha,), blame)
    return target


def _interleave(first: Tensor, second: Tensor) -> bool:
    return shares_memory(first, second) and not (_is_dense(first) and _is_dense(second))


def _is_dense(tensor: Tensor) -> bool:
    return bool(torch.ops.aten.is_non_overlapping_and_dense(tensor))


def _along_dim(
    op: str,
    blame: str,
    target: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduction: int,
    include_self: bool = True,
    alpha: float = 1.0,
) -> Tensor:
    rank = target.dim()
    dim += (rank or 1) if dim < 0 else 0
    # On the CPU, a copy costs less than folding strided rows an element at a time.
    if (
        0 <= dim < rank - 1
        and source.is_cpu
        and source.dim() == rank
        and source.stride(-1) != 1 == target.stride(-1)
    ):
        source = source.contiguous()
    integers = (dim, reduction, include_self, INDEX_ERROR)
    return _launch(op, blame, target, source, (index,), integers, alpha)


def _index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    require(self.dim() == source.dim() and (alpha == 1 or abs(alpha) <= torch.finfo(self.dtype).max))
    return _along_dim("scatter_rows", "index_add", self, dim, index, source, SUM, True, alpha)


def _index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    require(index.dtype == torch.int64)
    return _along_dim("scatter_rows", "index_copy", self, dim, index, source, ASSIGN)


def _index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    require(reduce in _REDUCTIONS and reduce != "sum" and self.dim() == source.dim())
    if self.dtype in FLOATS or not self.is_cuda:
        reduction = _REDUCTIONS[reduce]
        return _along_dim("scatter_rows", "index_reduce", self, dim, index, source, reduction, include_self)
    # No order can show in integers. Stock refuses them here, but not in scatter_reduce.
    rows = source.movedim(dim, -1)
    require(index.dim() == 1 and rows.shape == (*self.movedim(dim, -1).shape[:-1], len(index)))
    return self.scatter_reduce_(
        dim, index.expand_as(rows).movedim(-1, dim), source, reduce, include_self=include_self
    )


def _scatter(self: Tensor, dim: int, index: Tensor, src: Tensor, *, reduce: str | None = None) -> Tensor:
    require(reduce in _OLD_REDUCTIONS)
    return _along_dim("scatter_elements", "scatter", self, dim, index, src, _OLD_REDUCTIONS[reduce])


def _scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return _along_dim("scatter_elements", "scatter_add", self, dim, index, src, SUM)


def _scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    require(reduce in _REDUCTIONS)
    if reduce == "prod" and self.is_cuda and self.dtype in INTEGERS:
        # No order can show in integers, but stock's GPU kernel refuses their product all the same.
        require(self.device == index.device == src.device)
        product = self.cpu().scatter_reduce_(dim, index.cpu(), src.cpu(), reduce, include_self=include_self)
        return self.copy_(product)
    reduction = _REDUCTIONS[reduce]
    return _along_dim("scatter_elements", "scatter_reduce", self, dim, index, src, reduction, include_self)


def _integer_indices(self: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Spells masks out, and brings indices from the CPU to the GPU, as stock does."""
    integers: list[Tensor | None] = []
    for index in indices:
        if index is not None and index.dtype == torch.bool:
            require(
                index.dim() > 0 and index.shape == self.shape[len(integers) : len(integers) + index.dim()]
            )
            integers.extend(index.nonzero().unbind(1))
        else:
            integers.append(index)
    if not self.is_cuda:
        return integers
    return [index.to(self.device) if index is not None and index.is_cpu else index for index in integers]


def _index_put(
    self: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    if not accumulate and values.numel() == 1:
        # No order can show in a fill, so it is left to stock, except where its deterministic path would sort.
        given = [index for index in indices if index is not None]
        require(self.is_cuda and (len(given) != 1 or given[0].dtype != torch.bool))
    require(not accumulate or self.dtype in FLOATS)
    if self.is_cuda and values.is_cpu and values.dim() == 0:
        values = torch.full((), values.item(), dtype=values.dtype, device=self.device)
    integers = _integer_indices(self, indices)
    options = (len(integers), SUM if accumulate else ASSIGN, True, INDEX_ERROR)
    return _launch("scatter_put", "index_put_", self, values, integers, options, 1.0)


def _put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    if index.dtype != torch.int64 or source.dtype != self.dtype:
        raise ValueError(
            f"put_(): expected an int64 index and a {self.dtype} source, not {index.dtype} and {source.dtype}"
        )
    if not self.device == index.device == source.device:
        raise ValueError("put_(): self, index and source are not all on one device")
    if index.numel() != source.numel() or self.numel() == 0 < index.numel():
        raise IndexError(
            f"put_(): {index.numel()} indices cannot put {source.numel()} elements into {self.numel()}"
        )
    flat, index, source = self.reshape(-1), index.reshape(-1), source.reshape(-1)
    if accumulate and self.dtype not in FLOATS:
        flat.index_put_((index,), source, accumulate=True)
    else:
        options = (1, SUM if accumulate else ASSIGN, True, INDEX_ERROR)
        _launch("scatter_put", "put_", flat, source, (index,), options, 1.0)
    return self if shares_memory(self, flat) else self.copy_(flat.view(self.shape))


def _out_of_place(in_place: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def functional(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return in_place(copy_of(self, torch.contiguous_format), *args, **kwargs)

    return functional


def install(overrides: Overrides) -> None:
    forms: tuple[tuple[Callable[..., Tensor], str, str, str], ...] = (
        (_index_add, "index_add_", "index_add", "index_add.out"),
        (_index_copy, "index_copy_", "index_copy", "index_copy.out"),
        (_index_reduce, "index_reduce_", "index_reduce", "index_reduce.out"),
        (_scatter, "scatter_.src", "scatter.src", "scatter.src_out"),
        (_scatter, "scatter_.reduce", "scatter.reduce", "scatter.reduce_out"),
        (_scatter_add, "scatter_add_", "scatter_add", "scatter_add.out"),
        (_scatter_reduce, "scatter_reduce_.two", "scatter_reduce.two", "scatter_reduce.two_out"),
    )
    for kernel, in_place, functional, out in forms:
        overrides.add(in_place, kernel)
        overrides.add(functional, _out_of_place(kernel))
        overrides.add_out(out, _out_of_place(kernel))
    overrides.add("_index_put_impl_", _index_put)
    add_native(overrides, "embedding_dense_backward")
    add_checked(overrides, "put_", _put)  # put and put.out call it
