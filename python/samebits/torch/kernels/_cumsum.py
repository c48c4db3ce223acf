"""Scans. On a GPU, stock scans a single line in an order that depends on timing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._prims_common.wrappers import _maybe_resize_out

from samebits.torch.kernels._checked import add_checked
from samebits.torch.kernels._launcher import FLOATS, launch
from samebits.torch.kernels._memory import fresh
from samebits.torch.kernels._overrides import Overrides, require

_ROW = 1024


def _sum_into(out: Tensor, terms: Tensor, dim: int) -> Tensor:
    launch("cumsum", (terms, out), (dim + terms.dim() if dim < 0 else dim,))
    return out


def _cumsum(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    require((dtype or self.dtype) in FLOATS)
    terms = self.to(dtype) if dtype else self
    return _sum_into(fresh(torch.empty_like(terms, memory_format=torch.contiguous_format)), terms, dim)


def _scan_line(scan: Callable[..., Tensor], combine: Callable[..., Tensor], line: Tensor) -> Tensor:
    """By stock's kernel for several rows, whose order is fixed."""
    length = len(line)
    if length <= _ROW:
        rows = scan(line.expand(2, length), 1)
    else:
        padded = torch.constant_pad_nd(line, (0, -length % _ROW)) if length % _ROW else line
        rows = scan(padded.reshape(-1, _ROW), 1)
        combine(_scan_line(scan, combine, rows[:-1, -1]).unsqueeze(1), rows[1:], out=rows[1:])
    return rows.resize_(length)


def _single_line(
    scan: Callable[..., Tensor],
    combine: Callable[..., Tensor],
    self: Tensor,
    dim: int,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    kind = dtype or self.dtype
    require((kind in FLOATS or kind.is_complex) and 1 < self.numel() == self.size(dim))
    return _scan_line(scan, combine, self.to(kind).reshape(-1)).resize_(self.shape)


_cumprod = partial(_single_line, torch.cumprod, torch.mul)
_logcumsumexp = partial(_single_line, torch.logcumsumexp, torch.logaddexp)


def _cumsum_in_place(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    require(self.dtype in FLOATS and dtype in (None, self.dtype))
    return _sum_into(self, self, dim)


def _cumprod_in_place(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    require(dtype in (None, self.dtype))
    return self.copy_(_cumprod(self, dim))


def _into(
    functional: Callable[..., Tensor], self: Tensor, dim: int, *, out: Tensor, **options: Any
) -> Tensor:
    """Without a dtype, the terms take that of `out`."""
    require(out.device == self.device and options.get("dtype") in (None, out.dtype))
    result = functional(self, dim, dtype=out.dtype)
    _maybe_resize_out(out, result.shape)
    return out.copy_(result)


def _logcumsumexp_into(self: Tensor, dim: int, *, out: Tensor) -> Tensor:
    require(out.dtype == self.dtype)
    return _into(_logcumsumexp, self, dim, out=out)


def install(overrides: Overrides) -> None:
    overrides.add("cumsum", _cumsum)
    overrides.add("cumsum_", _cumsum_in_place)
    overrides.add("cumsum.out", partial(_into, _cumsum))
    add_checked(overrides, "cumprod", _cumprod, gpu_only=True)
    add_checked(overrides, "cumprod_", _cumprod_in_place, gpu_only=True)
    add_checked(overrides, "cumprod.out", partial(_into, _cumprod), gpu_only=True)
    add_checked(overrides, "_logcumsumexp", _logcumsumexp, gpu_only=True)
    add_checked(overrides, "_logcumsumexp.out", _logcumsumexp_into, gpu_only=True)
