import random

import pytest
import torch
import torch.nn.functional as F
from kernel_testing import (
    FLOATS,
    assert_rms_no_worse,
    assert_same_exception,
    assert_within_bound,
    bits,
    each_device,
    enabled,
    needs_gpu,
    reaching,
    tuned_path,
    unit_roundoff,
)

MODES = [
    *[(mode, axes, False) for mode in ("nearest", "nearest-exact") for axes in (1, 2, 3)],
    ("linear", 1, False),
    ("bilinear", 2, False),
    ("trilinear", 3, False),
    ("bicubic", 2, False),
    ("bilinear", 2, True),
    ("bicubic", 2, True),
]
each_mode = pytest.mark.parametrize(("mode", "axes", "antialias"), MODES)
LAYOUTS = {1: torch.contiguous_format, 2: torch.channels_last, 3: torch.channels_last_3d}


def draw_case(draw, mode, axes, antialias):
    """An input's shape and layout, and interpolate's options. Some factors give a size by rounding."""
    sizes = [draw.choice([1, 2, 3, 4, 7, 8, 15, 16, 17, 33][: 13 - 2 * axes]) for _ in range(axes)]
    options = {"mode": mode, "antialias": antialias}
    if draw.random() < 0.5:
        options["size"] = [draw.choice([1, 2, 5, 8, 19, size, 2 * size]) for size in sizes]
    else:
        factors = [draw.choice([0.3, 0.5, 1, 1.03, 1.03, 1.7, 2, 2.03, 4]) for _ in sizes]
        options["scale_factor"] = [
            f if size * f >= 1 else 1.03 for f, size in zip(factors, sizes, strict=True)
        ]
        options["recompute_scale_factor"] = draw.random() < 0.2
    if "nearest" not in mode:
        options["align_corners"] = draw.random() < 0.4
    layout = draw.choice([torch.contiguous_format, LAYOUTS[axes]])
    return (draw.choice([1, 2]), draw.choice([1, 3, 4, 17]), *sizes), layout, options


def gradient(x, grad, options):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(F.interpolate(x, **options), x, grad)[0]


def forward_matrix(shape, layout, dtype, device, options):
    """The weights that stock's forward pass really uses, read off by resizing one pixel at a time."""
    pixels = torch.eye(shape[2:].numel(), dtype=dtype, device=device).view(-1, 1, *shape[2:])
    pixels = pixels.expand(-1, *shape[1:]).contiguous(memory_format=layout)
    return F.interpolate(pixels, **options)[:, 0].flatten(1).double().cpu()


@each_device
@each_mode
def test_gradient_is_the_forward_pass_transposed(device, mode, axes, antialias):
    draw = random.Random(f"{mode}{axes}{antialias}")
    torch.manual_seed(0)
    for dtype in FLOATS * 15:
        shape, layout, options = draw_case(draw, mode, axes, antialias)
        x = torch.randn(shape, dtype=dtype, device=device).contiguous(memory_format=layout)
        working = torch.promote_types(dtype, torch.float32)
        if antialias and device == "cpu" and dtype != working:
            x = x.to(working)  # Stock has no such forward kernel.
        grad_layout = draw.choice([torch.contiguous_format, LAYOUTS[axes]])
        grad = torch.randn_like(F.interpolate(x, **options), memory_format=grad_layout)
        if antialias and device == "cpu" and grad.shape[-1] == 1:
            continue  # Here stock's forward pass disagrees with its own backward pass.
        with reaching("resize_backward", tuned_path(device, x.dtype)):
            ours = gradient(x, grad, options)
        assert ours.stride() == gradient(x, grad, options).stride() or 1 in shape

        matrix = forward_matrix(x.shape, layout, working, device, options)
        terms = grad.double().cpu().flatten(2)
        exact, magnitudes = terms @ matrix.T, terms.abs() @ matrix.abs().T
        # Stock's own weights are off by a few roundings of 1, and of the coordinate where it is not fused.
        slack = 0 if "nearest" in mode else 8 + 2 * max(shape[2:])
        touched = terms.abs() @ (matrix != 0).double().T + terms.abs().amax(2, keepdim=True)
        taps = (matrix != 0).sum(1).max()
        assert_within_bound(ours.flatten(2), exact, (taps + 4) * magnitudes + slack * touched, c=1)


@each_device
@each_mode
def test_error_bound_against_float64_where_coordinates_are_exact(device, mode, axes, antialias):
    torch.manual_seed(0)
    for dtype in FLOATS[:3]:
        for factor in (0.25, 0.5, 2, 8):
            shape = torch.Size((2, 5, *[[12], [12, 8], [4, 4, 4]][axes - 1]))
            options = {"mode": mode, "antialias": antialias, "scale_factor": factor}
            matrix = forward_matrix(shape, torch.contiguous_format, torch.float64, "cpu", options)
            sizes = [int(size * factor) for size in shape[2:]]
            grad = torch.randn(2, 5, *sizes, device=device).to(dtype)
            name = {"nearest-exact": f"_upsample_nearest_exact{axes}d"}.get(mode, f"upsample_{mode}{axes}d")
            op = getattr(torch.ops.aten, f"_{name}_aa_backward" if antialias else f"{name}_backward")
            with reaching("resize_backward"):
                ours = op(grad, sizes, shape, *([] if "nearest" in mode else [False]))
            terms = grad.double().cpu().flatten(2)
            c = (matrix != 0).sum(1).max() + 4
            assert_within_bound(ours.flatten(2), terms @ matrix.T, terms.abs() @ matrix.abs().T, c)


@each_device
@pytest.mark.parametrize("dtype", FLOATS[:3])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_rms_error_is_no_worse_than_stock(device, dtype, mode):
    torch.manual_seed(0)
    x = torch.zeros(2, 8, 37, 50, dtype=dtype, device=device)
    grad = torch.randn(2, 8, 150, 131, device=device).to(dtype)
    options = {"mode": mode, "size": (150, 131)}
    with enabled():
        ours = gradient(x, grad, options)
    exact = gradient(x.double().cpu(), grad.double().cpu(), options)
    assert_rms_no_worse(ours, gradient(x, grad, options), exact)


@needs_gpu
@each_mode
def test_cpu_and_gpu_give_the_same_bits(mode, axes, antialias):
    torch.manual_seed(0)
    x = torch.zeros(2, 6, *[13, 21, 9][:axes])
    options = {"mode": mode, "antialias": antialias, "size": [30, 11, 18][:axes]}
    grad = torch.randn_like(F.interpolate(x, **options))
    with reaching("resize_backward", "cuda"):
        assert bits(gradient(x, grad, options)) == bits(gradient(x.cuda(), grad.cuda(), options))


@needs_gpu
def test_cures_the_race_in_bilinear_upsampling():
    x, grad = torch.zeros(8, 16, 32, 32, device="cuda"), torch.randn(8, 16, 200, 200, device="cuda")
    options = {"mode": "bilinear", "size": (200, 200)}

    def repeats():
        return all(torch.equal(gradient(x, grad, options), gradient(x, grad, options)) for _ in range(10))

    assert not repeats()
    with enabled():
        assert repeats()


@each_device
@pytest.mark.parametrize("factor", [1.01, 2.01])
@pytest.mark.parametrize("input_layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("grad_layout", [torch.contiguous_format, torch.channels_last])
def test_nearest_follows_the_forward_kernel_that_the_inputs_layout_chose(
    device, factor, input_layout, grad_layout
):
    x = torch.arange(4 * 80 * 80.0, device=device).view(1, 4, 80, 80).contiguous(memory_format=input_layout)
    origins = F.interpolate(x, scale_factor=factor)
    grad = torch.randint_like(origins, 9, memory_format=grad_layout)
    expected = torch.bincount(origins.flatten().long(), grad.flatten(), x.numel()).view(x.shape)
    with reaching("resize_backward"):
        assert torch.equal(F.interpolate(x, scale_factor=factor), origins)
        assert torch.equal(gradient(x, grad, {"scale_factor": factor}), expected)


@each_device
def test_strides_are_stocks_for_expanded_and_sliced_gradients(device):
    x, options = torch.zeros(2, 8, 4, 4, device=device), {"mode": "bilinear", "scale_factor": 2}
    wide = torch.randn(2, 16, 8, 8, device=device).contiguous(memory_format=torch.channels_last)
    for grad in (torch.randn(2, 8, 1, 1, device=device).expand(2, 8, 8, 8), wide[:, :8], wide[:, ::2]):
        with reaching("resize_backward", tuned_path(device, x.dtype)):
            ours = gradient(x, grad, options)
        torch.testing.assert_close(ours, gradient(x, grad, options), check_stride=True)


@each_device
def test_non_finite_terms_and_overflow_show(device):
    x = torch.zeros(1, 1, 4, 4, dtype=torch.float16, device=device)
    grad = torch.ones(1, 1, 8, 8, dtype=torch.float16, device=device)
    options = {"mode": "bilinear", "scale_factor": 2}
    with enabled():
        assert gradient(x, grad * 30000, options).isinf().all()
        grad[0, 0, 3, 3] = torch.nan
        assert gradient(x, grad, options).isnan().nonzero()[:, 2:].tolist() == [
            [1, 1],
            [1, 2],
            [2, 1],
            [2, 2],
        ]


@each_device
def test_empty_expanded_and_out_forms(device):
    backward = torch.ops.aten.upsample_bilinear2d_backward
    sizes = ([6, 6], [2, 3, 3, 3], False)
    expanded = torch.randn(1, 3, 1, 1, device=device).expand(2, 3, 6, 6)
    with reaching("resize_backward"):
        assert backward(torch.empty(0, 3, 6, 6, device=device), [6, 6], [0, 3, 3, 3], False).shape == (
            0,
            3,
            3,
            3,
        )
        expected = backward(expanded.contiguous(), *sizes)
        assert bits(backward(expanded, *sizes)) == bits(expected)
        out = torch.empty(0, device=device)
        assert backward(expanded, *sizes, grad_input=out) is out
    assert bits(out) == bits(expected)
    torch.testing.assert_close(out, 4 * expanded[..., :3, :3], rtol=8 * unit_roundoff(torch.float32), atol=0)


@each_device
def test_double_backward_and_vmap(device):
    x = torch.randn(1, 2, 3, 4, dtype=torch.float64, device=device, requires_grad=True)

    def resize(x):
        return F.interpolate(x, size=(5, 7), mode="bilinear").square()

    stock = torch.func.jacrev(resize)(x)
    with reaching("resize_backward"):
        assert torch.autograd.gradgradcheck(resize, x)
        torch.testing.assert_close(torch.func.jacrev(resize)(x), stock)


@each_device
@pytest.mark.parametrize(
    ("shape", "dtype", "output_size", "input_size"),
    [
        ((1, 2, 4, 4), torch.float32, [4, 5], [1, 2, 2, 2]),
        ((1, 2, 4, 4), torch.float32, [4, 4], [1, 3, 2, 2]),
        ((1, 2, 4, 4), torch.float32, [4, 4], [1, 2, 0, 2]),
        ((1, 2, 4, 4), torch.float32, [4, 4], [1, 2, -1, 2]),
        ((1, 2, 4, 4), torch.float32, [4, 4], [1, 2, 2]),
        ((2, 4, 4), torch.float32, [4, 4], [1, 2, 2, 2]),
        ((1, 2, 4, 4), torch.int32, [4, 4], [1, 2, 2, 2]),
    ],
)
def test_bad_arguments_raise_as_in_stock(device, shape, dtype, output_size, input_size):
    grad = torch.zeros(shape, dtype=dtype, device=device)

    def call():
        return torch.ops.aten.upsample_nearest2d_backward(grad, output_size, input_size)

    if device == "cpu":
        assert_same_exception(call)
    else:
        with pytest.raises(RuntimeError):
            call()
        with enabled(), pytest.raises(RuntimeError, match="samebits: "):
            call()


@needs_gpu
def test_running_out_of_memory_raises_stocks_type():
    x = torch.zeros(1, 1, 1, 1, device="cuda", requires_grad=True).expand(1, 1, 2**15, 2**15)
    y = F.interpolate(x, size=(1, 1))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**31 / torch.cuda.mem_get_info()[1])
    try:
        with enabled(), pytest.raises(torch.OutOfMemoryError, match="samebits: CUDA out of memory"):
            y.backward()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
