"""The GPU chooses a way to scatter by the sizes, and by a sample of the indices. All give the CPU's bits."""

import pytest
import torch
from kernel_testing import needs_gpu

from samebits import ops

pytestmark = needs_gpu


def uniform(count, limit):
    return torch.randint(limit, (count,))


def log_uniform(count, limit):
    return (limit ** torch.rand(count)).long() - 1


def hidden_hot_key(count, limit):
    """It keeps out of the entries that are sampled."""
    index = torch.where(torch.rand(count) < 0.9, limit // 2, uniform(count, limit))
    index[torch.arange(2048) * 0x9E3779B1 % 2**32 * count >> 32] = uniform(2048, limit)
    return index


SPREADS = {
    "uniform": uniform,
    "skewed": log_uniform,
    "sorted": lambda count, limit: log_uniform(count, limit).sort().values,
    "equal": lambda count, limit: torch.full((count,), limit - 1),
    "mostly dropped": lambda count, limit: uniform(count, 9 * limit),
    "hidden": hidden_hot_key,
}
# Around a tile, a level of chunks, the longest short sort, the tiles that a block lists at once, and
# the keys whose states fit in shared memory.
SIZES = [(4096, 1), (4097, 4000), (16_385, 7), (70_001, 70_001), (90_000, 700_000), (524_288, 300)]
SIZES += [(524_289, 40), (2_500_003, 200_003), (5_000_000, 4_000_000), (7_000_001, 7_000_000)]


def assert_equal_on_both(target, source, index, **options):
    on_cpu = ops.scatter_rows(target, source, index, bad_index="drop", **options)
    on_gpu = ops.scatter_rows(target.cuda(), source.cuda(), index.cuda(), bad_index="drop", **options)
    assert torch.equal(on_gpu.cpu().view(torch.uint8), on_cpu.view(torch.uint8)), options


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize(("count", "limit"), SIZES)
def test_each_way_has_the_cpus_bits(count, limit, spread, width):
    torch.manual_seed(count)
    target, source, index = (
        torch.randn(limit, width),
        torch.randn(count, width),
        SPREADS[spread](count, limit),
    )
    assert_equal_on_both(target, source, index, alpha=-0.3)
    assert_equal_on_both(target.bfloat16(), source.bfloat16(), index.int(), reduction="mean")
    assert_equal_on_both(target, 1 + source / 999, index, reduction="product", include_target=False)
    assert_equal_on_both(target.half(), source.half(), index, reduction="max")
    assert_equal_on_both(target, source, index, reduction="assign")


@pytest.mark.parametrize("reduction", ["sum", "assign"])
@pytest.mark.parametrize("shape", [(), (5,)])
def test_an_empty_target_drops_every_entry(shape, reduction):
    target, source = torch.zeros(0, *shape).cuda(), torch.ones(3, *shape).cuda()
    result = ops.scatter_elements(target, source, source.long(), reduction=reduction, bad_index="drop")
    torch.cuda.synchronize()
    assert result.shape == target.shape
