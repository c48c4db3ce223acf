"""`check`, `diff` and `run` on Keras with its PyTorch back end."""

import importlib.util
import textwrap

import pytest
from checking import assert_blames, assert_same, check, diff, marked_lines, record

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("keras"), reason="needs Keras")

ON_TORCH = {"KERAS_BACKEND": "torch", "KERAS_TORCH_DEVICE": "cpu"}

START = """
import sys
import keras
import numpy as np
import torch
from keras import layers

x = np.random.default_rng(0).random((16, 4, 4, 2), np.float32)


def gradients_of(model, **options):
    model.zero_grad()
    model(x, **options).square().mean().backward()
    return [weight.value.grad for weight in model.trainable_weights]
"""

# A kernel that stands in for a racy one: its result depends on the run, and no op shows why.
RACY_KERNEL = """
keras.utils.set_random_seed(1)
stock = torch.library.get_kernel("aten::upsample_bilinear2d_backward", "CPU")
library = torch.library.Library("aten", "IMPL")
racy = lambda keys, *args: stock.call_boxed(keys, *args) * float(sys.argv[1])
library.impl("upsample_bilinear2d_backward", racy, "CPU", with_keyset=True)


class Zoom(layers.Layer):
    def call(self, images):
        return keras.ops.image.resize(images, (8, 8))  # OWN LAYER


inputs = keras.Input((4, 4, 2))
up = layers.UpSampling2D(interpolation="bilinear", name="up")  # STOCK LAYER
branches = [
    up(layers.Conv2D(2, 1)(inputs)),
    keras.ops.image.resize(layers.Conv2D(2, 1)(inputs), (8, 8)),  # BARE OP
    keras.Sequential([layers.Conv2D(2, 1), Zoom(name="zoom")], name="decoder")(inputs),
]
model = keras.Model(inputs, layers.Add()(branches), name="whole")
if sys.argv[2] == "fit":
    model.compile("adam", lambda _, guess: guess.square().mean())
    model.fit(x, x, batch_size=8, verbose=0)
else:
    keras.optimizers.SGD().apply_gradients(zip(gradients_of(model, training=True), model.trainable_weights))
"""


def write(launch, body, name="script.py"):
    return launch.write(START + textwrap.dedent(body), name)


@pytest.mark.parametrize("loop", ["fit", pytest.param("by hand", marks=pytest.mark.slow)])
def test_a_gradient_op_is_traced_to_its_layer_and_line(launch, loop):
    script = write(launch, RACY_KERNEL)
    for factor in (1, 2):
        record(launch, factor, script, arguments=[factor, loop], env=ON_TORCH)
    report = diff(launch, 1, 2)
    marks = {"up": "# STOCK LAYER", "whole": "# BARE OP", "decoder/zoom": "# OWN LAYER"}
    assert {(each["op"], each["module"], each["line"], each["step"]) for each in report["findings"]} == {
        ("upsample_bilinear2d_backward", layer, *marked_lines(script, mark), 1)
        for layer, mark in marks.items()
    }, report.text


def test_steps_are_updates_and_the_seeds_of_unused_dropout_do_not_count(launch):
    script = write(
        launch,
        """
        def make():
            dense = layers.Dense(2, kernel_initializer=keras.initializers.GlorotUniform(1))
            return keras.Sequential([keras.Input((4, 4, 2)), dense, layers.BatchNormalization()])

        model = make()
        model.compile(keras.optimizers.Adam(gradient_accumulation_steps=2), "mse")
        model.fit(x, x, batch_size=4, shuffle=False, verbose=0)  # 2 steps

        scaler = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD())
        for factor in (1, np.inf, 1):  # 2 steps
            scaler.apply([factor * each for each in gradients_of(model)], model.trainable_weights)

        own = torch.optim.SGD(model.parameters(), lr=0.1)
        gradients_of(model), own.step()  # 1 step

        keras.Sequential([model, layers.Dropout(0.5)]).predict(x, verbose=0)
        """,
    )
    assert_same(check(launch, script, env=ON_TORCH), 5)


def test_each_part_of_a_training_is_compared(launch):
    """The op on each marked line differs between the runs, and reaches one part only."""
    script = write(
        launch,
        """
        keras.utils.set_random_seed(1)
        model = keras.Sequential([keras.Input((4, 4, 2)), layers.Dense(2), layers.BatchNormalization()])
        kernel, mean = model.layers[0].kernel, model.layers[1].moving_mean
        optimizer = keras.optimizers.Adam(clipvalue=1.0)
        optimizer.build(model.trainable_weights)
        model(x, training=True)
        torch.library.define("test::racy", "(Tensor ones) -> Tensor")
        torch.library.impl("test::racy", "CPU", lambda ones: ones * float(sys.argv[1]))
        racy = torch.ops.test.racy
        clipped = racy(torch.ones(2, 2))  # PART: gradients
        optimizer.variables[-1].assign(racy(torch.ones(2)))  # PART: the state of a weight left alone
        mean.assign(racy(torch.ones(2)))  # PART: buffers
        optimizer.apply([clipped], [kernel])
        mean.assign(torch.zeros(2))
        model(racy(torch.ones(x.shape)), training=False)  # PART: outputs
        kernel.assign(racy(torch.ones(2, 2)))  # PART: the last state
        """,
    )
    for number in (2, 3):
        record(launch, number, script, arguments=[number], env=ON_TORCH)
    report = diff(launch, 2, 3)
    assert sorted(each["line"] for each in report["findings"]) == marked_lines(script, "# PART"), report.text


def test_an_unseeded_layer_is_blamed_and_then_cured(launch):
    script = write(
        launch,
        """
        model = keras.Sequential([keras.Input((4, 4, 2))])
        model.add(layers.Dense(2))  # CULPRIT
        model.compile("adam", "mse")
        model.fit(x, x, batch_size=8, shuffle=False, verbose=0)
        """,
    )
    for folder in "ab":
        record(launch, folder, script, env=ON_TORCH)
    report = diff(launch, "a", "b")
    assert_blames(report, script, "unseeded-generator")
    assert report.first["fixed_by_run"]
    assert_same(check(launch, script, "--fix", env=ON_TORCH), 2)
