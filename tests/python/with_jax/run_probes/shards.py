"""Under a run: scatters on four CPU devices."""

import os

# As many scripts do, this overwrites the variable.
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.compute_on import compute_on
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from probing import assert_same_bits, by_our_op, run_checks, served

RANDOM = np.random.default_rng(0)
IDS = RANDOM.integers(0, 4, 2400, np.int32)
ROWS = RANDOM.standard_normal((2400, 6), np.float32)
ZEROS = np.zeros((4, 6), np.float32)
SUMS = by_our_op(ZEROS, ROWS, IDS)
BATCHES = ROWS.reshape(4, 600, 6), IDS.reshape(4, 600)
PARTS = np.stack([by_our_op(ZEROS, *batch) for batch in zip(*BATCHES, strict=True)])
AUTO, EXPLICIT = (
    jax.make_mesh((2, 2), ("x", "y"), (kind,) * 2) for kind in (AxisType.Auto, AxisType.Explicit)
)
ALL = P(("x", "y"))


def segment_sum(rows, ids):
    return jax.ops.segment_sum(rows, ids, 4)


@jax.jit
@jax.grad
def pool_gradient(images):
    return lax.reduce_window(images, -np.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME").sum()


@jax.jit
@jax.grad
def embedding_gradient(table, ids, rows):
    return (table.at[ids].get(out_sharding=ALL) * rows).sum()


def put(array, spec, mesh=AUTO):
    return jax.device_put(array, NamedSharding(mesh, spec))


def check_automatic_sharding_gives_the_bits_of_one_device():
    for of_rows, of_result in ((ALL, P()), (P("x", "y"), P("y")), (P(None, "y"), P(None, "y"))):
        function = jax.jit(segment_sum, out_shardings=NamedSharding(AUTO, of_result))
        with served(4):
            result = function(put(ROWS, of_rows), put(IDS, P(of_rows[0]))).block_until_ready()
        assert_same_bits(result, SUMS)


def check_joined_sums_of_single_elements_are_gathered_too():
    function = jax.jit(lambda a, b, ids: segment_sum(2 * a, ids) + segment_sum(2 * b, 3 - ids))
    lists = ROWS[:, 0], ROWS[:, 1], IDS
    expected = by_our_op(ZEROS[:, :1], 2 * ROWS[:, :2].T.reshape(-1, 1), np.concatenate([IDS, 3 - IDS]))
    with served(4):
        result = function(*(put(each, ALL) for each in lists)).block_until_ready()
    assert_same_bits(result, expected[:, 0])


def check_a_sharded_batch_is_not_gathered():
    for function, arguments, expected in (
        (jax.jit(jax.vmap(segment_sum)), BATCHES, PARTS),
        (pool_gradient, BATCHES[:1], np.asarray(pool_gradient(BATCHES[0]))),
    ):
        arguments = [put(each, ALL) for each in arguments]
        compiled = function.lower(*arguments).compile()
        assert "all-gather" not in compiled.as_text() and "all-reduce" not in compiled.as_text()
        with served(4):
            result = compiled(*arguments).block_until_ready()
        assert_same_bits(result, expected)
        assert result.addressable_shards[0].data.shape[0] == 1


def check_shard_map_and_pmap():
    with served(8):
        each = jax.shard_map(segment_sum, mesh=AUTO, in_specs=ALL, out_specs=ALL)
        assert_same_bits(jax.jit(each)(ROWS, IDS).reshape(4, 4, 6), PARTS)
        assert_same_bits(jax.pmap(segment_sum)(*BATCHES), PARTS)
    halves = [by_our_op(ZEROS, ROWS[half], IDS[half]) for half in (np.s_[:1200], np.s_[1200:])]
    partly = jax.shard_map(segment_sum, mesh=AUTO, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
    with served(4):
        result = jax.jit(partly)(put(ROWS, ALL), put(IDS, ALL)).block_until_ready()
    assert_same_bits(result, np.concatenate(halves))


def check_explicit_sharding():
    ids, rows = put(IDS, ALL, EXPLICIT), put(ROWS, ALL, EXPLICIT)
    with jax.set_mesh(EXPLICIT), served(4):
        table = put(ZEROS, P("x"), EXPLICIT)
        gradient = embedding_gradient(table, ids, rows).block_until_ready()
    assert gradient.sharding.is_equivalent_to(table.sharding, 2)
    assert_same_bits(gradient, SUMS)
    expected = np.asarray(pool_gradient(BATCHES[0]))
    with jax.set_mesh(EXPLICIT), served(4):
        assert_same_bits(pool_gradient(put(BATCHES[0], ALL, EXPLICIT)).block_until_ready(), expected)


def check_work_that_is_sent_to_the_host_stays_with_xla():
    whole = np.round(4 * ROWS)
    if jax.__version_info__ < (0, 11):
        on_host = compute_on("device_host")(jax.jit(segment_sum))
    else:
        on_host = compute_on(
            segment_sum, compute_type="device_host", out_memory_spaces=jax.memory.Space.Device
        )
    with served(0):
        assert (jax.jit(on_host)(whole, IDS) == by_our_op(ZEROS, whole, IDS)).all()


def check_partial_sums_stay_partial():
    """The gradient of a `reduced` table is each device's own share, which earlier versions cannot say."""
    if jax.__version_info__ < (0, 11, 2):
        return
    whole = np.round(4 * ROWS)
    ids, rows = put(IDS, ALL, EXPLICIT), put(whole, ALL, EXPLICIT)
    with jax.set_mesh(EXPLICIT):
        shares = embedding_gradient(jax.reshard(jnp.asarray(ZEROS), P(reduced={"x", "y"})), ids, rows)
        assert shares.sharding.spec.unreduced == {"x", "y"}
        assert (np.asarray(jax.reshard(shares, P())) == by_our_op(ZEROS, whole, IDS)).all()


run_checks(globals())
