import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from kernel_testing import (
    FLOATS,
    assert_rms_no_worse,
    assert_same_exception,
    assert_within_bound,
    each_device,
    enabled,
    needs_gpu,
    reaching,
    tuned_path,
)

from samebits import ops
from samebits.torch.kernels import _deform_conv

OP = "deform_unfold_backward"
PLAIN = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1)}
UNEVEN = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}
KERNEL, TAPS = (3, 2), 6


@pytest.fixture
def vision():
    return pytest.importorskip("torchvision.ops")


def draw(window, device, dtype=torch.float32, shape=(3, 12, 8, 16), groups=1, offset_groups=1):
    """The gradient, input, offset, weight, bias and mask. Offsets in eighths make exact coordinates."""
    torch.manual_seed(0)
    batch, channels = shape[:2]
    sizes = F.conv2d(torch.zeros(1, 1, *shape[2:]), torch.zeros(1, 1, *KERNEL), **window).shape[2:]
    offset = (12 * torch.randn(batch, offset_groups * TAPS * 2, *sizes)).round() / 8
    weight, mask = (
        torch.randn(4, channels // groups, *KERNEL),
        torch.rand(batch, offset_groups * TAPS, *sizes),
    )
    tensors = torch.randn(batch, 4, *sizes), torch.randn(shape), offset, weight, torch.randn(4), mask
    return [each.to(device, dtype) for each in tensors]


def autograd(vision, window, grad, *tensors):
    leaves = [each.detach().requires_grad_() for each in tensors]
    output = vision.deform_conv2d(*leaves[:4], **window, mask=leaves[4] if len(leaves) > 4 else None)
    with torch.autocast(grad.device.type, enabled=False):  # as in a training
        return torch.autograd.grad(output, leaves, grad.to(output.dtype))


def unfold_by_grid_sample(grad_columns, x, offset, mask, window):
    """In float64. The sizes are powers of two, so the grid is exact."""
    leaves = [each.double().cpu().requires_grad_() for each in (x, offset, mask)]
    (batch, _, height, width), sizes = x.shape, offset.shape[2:]
    places = torch.cartesian_prod(*map(torch.arange, (*KERNEL, *sizes))).view(TAPS, *sizes, 4)
    stride, padding, dilation = map(torch.tensor, window.values())
    where = leaves[1].view(-1, TAPS, 2, *sizes).movedim(2, -1)
    where = where + places[..., :2] * dilation + places[..., 2:] * stride - padding
    grid = ((2 * where + 1) / torch.tensor([height, width]) - 1).flip(-1).flatten(1, 2)
    sampled = F.grid_sample(leaves[0].view(len(grid), -1, height, width), grid, align_corners=False)
    columns = (sampled * leaves[2].view(len(grid), 1, -1, sizes[1])).view(batch, -1, TAPS, *sizes)
    return *torch.autograd.grad(columns, leaves, grad_columns.double().cpu()), columns.detach()


@each_device
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("window", [PLAIN, UNEVEN])
def test_error_bound(device, dtype, window):
    _, x, offset, _, _, mask = draw(window, device, dtype, offset_groups=2)
    grad = torch.randn(*x.shape[:2], TAPS, *offset.shape[2:]).to(x)
    with reaching(OP, tuned_path(device, dtype)):
        ours = ops.deform_unfold_backward(grad, x, offset, mask, kernel_size=KERNEL, **window)
    exact = unfold_by_grid_sample(grad, x, offset, mask, window)
    sizes = list(unfold_by_grid_sample(grad.abs(), x.abs(), offset, mask, window))
    per_tap = grad.abs().double().unflatten(1, (2, -1)).sum(2).flatten(1, 2).cpu()
    sizes[1] = 2 * x.abs().max().item() * per_tap.repeat_interleave(2, 1)
    for results in zip(ours, exact, sizes, strict=True):
        assert_within_bound(*results, c=24)


@each_device
@pytest.mark.parametrize("window", [PLAIN, UNEVEN])
@pytest.mark.parametrize(
    "groups, offset_groups, has_mask", [(1, 1, False), (2, 3, True), (4, 2, False), (1, 12, True)]
)
def test_all_gradients_are_as_accurate_as_stock(
    vision, monkeypatch, device, window, groups, offset_groups, has_mask
):
    tensors = draw(window, device, groups=groups, offset_groups=offset_groups)[: 5 + has_mask]
    tensors[2] += 0.1 * torch.rand_like(tensors[2]) * (torch.rand_like(tensors[2]) < 0.5)
    if has_mask:
        monkeypatch.setattr(_deform_conv, "MOST_SLICE_ELEMENTS", 2 * 12 * TAPS * tensors[0][0, 0].numel())
    with reaching(OP):
        ours = autograd(vision, window, *tensors)
    stock, exact = (
        autograd(vision, window, *tensors),
        autograd(vision, window, *(t.double().cpu() for t in tensors)),
    )
    for results in zip(ours, stock, exact, strict=True):
        assert_rms_no_worse(*results)


@each_device
def test_half_coordinates_round_as_in_the_forward_pass(vision, device):
    x = (torch.arange(600, device=device) % 2).half().view(1, 1, 1, -1)
    offset = torch.tensor([0, 0.3], device=device).half().view(1, 2, 1, 1).expand(1, 2, 1, 600)
    columns = ops.deform_unfold_backward(x[:, :, None], x, offset, kernel_size=(1, 1))[3]
    torch.testing.assert_close(columns[:, 0], vision.deform_conv2d(x, offset, x.new_ones(1, 1, 1, 1)))


@each_device
def test_nan_infinite_and_far_offsets(vision, device):
    tensors = draw(PLAIN, device)
    tensors[2][0, 2, 3, 1:6] = torch.tensor([1e30, -3e9, 1000.5, math.inf, -math.inf])
    tensors[2][1, 2, 3, 4] = math.nan
    with reaching(OP):
        ours = autograd(vision, PLAIN, *tensors)
    # Stock's backward pass overflows an int beyond 2^31 and reads astray, so it gets nearer taps outside.
    nearer = [*tensors[:2], tensors[2].clamp(-2000, 2000), *tensors[3:]]
    outputs = [vision.deform_conv2d(*each[1:5], **PLAIN, mask=each[5]) for each in (tensors, nearer)]
    torch.testing.assert_close(*outputs, equal_nan=True, rtol=0, atol=0)
    stock = autograd(vision, PLAIN, *nearer)
    stock[1][1, 2, 3, 4] = 0  # a GPU takes the NaN for row 0
    torch.testing.assert_close(ours, stock, equal_nan=True, rtol=1e-4, atol=1e-4)


@each_device
def test_tiny_gradients_survive_beside_huge_ones(device):
    grad = torch.tensor([1e30, 1e-30, 1, 1], device=device).view(1, 1, 1, 1, 4)
    offset = torch.zeros(1, 2, 1, 4, device=device)
    assert torch.equal(ops.deform_unfold_backward(grad, grad[0], offset, kernel_size=(1, 1))[0], grad[0])


@each_device
def test_layouts_autocast_empty_batches_and_errors_as_stock(vision, device):
    grad, x, offset, weight, bias, mask = tensors = draw(PLAIN, device)
    backward, options = torch.ops.torchvision._deform_conv2d_backward, (1, 1, 1, 1, 1, 1, 1, 1)

    def channels_last():
        each = (t.contiguous(memory_format=torch.channels_last) for t in (grad, x, weight, offset, mask))
        return backward(*each, bias, *options, True)

    def autocast():
        with torch.autocast(device, torch.bfloat16):
            return autograd(vision, PLAIN, *tensors)

    def empty():
        return backward(grad[:0], x[:0], weight, offset[:0], mask[:0], bias, *options, True)

    def unused_mask():
        return backward(grad, x, weight, offset, x.new_ones(3, 1), bias, *options, False)

    for call in (channels_last, autocast, empty, unused_mask):
        with enabled() if call is empty else reaching(OP):
            ours = call()
        torch.testing.assert_close(ours, call(), check_stride=call is not empty, rtol=1e-3, atol=1e-3)

    def double_backward():
        leaf = x.clone().requires_grad_()
        (first,) = torch.autograd.grad(
            vision.deform_conv2d(leaf, offset, weight, **PLAIN), leaf, grad, create_graph=True
        )
        first.sum().backward()

    assert_same_exception(double_backward)
    assert_same_exception(lambda: backward(grad, x, weight.double(), offset, mask, bias, *options, True))


def test_numpy_arrays_and_named_errors():
    grad, x = np.ones((1, 2, 4, 2, 2), np.float32), np.ones((1, 2, 3, 3), np.float32)
    offset = np.zeros((1, 8, 2, 2), np.float32)
    grad_input, _, grad_mask, columns = ops.deform_unfold_backward(grad, x, offset, kernel_size=(2, 2))
    assert (
        grad_input[0, 1].tolist() == [[1, 2, 1], [2, 4, 2], [1, 2, 1]] and grad_mask is None and columns.all()
    )
    for arrays, options, words in [
        ((grad, x, offset), {"stride": (1, 0)}, "the stride is 0"),
        ((grad, x, offset), {"dilation": (3, 1)}, "reaches over 4 pixels"),
        ((grad, x, offset[:, :6]), {}, "make 0 groups"),
        ((grad, x, offset, offset), {}, "dimension 1 of mask has size 8, and needs 4"),
        ((grad[0], x, offset), {}, "grad_columns has 4 dimensions"),
    ]:
        with pytest.raises(ValueError, match=words):
            ops.deform_unfold_backward(*arrays, kernel_size=(2, 2), **options)


@needs_gpu
def test_it_repeats_where_stock_varies_and_equals_the_cpu(vision):
    tensors = draw(PLAIN, "cuda", shape=(4, 24, 40, 50), offset_groups=2)
    with reaching(OP, "cuda"):
        first = autograd(vision, PLAIN, *tensors)
        assert all(all(map(torch.equal, first, autograd(vision, PLAIN, *tensors))) for _ in range(3))
    stock = autograd(vision, PLAIN, *tensors)[0]
    assert any(not torch.equal(stock, autograd(vision, PLAIN, *tensors)[0]) for _ in range(20))
    _, x, offset, _, _, mask = tensors
    arrays = torch.randn(4, 24, TAPS, *offset.shape[2:]), x, offset + torch.rand_like(offset), mask
    cpu, gpu = (
        ops.deform_unfold_backward(*(each.to(device) for each in arrays), kernel_size=KERNEL, **PLAIN)
        for device in ("cpu", "cuda")
    )
    assert all(map(torch.equal, cpu, (each.cpu() for each in gpu)))
