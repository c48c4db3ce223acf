"""Products of a sparse matrix and a dense one, and the sampled product, which is the CSR values' gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import is_expandable_to
from torch._prims_common.wrappers import _maybe_resize_out

from samebits.torch import _alerts
from samebits.torch.kernels._launcher import FLOATS, INDEX_ERROR, launch
from samebits.torch.kernels._memory import fresh
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, require, with_fallback

# sb_sparse_layout
COO, CSR, CSC = range(3)
_TRANSPOSED = (COO, CSC, CSR)
_RACY_LAYOUTS = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)


def _parts(matrix: Tensor) -> tuple[int, Tensor, Tensor, Tensor]:
    """The layout, the rows, the columns and the values."""
    require(matrix.dim() == 2 and matrix.dense_dim() == 0 and matrix.dtype in FLOATS)
    # Stock has the half types for COO on the CPU, and for the others on a GPU.
    require(matrix.element_size() >= 4 or matrix.is_sparse != matrix.is_cuda)
    if matrix.is_sparse:
        indices = matrix._indices()
        return COO, indices[0], indices[1], matrix._values()
    if matrix.layout == torch.sparse_csr:
        return CSR, matrix.crow_indices(), matrix.col_indices(), matrix.values()
    require(matrix.layout == torch.sparse_csc)
    return CSC, matrix.row_indices(), matrix.ccol_indices(), matrix.values()


def _launch(op: str, tensors: tuple[Tensor, ...], layout: int) -> None:
    try:
        launch(op, tensors, (layout, INDEX_ERROR), (), "a sparse matrix product")
    except IndexError as error:
        # Stock checks the indices of COO alone, and would follow any others out of bounds.
        if layout == COO or type(error) is not IndexError:
            raise
        raise RuntimeError(*error.args) from None


def _mm(left: Tensor, right: Tensor) -> Tensor:
    require(left.dim() == right.dim() == 2 and left.shape[1] == right.shape[0])
    shape = left.shape[0], right.shape[1]
    if right.layout == torch.strided:
        layout, rows, columns, values = _parts(left)
        if layout == COO and left.is_cuda and left.is_coalesced():
            # The same bits without a sort.
            every_row = torch.arange(shape[0] + 1, device=rows.device)
            layout, rows = CSR, torch.searchsorted(rows.contiguous(), every_row)
        result = fresh(right.new_empty(shape))
        _launch("sparse_product", (result, rows, columns, values, right), layout)
        return result
    require(left.layout == torch.strided)
    layout, rows, columns, values = _parts(right)
    result = fresh(left.new_empty(shape[::-1]).t() if layout == COO else left.new_empty(shape))  # as stock
    _launch("sparse_product", (result.t(), columns, rows, values, left.t()), _TRANSPOSED[layout])
    return result


def _scale_and_add(product: Tensor, addend: Tensor, beta: float, alpha: float) -> Tensor:
    """Each step is rounded: whether `add` with an alpha fuses depends on the device."""
    require(
        addend.layout == torch.strided and addend.dtype == product.dtype and addend.device == product.device
    )
    require(is_expandable_to(addend.shape, product.shape))
    require(not isinstance(alpha, complex) and not isinstance(beta, complex))
    if alpha != 1:
        product.mul_(alpha)
    return product if beta == 0 else product.add_(addend if beta == 1 else addend * beta)


def _addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    require(not mat2.is_sparse)  # as stock
    return _scale_and_add(_mm(mat1, mat2), self, beta, alpha)


def _addmm_in_place(self: Tensor, mat1: Tensor, mat2: Tensor, **factors: float) -> Tensor:
    require(self.shape == mat1.shape[:1] + mat2.shape[1:])
    return self.copy_(_addmm(self, mat1, mat2, **factors))


def _addmv(self: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    require(vec.layout == torch.strided and vec.dim() == 1)
    return _scale_and_add(_mm(mat, vec[:, None])[:, 0], self, beta, alpha)


def _with_out(functional: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def ours(*args: Tensor, out: Tensor, **factors: float) -> Tensor:
        require(out.layout == torch.strided and out.dtype == args[0].dtype and out.device == args[0].device)
        result = functional(*args, **factors)
        _maybe_resize_out(out, result.shape)
        return out.copy_(result)

    return ours


def _sampled_addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    layout, rows, columns, values = _parts(self)
    require(layout == CSR and mat1.layout == mat2.layout == torch.strided and self.element_size() >= 4)
    require(mat1.dim() == mat2.dim() == 2 and self.shape == (mat1.shape[0], mat2.shape[1]))
    result = self.clone()
    products = result.values()
    _launch("sampled_product", (products, rows, columns, mat1.contiguous(), mat2.t().contiguous()), CSR)
    _scale_and_add(products, values, beta, alpha)
    return result


def _unserved(*_: object, **__: object) -> Tensor:
    raise NotImplementedError


class _RefusingStock:
    """cuSPARSE races in silence. It runs all the same, so that a bad call still gets stock's own error."""

    def __init__(self, stock: Any) -> None:
        self._stock = stock

    def call_boxed(self, keys: object, *args: Tensor, **kwargs: Any) -> Any:
        result = self._stock.call_boxed(keys, *args, **kwargs)
        sparse = [operand for operand in args[-2:] if operand.layout != torch.strided]
        if len(sparse) == 1 and sparse[0].layout in _RACY_LAYOUTS and sparse[0]._nnz() > 0:
            _alerts.refuse("cusparse_matmul")
        return result


_PRODUCTS: dict[str, Callable[..., Tensor]] = {
    "mm": _mm,
    "mm.out": _with_out(_mm),
    "addmm": _addmm,
    "addmm.out": _with_out(_addmm),
    "addmm_": _addmm_in_place,
    "addmv.out": _with_out(_addmv),
}


def install(overrides: Overrides) -> None:
    def add(name: str, key: str, ours: Callable[..., Tensor], races: bool) -> None:
        # Without a kernel of its own for the key, an op calls one of the others.
        if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key):
            stock = torch.library.get_kernel(f"aten::{name}", key)
            overrides.register(name, key, with_fallback(ours, _RefusingStock(stock) if races else stock))

    for device in DEVICE_KEYS:
        for name, ours in _PRODUCTS.items():
            add(name, "Sparse" + device, ours, device == "CUDA")
            add(name, "SparseCsr" + device, ours, device == "CUDA")
        add("sparse_sampled_addmm", "SparseCsr" + device, _sampled_addmm, False)
    for name in ("bmm.out", "baddbmm.out"):
        add(name, "SparseCsrCUDA", _unserved, True)
