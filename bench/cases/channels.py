"""Stock serves these under samebits too. The cases named "by samebits.ops" time our kernels beside it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cases.workload import BF16, Cases, Workload, gradients_of, scaled
from samebits import ops


def images(shape: tuple[int, ...], device: str, dtype: torch.dtype, nhwc: bool) -> Tensor:
    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    return x.contiguous(memory_format=torch.channels_last) if nhwc else x


def depthwise(
    shape: tuple[int, ...],
    size: int,
    device: str,
    stride: int = 1,
    dilation: int = 1,
    dtype: torch.dtype = torch.float32,
    nhwc: bool = False,
) -> Workload:
    x = images(shape, device, dtype, nhwc)
    weight = torch.randn(shape[1], 1, size, size, device=device, dtype=dtype, requires_grad=True)
    options: dict[str, Any] = {"stride": stride, "dilation": dilation, "padding": size // 2 * dilation}
    workload = gradients_of(partial(F.conv2d, groups=shape[1], **options), x, weight, also_reads=(x,))
    grad = workload.operands[0]
    return replace(workload, direct_call=lambda: (ops.depthwise_filter_backward(grad, x, size, **options),))


def batch_norm(
    shape: tuple[int, ...],
    training: bool,
    device: str,
    dtype: torch.dtype = torch.float32,
    nhwc: bool = False,
) -> Workload:
    x = images(shape, device, dtype, nhwc).requires_grad_()
    weight = torch.ones(shape[1], device=device, requires_grad=True)
    bias = torch.zeros(shape[1], device=device, requires_grad=True)
    variance, mean = torch.var_mean(x.detach().float(), (0, 2, 3), correction=0)
    forward = partial(F.batch_norm, training=training, momentum=0.0)
    workload = gradients_of(forward, x, mean, variance, weight, bias, also_reads=(x,))
    grad = workload.operands[0]
    options: dict[str, Any] = {"variance": variance, "weight": weight, "training": training}
    return replace(workload, direct_call=partial(ops.batch_norm_backward, grad, x, mean, **options))


def by_pytorch(make: Callable[[str], Workload], device: str) -> Workload:
    return replace(make(device), direct_call=None, must_reach_our_kernels=False)


MOBILENET, RESNET = (128, 144, 56, 56), (64, 256, 56, 56)

BASELINES: Cases = {
    "depthwise 3x3 filter grad": partial(depthwise, MOBILENET, 3),
    "depthwise 7x7 filter grad nhwc bf16": partial(depthwise, MOBILENET, 7, nhwc=True, **BF16),
    "batch_norm frozen bwd": partial(batch_norm, RESNET, False),
    "batch_norm training bwd": partial(batch_norm, RESNET, True),
}

OTHERS: Cases = {
    "depthwise 3x3 filter grad nhwc": partial(depthwise, MOBILENET, 3, nhwc=True),
    "depthwise 3x3 filter grad stride 2": partial(depthwise, (64, 96, 112, 112), 3, stride=2),
    "depthwise 5x5 filter grad odd bf16": partial(depthwise, (64, 243, 29, 37), 5, **BF16),
    "depthwise 3x3 filter grad dilated": partial(depthwise, (16, 2048, 33, 33), 3, dilation=6),
    "batch_norm frozen bwd nhwc bf16": partial(batch_norm, RESNET, False, nhwc=True, **BF16),
    "batch_norm training bwd nhwc": partial(batch_norm, RESNET, True, nhwc=True),
    "batch_norm training bwd small": partial(batch_norm, (64, 512, 7, 7), True),
}

ODD: Cases = {
    "depthwise 3x3 filter grad odd": partial(depthwise, (120, 139, 53, 59), 3),
    "batch_norm training odd bwd": partial(batch_norm, (56, 251, 53, 59), True),
}

CASES: Cases = {name: partial(by_pytorch, make) for name, make in BASELINES.items()}
MORE_CASES: Cases = {name: partial(by_pytorch, make) for name, make in ODD.items()}
MORE_CASES |= {f"{name}, by samebits.ops": make for name, make in (BASELINES | OTHERS).items()}

TINY_CASES: Cases = {"batch_norm training bwd": partial(by_pytorch, partial(batch_norm, (8, 2, 4, 4), True))}
