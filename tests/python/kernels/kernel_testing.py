"""What the tests of our kernels share. They compare with stock in one process, so samebits comes and goes."""

import contextlib

import pytest
import torch

import samebits

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
FLOATS = [torch.float32, torch.bfloat16, torch.float16, torch.float64]


@contextlib.contextmanager
def enabled():
    samebits.enable()
    try:
        yield
    finally:
        samebits.disable()


@contextlib.contextmanager
def reaching(op, *paths):
    """Enables samebits, and fails unless the block runs `op`, on one of `paths` if any are given."""

    def count():
        return sum(calls for path, calls in samebits.kernel_calls()[op].items() if path in paths or not paths)

    before = count()
    with enabled():
        yield
    assert count() > before, f"{op} was not reached"


def tuned_path(device, dtype):
    return "cuda" if device == "cuda" else "reference" if dtype == torch.float64 else "simd"


def bits(tensor):
    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).tolist(), tensor.shape, tensor.dtype


def unit_roundoff(dtype):
    return torch.finfo(dtype).eps / 2


def assert_within_bound(result, exact, sum_of_magnitudes, c):
    """The contract's bound: c·u·Σ|terms| in the working precision, plus the final rounding.

    A float64 oracle is no better than a float64 result, so there it gets as much room again.
    """
    u = 2 * unit_roundoff(torch.float64) if result.dtype == torch.float64 else unit_roundoff(torch.float32)
    info = torch.finfo(result.dtype)
    rounding = unit_roundoff(result.dtype) * exact.abs().clamp(min=info.tiny)
    excess = (result.double().cpu() - exact).abs() - (c * u * sum_of_magnitudes + rounding) * 1.01
    assert result.shape == exact.shape
    assert (excess <= 0).all(), f"over the bound by {excess.max()}"


def assert_rms_no_worse(ours, stock, exact):
    """At most twice stock's RMS error, or 1 ulp."""

    def rms(values):
        return values.square().mean().sqrt()

    allowed = max(2 * rms(stock.double().cpu() - exact), torch.finfo(ours.dtype).eps * rms(exact))
    assert rms(ours.double().cpu() - exact) <= allowed


def assert_same_exception(call):
    """Stock's type, and its words, which its deterministic mode sometimes chooses differently."""
    with pytest.raises(Exception) as stock:
        call()
    with enabled(), pytest.raises(Exception) as ours:
        call()
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(Exception) as deterministic:
            call()
    finally:
        torch.use_deterministic_algorithms(False)
    assert ours.type == stock.type
    assert str(ours.value) in (str(stock.value), str(deterministic.value))
