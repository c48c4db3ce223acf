"""Started plainly: `enable()` and `disable()`, before and after JAX has started. The argument is a folder."""

import os
import sys
from pathlib import Path

import jax
import numpy as np
from probing import assert_same_bits, by_our_op, served

import samebits

DUMPS = Path(sys.argv[1])
USERS_FLAGS = f"--xla_dump_to={DUMPS} --xla_gpu_deterministic_ops=false --xla_gpu_autotune_level=2"
USERS_FLAGS += " --xla_gpu_enable_scatter_determinism_expander=true --xla_disable_hlo_passes=cse"
os.environ["XLA_FLAGS"] = USERS_FLAGS
jax.config.update("jax_compilation_cache_dir", str(DUMPS / "cache"))

RANDOM = np.random.default_rng(0)
ROWS, IDS = RANDOM.standard_normal((2000, 6), np.float32), RANDOM.integers(0, 5, 2000, np.int32)
OURS = by_our_op(np.zeros((5, 6), np.float32), ROWS, IDS)


def segment_sum(rows):
    return jax.ops.segment_sum(rows, IDS, 5)


def options_of_latest():
    """What XLA says that it compiled with, where that is not its default."""
    return max(DUMPS.glob("*segment_sum*.debug_options")).read_text()


jitted = jax.jit(segment_sum)
for _ in range(2):
    samebits.enable(keep_listing_order=True)
    with served(2):
        assert_same_bits(jitted(ROWS), OURS)
        assert_same_bits(segment_sum(ROWS), OURS)
    held = options_of_latest()
    assert "xla_gpu_deterministic_ops: true" in held and "xla_gpu_autotune_level: 2" in held, held
    assert "autotune_cache_dir" not in held, held
    assert os.environ["XLA_FLAGS"] == USERS_FLAGS

    samebits.disable()
    with served(0):
        stock = np.asarray(jitted(ROWS))
        assert_same_bits(segment_sum(ROWS), stock)
    assert stock.tobytes() != OURS.tobytes()
    free = options_of_latest()
    assert "xla_gpu_deterministic_ops: true" not in free and "autotune_cache_dir" in free, free
    assert 'passes: "cse"' in held and 'passes: "scatter_determinism_expander"' in held, held
    assert 'passes: "scatter_determinism_expander"' not in free
    assert ("enable_scatter_determinism" in held) != ("enable_scatter_determinism" in free)

samebits.enable(keep_listing_order=True)
asked = {"xla_gpu_exclude_nondeterministic_ops": False, "xla_gpu_autotune_level": 1}
assert_same_bits(jax.jit(segment_sum, compiler_options=asked)(ROWS), OURS)
held = options_of_latest()
assert "xla_gpu_exclude_nondeterministic_ops: true" in held and "xla_gpu_autotune_level: 1" in held, held
