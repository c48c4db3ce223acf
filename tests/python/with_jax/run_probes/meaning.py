"""Under a run: JAX's ways to scatter and its transformations reach our kernel, and keep their meaning."""

import re
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.ndimage import map_coordinates
from probing import assert_same_bits, by_our_op, run_checks, served

RANDOM = np.random.default_rng(0)
# Each row gets many chunks of terms, so that our order can be told from a plain loop's.
IDS = RANDOM.integers(0, 5, 2000, np.int32)
ROWS = RANDOM.standard_normal((2000, 6), np.float32)
ZEROS = np.zeros((5, 6), np.float32)
SUMS = by_our_op(ZEROS, ROWS, IDS)


def segment_sum(rows, ids):
    return jax.ops.segment_sum(rows, ids, 5)


def in_a_plain_loop(target, source, index):
    result = target.astype(np.float64)
    np.add.at(result, index, source)
    return result


def check_segment_sums_and_indexing():
    in_order = ZEROS.copy()
    np.add.at(in_order, IDS, ROWS)
    assert in_order.tobytes() != SUMS.tobytes()
    np.testing.assert_allclose(SUMS, in_a_plain_loop(ZEROS, ROWS, IDS), atol=1e-4)
    zeros = jnp.asarray(ZEROS)
    for scatter in (
        lambda: segment_sum(ROWS, IDS),
        lambda: jax.jit(segment_sum)(ROWS, IDS),
        lambda: zeros.at[IDS].add(ROWS),
        lambda: zeros.at[IDS - 5].add(ROWS),
        lambda: zeros.T.at[:, IDS].add(ROWS.T).T,
        lambda: jax.jit(jax.grad(lambda table: (table[IDS] * ROWS).sum()))(zeros),
        lambda: jax.jit(jax.grad(lambda table: (jnp.take(table, IDS, axis=0) * ROWS).sum()))(zeros),
    ):
        with served(1):
            assert_same_bits(scatter(), SUMS)


def check_indices_out_of_range():
    ids, ones = np.array([-7, -5, -1, 0, 0, 4, 5, 9]), np.ones(8, np.float32)
    for scatter, expected in (
        (lambda: jnp.zeros(5).at[ids].add(ones), [3, 0, 0, 0, 2]),
        (lambda: jnp.zeros(5).at[ids].add(ones, mode="clip"), [4, 0, 0, 0, 4]),
        (lambda: jnp.zeros(5).at[ids].add(ones, wrap_negative_indices=False), [2, 0, 0, 0, 1]),
        (lambda: segment_sum(ones, ids), [2, 0, 0, 0, 1]),
        (lambda: jnp.zeros((5, 4)).at[ids, 1:3].add(1).sum(axis=0), [0, 5, 5, 0]),
    ):
        with served(1):
            assert jax.jit(scatter)().tolist() == expected


def check_control_flow_and_derivatives():
    def scanned(rows, ids):
        return lax.scan(lambda total, part: (total.at[part[1]].add(part[0]), None), ZEROS, (rows, ids))[0]

    with served(2):
        first = by_our_op(ZEROS, ROWS[:1000], IDS[:1000])
        got = jax.jit(scanned)(ROWS.reshape(2, 1000, 6), IDS.reshape(2, 1000))
        assert_same_bits(got, by_our_op(first, ROWS[1000:], IDS[1000:]))
    with served(1):
        branch = jax.jit(lambda which: lax.cond(which, segment_sum, lambda *_: ZEROS, ROWS, IDS))
        assert_same_bits(jax.device_get([branch(True), branch(False)]), [SUMS, ZEROS])
    with served(2):
        got = jax.jit(lambda rows: jax.jvp(lambda each: segment_sum(each, IDS), [rows], [2 * rows]))(ROWS)
        assert_same_bits(jax.device_get(got), [SUMS, 2 * SUMS])
    with served(1):
        gradient = jax.jit(jax.grad(lambda rows: (jax.checkpoint(segment_sum)(rows, IDS) ** 2).sum()))
        assert_same_bits(gradient(ROWS), 2 * SUMS[IDS])


def check_aliasing():
    def add(table, rows):
        return table.at[IDS].add(rows)

    kept, given = jnp.array(ZEROS), jnp.array(ZEROS)
    address = given.unsafe_buffer_pointer()
    assert_same_bits(jax.jit(add)(kept, ROWS), SUMS)
    assert_same_bits(kept, ZEROS)
    result = jax.jit(add, donate_argnums=0)(given, ROWS)
    assert_same_bits(result, SUMS)
    assert given.is_deleted() and result.unsafe_buffer_pointer() == address

    # One array as the operand and as the updates, or as the indices.
    order = np.array([1, 1, 2, 0, 3], np.int32)
    doubled = by_our_op(2 * SUMS, 2 * SUMS, order)
    twice = by_our_op(doubled, doubled, order)

    def into_itself(table):
        return table.at[order].add(table)

    def by_itself(ids):
        return lax.scatter(ids, ids[:, None], jnp.arange(5), lax.ScatterDimensionNumbers((), (0,), (0,)))

    with served(6):
        assert_same_bits(jax.jit(lambda table: into_itself(2 * table))(SUMS), doubled)
        assert_same_bits(jax.jit(into_itself, donate_argnums=0)(jnp.array(2 * SUMS)), doubled)
        assert_same_bits(lax.fori_loop(0, 2, lambda _, table: into_itself(table), 2 * SUMS), twice)
        assert_same_bits(jax.jit(lambda: into_itself(jnp.ones((5, 6))))()[:, 0], np.float32([2, 3, 2, 2, 1]))
        assert jax.jit(by_itself, donate_argnums=0)(jnp.array(order)).tolist() == [3, 1, 2, 4, 3]


def check_gradients_of_several_reads_are_one_scatter():
    points = RANDOM.uniform(0, 7, (2, 300)).astype(np.float32)
    expected = np.zeros((8, 8))
    for corner in np.ndindex(2, 2):
        at = np.floor(points).astype(int) + np.reshape(corner, (2, 1))
        np.add.at(expected, tuple(at), np.prod(1 - abs(points - at), axis=0))
    gradient = jax.grad(lambda image, points: map_coordinates(image, list(points), order=1).sum())
    with served(2):
        np.testing.assert_allclose(jax.jit(gradient)(jnp.ones((8, 8)), points), expected, 1e-5)
        mapped = jax.jit(jax.vmap(gradient))(jnp.ones((2, 8, 8)), np.stack([points, points[::-1]]))
        np.testing.assert_allclose(mapped, [expected, expected.T], 1e-5)

    def parts(rows):
        return segment_sum(rows[:700], IDS[:700]), segment_sum(rows[700:], IDS[700:])

    with served(1):
        assert_same_bits(jax.jit(lambda rows: jnp.add(*parts(rows)))(ROWS), SUMS)
    first, second = (by_our_op(ZEROS, ROWS[part], IDS[part]) for part in (np.s_[:700], np.s_[700:]))
    with served(4):
        also_read = jax.jit(lambda rows: (lambda a, b: (a + b, a))(*parts(rows)))
        assert_same_bits(jax.device_get(also_read(ROWS)), [first + second, first])
        onto_ones = jax.jit(lambda rows: parts(rows)[0] + jnp.ones((5, 6)).at[IDS[700:]].add(rows[700:]))
        assert_same_bits(onto_ones(ROWS), first + by_our_op(ZEROS + 1, ROWS[700:], IDS[700:]))


def check_joined_lists_of_single_elements_come_as_one_array():
    rows, columns = RANDOM.integers(-7, 8, (2, 90, 4), np.int32)
    values = RANDOM.standard_normal((90, 4), np.float32)

    def onto_zeros(rows, columns, values):
        return jnp.zeros((5, 6)).at[rows, columns].add(values)

    def in_parts(*lists):
        first, second, third = (
            onto_zeros(*(each[a:b] for each in lists)) for a, b in pairwise([0, 9, 70, 90])
        )
        return first + second + third

    (call,) = re.findall(
        r'custom-call\((.*?)\), custom_call_target="samebits_scatter"',
        jax.jit(in_parts).lower(rows, columns, values).compile().as_text(),
    )
    assert call.count("%") == 2, call
    with served(2):
        assert_same_bits(*(jax.jit(each)(rows, columns, values) for each in (in_parts, onto_zeros)))


def check_forms_that_stay_with_xla():
    whole = np.round(ROWS * 4)
    expected = in_a_plain_loop(ZEROS, whole, IDS)
    labels = IDS[:5, None]
    with served(0):
        assert (segment_sum(whole.astype(np.int32), IDS) == expected).all()
        assert jnp.full(2, 9).at[np.array([1, 1, 1])].subtract(np.array([1, 2, 4])).tolist() == [9, 2]
        assert (jax.ops.segment_max(ROWS, IDS, 5)[0] == ROWS[IDS == 0].max(axis=0)).all()
        assert jnp.ones(3).at[np.array([0, 0, 2])].apply(lambda x: 3 * x).tolist() == [9, 1, 3]
        assert jnp.ones(3).at[np.array([2, 0])].add(1, unique_indices=True).tolist() == [2, 1, 2]
        assert (segment_sum(ROWS[:0], IDS[:0]) == 0).all()
        picked = jax.jit(jax.grad(lambda logits: jnp.take_along_axis(logits, labels, axis=1).sum()))(ZEROS)
        assert (picked == np.eye(6)[labels[:, 0]]).all()


def check_keys_can_be_assigned():
    keys = jax.random.split(jax.random.key(0), 3)
    moved = keys.at[np.array([0, 0])].set(keys[1:])
    assert_same_bits(jax.random.key_data(moved), np.asarray(jax.random.key_data(keys))[[2, 1, 2]])


def check_what_is_exported_is_stock_and_runs_on_our_kernel():
    (count,) = jax.export.symbolic_shape("count")
    shapes = jax.ShapeDtypeStruct((count, 6), np.float32), jax.ShapeDtypeStruct((count,), np.int32)
    exported = jax.export.export(jax.jit(segment_sum), platforms=["cpu", "cuda"])(*shapes)
    assert "stablehlo.scatter" in exported.mlir_module() and "@samebits" not in exported.mlir_module()
    with served(1):
        assert_same_bits(exported.call(ROWS, IDS), SUMS)
    lowered = jax.jit(segment_sum).lower(ROWS, IDS)
    assert "samebits_scatter" in lowered.compile().as_text() and "@samebits" not in lowered.as_text()


def check_a_bad_call_gets_an_error():
    lists = dict.fromkeys(["input_batching_dims", "scatter_indices_batching_dims"], ())
    lists |= {"update_window_dims": [1], "inserted_window_dims": [0], "scattered_dims_to_operand_dims": [0]}
    lists |= {"index_vector_dim": [1]}

    def call(table=ZEROS, ids=IDS, aliases=((0, 0),), reduction="add", **changes):
        attributes = {name: np.array(dims, np.int64) for name, dims in (lists | changes).items()}
        function = jax.ffi.ffi_call("samebits_scatter", table, input_output_aliases=dict(aliases))
        return jax.jit(lambda *each: function(*each, reduction=reduction, **attributes))(table, ids, ROWS)

    assert_same_bits(call(), SUMS)
    assert_same_bits(call(SUMS, aliases=()), by_our_op(SUMS, ROWS, IDS))
    for changes, words in (
        ({"reduction": "divide"}, "the reduction is not"),
        ({"update_window_dims": [2]}, "lists dimension 2 of 2"),
        ({"ids": IDS[:9]}, "does not match the indices"),
        ({"table": ZEROS[:, :3]}, "does not fit in the operand"),
        ({"scattered_dims_to_operand_dims": [0, 1]}, "1 numbers for 2 dimensions"),
    ):
        try:
            np.asarray(call(**changes))
        except (ValueError, jax.errors.JaxRuntimeError) as error:
            assert "samebits: scatter: " in str(error) and words in str(error), error
        else:
            raise AssertionError(changes)


run_checks(globals())
