"""`check` names the line of a fault in TensorFlow or Keras, and tells its kind."""

import importlib.util
import json
import os
from pathlib import Path

import pytest
from tf_checking import assert_blames, check, diff, record

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
needs_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

CASES = Path(__file__).parents[2] / "cases"


def test_an_unseeded_op_is_found_through_autograph_and_a_layer(launch):
    script = launch.write("""
        import keras
        import tensorflow as tf

        class Noise(keras.layers.Layer):
            def call(self, x):
                for _ in range(2):
                    x = x + tf.random.uniform(tf.shape(x))  # CULPRIT
                return x

        weight, noise, optimizer = keras.Variable([1.0, 2.0]), Noise(name="noise"), keras.optimizers.SGD()

        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(noise(tf.ones(2)) * weight)
            optimizer.apply(tape.gradient(loss, [weight]), [weight])

        step()
    """)
    for folder in "ab":
        record(launch, folder, script)
    report = diff(launch, "a", "b")
    assert_blames(report, script, "unseeded-generator")
    found = report.first
    assert (found["op"], found["module"], found["confirmed"]) == ("RandomUniform", "noise", True)


def test_steps_stops_an_endless_training(launch):
    script = launch.write("""
        import tensorflow as tf

        weight = tf.Variable(1.0)
        while True:
            with tf.GradientTape() as tape:
                loss = weight * weight
            weight.assign_sub(0.1 * tape.gradient(loss, weight))
    """)
    report = check(launch, script, "--steps", "3")
    assert (report["verdict"], report["steps"]) == ("same", 3), report.text


def test_a_session_is_not_seen_and_so_is_trouble(launch):
    script = launch.write("""
        import tensorflow.compat.v1 as tf

        tf.disable_eager_execution()
        weight = tf.Variable(tf.random.normal([2]))
        update = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(weight * weight))
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            session.run(update)
    """)
    assert "cannot see into" in record(launch, "a", script, status=2).stderr


@pytest.mark.race
@needs_cores
def test_a_racy_gradient_is_traced_to_its_forward_line(launch):
    script = CASES / "tensorflow" / "crop_and_resize_grad.py"
    report = check(launch, script)
    assert_blames(report, script, "nondeterministic-kernel")
    found = report.first
    assert (found["op"], found["module"], found["fixed_by_run"]) == (
        "CropAndResizeGradImage",
        "regions",
        True,
    )


@pytest.mark.race
@needs_cores
@pytest.mark.parametrize(
    "name", ["sequence_augmentation", pytest.param("autograph_loop", marks=pytest.mark.slow)]
)
def test_a_race_for_a_generator_is_no_racy_kernel(launch, name):
    script = CASES / "keras" / f"{name}.py"
    report = check(launch, script)
    assert_blames(report, script, "shared-generator")
    assert report.first["fixed_by_run"]
    assert "nondeterministic-kernel" not in [finding["cause"] for finding in report["findings"]]


@pytest.mark.race
@needs_cores
def test_tracing_neither_hides_nor_creates_a_race(launch):
    script = Path(__file__).parent / "check_probes" / "races.py"
    plain = json.loads(launch.plain(script).stdout)
    if plain != {"lone sum": False, "shared sum": True, "loop": True}:
        pytest.skip(f"on this machine, untraced: {plain}")
    assert json.loads(record(launch, "traced", script).stdout) == plain
