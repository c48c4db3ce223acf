import math
import random
from functools import partial

import numpy as np
import plane_testing as planes
import pytest
import torch
import torch.nn.functional as F
from kernel_testing import FLOATS, assert_same_exception, bits, each_device, enabled, needs_gpu, reaching

import samebits.ops
from samebits.torch.kernels import _bad_indices

aten = torch.ops.aten
AVERAGE, ADAPTIVE, MAXIMUM = "avg_pool_backward", "adaptive_avg_pool_backward", "max_pool_backward"


def fractional(x, kernel_size, output_size):
    """The same windows at each call, on each device and in each dtype."""
    axes = len(output_size)
    batch = x.shape[0] if x.dim() == axes + 2 else 1
    samples = torch.full((batch, x.shape[-axes - 1], axes), 0.375, dtype=x.dtype, device=x.device)
    pool = getattr(F, f"fractional_max_pool{axes}d")
    return pool(x, kernel_size, output_size, _random_samples=samples)


POOLS = {
    "adaptive_avg_1d": (ADAPTIVE, 1, partial(F.adaptive_avg_pool1d, output_size=3)),
    "adaptive_avg_2d": (ADAPTIVE, 2, partial(F.adaptive_avg_pool2d, output_size=(3, 4))),
    "adaptive_avg_3d": (ADAPTIVE, 3, partial(F.adaptive_avg_pool3d, output_size=(3, 4, 7))),
    "avg_3d": (AVERAGE, 3, partial(F.avg_pool3d, kernel_size=3, stride=2, padding=1)),
    "adaptive_max_1d": (MAXIMUM, 1, partial(F.adaptive_max_pool1d, output_size=3)),
    "adaptive_max_2d": (MAXIMUM, 2, partial(F.adaptive_max_pool2d, output_size=(3, 4))),
    "adaptive_max_3d": (MAXIMUM, 3, partial(F.adaptive_max_pool3d, output_size=(3, 4, 7))),
    "max_3d": (MAXIMUM, 3, partial(F.max_pool3d, kernel_size=3, stride=2, padding=1)),
    "fractional_2d": (MAXIMUM, 2, partial(fractional, kernel_size=3, output_size=(3, 3))),
    "fractional_3d": (MAXIMUM, 3, partial(fractional, kernel_size=2, output_size=(3, 3, 3))),
}
each_rank = pytest.mark.parametrize("axes", [1, 2, 3])


def draws(*seed):
    torch.manual_seed(0)
    draw = random.Random(str(seed))
    return [(draw, dtype) for dtype in FLOATS * 6]


def draw_windows(draw):
    kernel = [draw.choice([1, 2, 3, 3, 4]) for _ in range(3)]
    return {
        "kernel_size": kernel,
        "stride": [draw.choice([1, 2, 2, 3, 5]) for _ in kernel],
        "padding": [draw.randint(0, size // 2) for size in kernel],
        "ceil_mode": draw.random() < 0.5,
    }


@each_device
@each_rank
@pytest.mark.parametrize(("kind", "op"), [("avg", ADAPTIVE), ("max", MAXIMUM)])
def test_error_bound_of_adaptive_pooling(device, axes, kind, op):
    for draw, dtype in draws(axes, kind):
        sizes = [draw.choice([1, 2, 3, 7, 8, 12, 33, 64][: 9 - axes]) for _ in range(axes)]
        outputs = [draw.choice([2, 3, 5, 6, 13]) for _ in sizes]
        taps = [-(-new // old) + 1 for old, new in zip(sizes, outputs, strict=True)]
        c = math.prod(taps) if kind == "max" else math.prod(taps[:-1]) + taps[-1] + 4
        forward = partial(getattr(F, f"adaptive_{kind}_pool{axes}d"), output_size=outputs)
        planes.check_against_float64(op, forward, planes.draw_input(draw, sizes, dtype, device), c)


@each_device
def test_error_bound_of_avg_pool3d(device):
    for draw, dtype in draws("avg") * 2:
        options = draw_windows(draw)
        options["count_include_pad"] = draw.random() < 0.5
        options["divisor_override"] = draw.choice([None, None, 3, -7])
        x = planes.draw_input(draw, [draw.choice([4, 5, 8, 11]) for _ in range(3)], dtype, device)

        def forward(x, options=options):
            if x.is_cuda or x.dtype.itemsize > 2:
                return F.avg_pool3d(x, **options)
            return F.avg_pool3d(x.float(), **options).to(x.dtype)  # Stock has no such kernel.

        deep, high, wide = options["kernel_size"]
        planes.check_against_float64(AVERAGE, forward, x, deep * high + wide + 4)


@each_device
def test_error_bound_of_max_pool3d(device):
    for draw, dtype in draws("max") * 2:
        options = draw_windows(draw) | {"dilation": [draw.choice([1, 1, 2]) for _ in range(3)]}
        x = planes.draw_input(draw, [draw.choice([7, 8, 11, 20]) for _ in range(3)], dtype, device)
        planes.check_against_float64(
            MAXIMUM, partial(F.max_pool3d, **options), x, math.prod(options["kernel_size"])
        )


@each_device
@pytest.mark.parametrize("name", POOLS)
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_behaves_as_stock(device, name):
    torch.manual_seed(0)
    op, axes, forward = POOLS[name]
    x = torch.randn(2, 4, *[7, 6, 5][:axes], device=device)
    planes.check_layouts(op, forward, x)
    planes.check_extremes(op, forward, x)
    planes.check_transforms(op, forward, x[:1, :1].double())
    for dtype in FLOATS[: 1 if name == "avg_3d" and device == "cpu" else 3]:
        planes.check_rms(op, forward, torch.randint(99, (8, 16, *x.shape[2:]), device=device).to(dtype))


@each_device
def test_area_interpolation_is_adaptive_pooling(device):
    x = torch.zeros(2, 3, 11, 9, device=device)
    planes.check_against_float64(ADAPTIVE, partial(F.interpolate, size=(4, 5), mode="area"), x, c=8)


@each_device
@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, planes.channels_last])
@pytest.mark.parametrize("spread", [1, 5, 70 * 90])
def test_any_indices_are_summed_in_row_major_order(device, layout, spread):
    torch.manual_seed(0)
    grad, indices = torch.randn(2, 3, 40, 50), torch.randint(spread, (2, 3, 40, 50)) * (70 * 90 // spread)
    expected = np.zeros((6, 70 * 90), np.float32)
    np.add.at(expected, (np.arange(6)[:, None], indices.view(6, -1).numpy()), grad.view(6, -1).numpy())
    x = layout(torch.empty(2, 3, 70, 90, device=device))
    with reaching(MAXIMUM):
        ours = aten.adaptive_max_pool2d_backward(grad.to(device), x, indices.to(device))
    assert bits(ours) == bits(torch.from_numpy(expected).view(x.shape))


@each_device
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("channels", [3, 32, 45])
@pytest.mark.parametrize("shared", [0, 3])
def test_16_bit_terms_are_rounded_once_whether_or_not_any_meet(device, dtype, channels, shared):
    torch.manual_seed(0)
    x = torch.randn(2, channels, 5, 41, 37)
    pooled, indices = F.max_pool3d(x, 2, return_indices=True)
    grad = torch.randn_like(pooled).to(dtype)
    grad[..., 0, 0], grad[..., 1, 0] = -0.0, torch.inf
    indices.flatten(2)[..., indices[0, 0].numel() - shared :] = 0
    expected = np.zeros((2 * channels, 5 * 41 * 37), np.float32)
    places = np.arange(2 * channels)[:, None], indices.flatten(2).flatten(0, 1).numpy()
    np.add.at(expected, places, grad.flatten(2).flatten(0, 1).float().numpy())
    grad, x, indices = (planes.channels_last(each.to(device)) for each in (grad, x.to(dtype), indices))
    with reaching(MAXIMUM):
        ours = aten.max_pool3d_with_indices_backward(grad, x, [2], [2], [0], [1], False, indices)
    assert torch.equal(
        ours.cpu().view(torch.int16), torch.tensor(expected).to(dtype).view(torch.int16).view(x.shape)
    )


@each_device
@pytest.mark.parametrize("fill", [torch.nan, -torch.inf])
def test_windows_with_no_finite_maximum(device, fill):
    x = torch.randn(1, 2, 6, 6, 6, device=device)
    x[0, 0, :4] = fill
    planes.check_against_float64(MAXIMUM, POOLS["max_3d"][2], x, c=8)


@each_device
def test_bad_indices_follow_the_policy(device):
    grad, indices = torch.tensor([[[1.0, 2, 4, 8]]], device=device), torch.tensor([[[-1, 1, 3, 2**40]]])
    backward = partial(samebits.ops.max_pool_backward, grad, indices.to(device), [3])
    assert backward(bad_index="drop").tolist() == [[[0, 2, 0]]]
    assert backward(bad_index="clip").tolist() == [[[1, 2, 12]]]
    with pytest.raises(IndexError, match="out of range"):
        backward().cpu()
        _bad_indices.raise_if_any()


@each_device
@each_rank
def test_unpooling_keeps_the_last_of_equal_indices(device, axes):
    sizes, unpool = [4, 3, 5][:axes], getattr(F, f"max_unpool{axes}d")
    for draw, dtype in draws(axes)[:12]:
        x = planes.draw_input(draw, sizes, dtype, device).requires_grad_()
        pixels = math.prod(sizes) << axes
        indices = torch.randint(pixels // 2, x.shape, device=device)
        rows, places = x.detach().flatten(-axes), indices.flatten(-axes)
        expected = rows.new_zeros(*rows.shape[:-1], pixels)
        for i in range(rows.shape[-1]):
            expected.scatter_(-1, places[..., i, None], rows[..., i, None])
        stock = unpool(x, indices, 2)
        grad = torch.randn_like(stock)
        with reaching("scatter_elements"):
            ours = unpool(x, indices, 2)
            assert torch.equal(*(torch.autograd.grad(y, x, grad)[0] for y in (ours, stock)))
        assert torch.equal(ours.flatten(-axes), expected)
        assert ours.stride() == stock.stride() or 1 in x.shape


@each_device
def test_unpooling_names_what_is_wrong(device):
    x = torch.ones(1, 1, 1, 1, device=device)
    with enabled(), pytest.raises(RuntimeError, match="needs int64 indices"):
        F.max_unpool2d(x, x.int(), 2)
    with enabled(), pytest.raises(RuntimeError, match="needs positive strides"):
        aten.max_unpool3d(x, x.long(), [2] * 3, [0] * 3, [0] * 3)
    with enabled(), pytest.raises(RuntimeError, match="out of range"):
        F.max_unpool2d(x, torch.full_like(x, 4, dtype=torch.int64), 2).cpu()
        _bad_indices.raise_if_any()


@each_device
def test_out_forms(device):
    x = torch.randn(2, 3, 4, 4, 4, device=device)
    grad, indices = F.adaptive_max_pool3d(x, 2, return_indices=True)
    two, none = [2] * 3, [0] * 3
    for op, name, out_name, arguments in [
        (ADAPTIVE, "_adaptive_avg_pool2d_backward", "out", (grad[0], x[0, :, :2])),
        (ADAPTIVE, "_adaptive_avg_pool3d_backward", "out", (grad, x)),
        (ADAPTIVE, "adaptive_avg_pool3d_backward", "grad_input", (grad, x)),
        (AVERAGE, "avg_pool3d_backward", "grad_input", (grad, x, two, two, none, False, True, None)),
        (MAXIMUM, "adaptive_max_pool3d_backward", "grad_input", (grad, x, indices)),
        (MAXIMUM, "fractional_max_pool3d_backward", "grad_input", (grad, x, two, two, indices)),
        (
            MAXIMUM,
            "max_pool3d_with_indices_backward",
            "grad_input",
            (grad, x, two, [], [0], [1], False, indices),
        ),
        ("scatter_elements", "max_unpool3d", "out", (grad, indices, [4] * 3, two, none)),
    ]:
        call = partial(getattr(getattr(aten, name), out_name), *arguments)
        expected, out = call(**{out_name: x.new_empty(0)}), x.new_empty(0)
        with reaching(op):
            assert call(**{out_name: out}) is out
        torch.testing.assert_close(out, expected)


@each_device
def test_bad_arguments_raise_as_in_stock(device):
    x = torch.zeros(1, 2, 4, 4, 4, device=device)
    grad, indices = F.adaptive_max_pool3d(x, 2, return_indices=True)
    for call in [
        lambda: aten.avg_pool3d_backward(grad, x, [2], [1], [0], False, True, None),
        lambda: aten.avg_pool3d_backward(grad, x, [2], [2], [0], False, True, 0),
        lambda: aten.avg_pool3d_backward(grad, x, [2, 2], [2], [0], False, True, None),
        lambda: aten.max_pool3d_with_indices_backward(grad, x, [2], [0], [0], [1], False, indices),
        lambda: aten.max_pool3d_with_indices_backward(grad, x, [2], [2], [0], [1], False, indices[:, :1]),
        lambda: aten.adaptive_max_pool3d_backward(grad.double(), x, indices),
        lambda: aten.fractional_max_pool2d_backward(grad[0], x[0, :, :2], [2, 2], [2, 3], indices[0]),
        lambda: aten._adaptive_avg_pool2d_backward(grad[0].double(), x[0]),
    ]:
        if device == "cpu":
            assert_same_exception(call)
        else:  # Some of stock's kernels refuse, under its deterministic flag, before they look.
            with enabled(), pytest.raises(RuntimeError):
                call()


@needs_gpu
@pytest.mark.parametrize(
    "forward",
    [
        partial(F.adaptive_avg_pool3d, output_size=23),
        partial(F.adaptive_max_pool3d, output_size=23),
        partial(F.avg_pool3d, kernel_size=3, stride=2, padding=1),
        partial(F.max_pool3d, kernel_size=3, stride=1),
        lambda x: F.max_pool3d(x, 3, 1, return_indices=True)[0],
        partial(fractional, kernel_size=4, output_size=(20, 20, 20)),
    ],
)
def test_cures_the_race(forward):
    x = torch.randn(4, 8, 32, 32, 32, device="cuda")
    planes.check_cures_the_race(partial(planes.gradient, forward, x, torch.randn_like(forward(x))))


@needs_gpu
def test_cures_the_race_in_unpooling():
    x = torch.randn(4, 8, 128, 128, device="cuda")
    planes.check_cures_the_race(partial(F.max_unpool2d, x, torch.randint_like(x, 999, dtype=torch.int64), 2))


@each_rank
def test_on_numpy(axes):
    torch.manual_seed(0)
    x, options = torch.randn(2, 3, *[7, 6, 8][:axes]), {"kernel_size": 3, "stride": 2, "ceil_mode": True}
    pooled, indices = getattr(F, f"max_pool{axes}d")(x, return_indices=True, **options)
    grad, sizes, ops = torch.randn_like(pooled), x.shape[2:], samebits.ops
    for name, arguments, result in [
        ("avg", options, ops.avg_pool_backward(grad.numpy(), sizes, **options)),
        (
            "adaptive_avg",
            {"output_size": grad.shape[2:]},
            ops.adaptive_avg_pool_backward(grad.numpy(), sizes),
        ),
        ("max", options, ops.max_pool_backward(grad.numpy(), indices.int().numpy(), sizes)),
    ]:
        expected = planes.gradient(partial(getattr(F, f"{name}_pool{axes}d"), **arguments), x, grad)
        torch.testing.assert_close(torch.from_numpy(result), expected)


def test_argument_errors_name_the_cause():
    grad, indices, ops = np.zeros((1, 1, 4)), np.zeros((1, 1, 4), np.int64), samebits.ops
    for words, call in {
        "has 3 windows, but grad_output has size 4": partial(ops.avg_pool_backward, grad, [7], kernel_size=2),
        "kernel size 2 and stride 0": partial(ops.avg_pool_backward, grad, [8], kernel_size=2, stride=0),
        "half the kernel size": partial(ops.avg_pool_backward, grad, [4], kernel_size=2, padding=2),
        "the divisor is 0": partial(ops.avg_pool_backward, grad, [8], kernel_size=2, divisor=0),
        "have 3 and 4 dimensions": partial(ops.adaptive_avg_pool_backward, grad, [8, 8]),
        "dimension 2 is empty": partial(ops.adaptive_avg_pool_backward, grad, [0]),
        "is not float32": partial(ops.adaptive_avg_pool_backward, indices, [8]),
        "grad_output's shape": partial(ops.max_pool_backward, grad, indices[0], [8]),
        "not int32 or int64": partial(ops.max_pool_backward, grad, grad, [8]),
    }.items():
        with pytest.raises((ValueError, NotImplementedError), match=words):
            call()
