from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from cases.workload import (
    Cases,
    GrowingCases,
    Workload,
    backward_of,
    call_of,
    draw_rows,
    gradients_of,
    scaled,
)


def product(
    width: int,
    spread: str,
    device: str,
    layout: torch.layout = torch.sparse_csr,
    gradient_of: str | None = None,
    size: int = 200_000,
) -> Workload:
    size, draws = scaled(size, device), scaled(20 * size, device)
    indices = torch.stack([draw_rows(rows, size, draws, device) for rows in (spread, "uniform")])
    values = torch.randn(draws, device=device)
    entries = torch.sparse_coo_tensor(indices, values, (size, size), check_invariants=False).coalesce()
    matrix = entries.to_sparse(layout=layout)
    dense = torch.randn(size, width, device=device).squeeze(1)
    read = (entries.indices()[1], entries.values())
    if gradient_of == "dense":
        return gradients_of(torch.matmul, matrix, dense.requires_grad_(), also_reads=read)
    if gradient_of == "values":
        grad = torch.randn_like(dense)
        return call_of(sampled_product, matrix, grad, dense, reads=(grad, dense, *read))
    return call_of(torch.matmul, matrix, dense, reads=(dense, *read))


def sampled_product(pattern: Tensor, left: Tensor, right: Tensor) -> Tensor:
    values: Tensor = torch.sparse.sampled_addmm(pattern, left, right.t(), beta=0).values()
    return values


def bags(
    count: int,
    length: int,
    width: int,
    mode: str,
    device: str,
    backward: bool = False,
    rows: int = 500_000,
    spread: str = "skewed",
) -> Workload:
    count, rows = scaled(count, device), scaled(rows, device)
    table = torch.randn(rows, width, device=device)
    indices = draw_rows(spread, rows, count * length, device).view(count, length)

    def forward(weight: Tensor) -> Tensor:
        return F.embedding_bag(indices, weight, mode=mode)

    if backward:
        return backward_of(forward, table, indices)
    return call_of(forward, table, reads=(table, indices))


CASES: Cases = {"sparse @ dense": partial(product, 64, "skewed")}

MORE_CASES: Cases = {
    "sparse @ dense odd": partial(product, 67, "skewed", size=190_027),
    "sparse @ dense bwd": partial(product, 64, "skewed", gradient_of="dense"),
    "sparse @ dense values bwd": partial(product, 64, "skewed", gradient_of="values"),
    "sparse @ dense coo 41": partial(product, 41, "uniform", layout=torch.sparse_coo),
    "sparse @ vector": partial(product, 1, "skewed"),
    "embedding_bag mean": partial(bags, 32768, 40, 64, "mean"),
    "embedding_bag mean bwd": partial(bags, 32768, 40, 64, "mean", backward=True),
    "embedding_bag max bwd": partial(bags, 32768, 40, 64, "max", backward=True),
}

TINY_CASES: Cases = {
    "sparse @ dense": partial(product, 4, "uniform", size=32),
    "embedding_bag mean": partial(bags, 8, 4, 4, "mean", rows=64),
}

GROWING_CASES: GrowingCases = {
    "sparse @ dense": lambda times, spread, device: product(64, spread, device, size=20_000 * times),
    "embedding_bag mean bwd": lambda times, spread, device: bags(
        3_200 * times, 40, 64, "mean", device, backward=True, rows=50_000 * times, spread=spread
    ),
}
