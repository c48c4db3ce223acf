"""Trains in many ways, each in a thread of its own. The argument nudges one thing in each by its last bit."""

import json
import sys
import tempfile
import threading
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from samebits import _roles

tf.config.threading.set_inter_op_parallelism_threads(2)
rng = np.random.default_rng(0)
x, y = rng.random((16, 6, 4), np.float32), rng.integers(0, 3, 16)
nudge = np.float32(1 + float(sys.argv[1]) * 2**-23)
ways, seen = [], {}


def net(*middle, library=keras):
    last = [library.layers.Flatten(), library.layers.Dense(3, activation="softmax")]
    return library.Sequential([library.Input((6, 4)), *middle, *last])


def fit(model, optimizer="sgd", batch_size=8, **options):
    model.compile(optimizer, "sparse_categorical_crossentropy", **options)
    model.fit(x * nudge, y, batch_size=batch_size, shuffle=False, verbose=0)
    return model


@ways.append
def by_hand():
    weight = tf.Variable([1.0, 2.0])

    def gradient():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(weight * weight) * nudge
        return tape.gradient(loss, weight)

    for compute in (gradient, gradient, tf.function(gradient)):
        weight.assign_sub(0.1 * compute())


@ways.append
def plain_fit():
    model = fit(net(layers.BatchNormalization(), layers.Dropout(0.1)), "adam")
    with tempfile.TemporaryDirectory() as folder:
        model.export(folder, verbose=False)
        seen["exported a tap"] = b"SamebitsTap" in Path(folder, "saved_model.pb").read_bytes()


@ways.append
def many_steps_a_call():
    fit(net(layers.SimpleRNN(4)), batch_size=4, steps_per_execution=2)


@ways.append
def accumulation():
    fit(net(), keras.optimizers.SGD(gradient_accumulation_steps=2), batch_size=4)


@ways.append
def compiled():
    fit(net(), jit_compile=True)
    inner = tf.function(lambda a: a * a + 1)
    inner(x)
    tf.function(lambda a: inner(a) * 2, jit_compile=True)(x)


@ways.append
def eager_tape():
    embedding, optimizer = layers.Embedding(3, 2), keras.optimizers.SGD()
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(embedding(y)) * nudge
        optimizer.apply_gradients(zip(tape.gradient(loss, embedding.weights), embedding.weights, strict=True))


@ways.append
def evaluation():
    model = net()
    model.predict(x * nudge, verbose=0)
    model(x * nudge)


@ways.append
def evaluation_into_a_metric():
    model, total = net(), keras.metrics.Sum()

    @tf.function
    def test_step(batch):
        total.update_state(tf.reduce_max(batch) + 0 * model(batch)[0, 0])

    test_step(np.ones_like(x) * nudge)


@ways.append
def sampling_with_dropout():
    net(layers.Dropout(0.1))(x * nudge, training=True)


@ways.append
def saliency():
    model, batch = net(), tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(batch)
        score = model(batch)[:, 0] * nudge
    tape.gradient(score, batch)


@ways.append
def changed_at_the_end():
    model = net()
    model(x)
    model.set_weights([weight * nudge for weight in model.get_weights()])


@ways.append
def reloaded_in_another_order():
    saved = tf.Module()
    saved.weights = [tf.Variable(float(n), name=f"weight_{n}") for n in (1, 2, 3)][:: 1 if nudge == 1 else -1]
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(saved, folder)
        tf.saved_model.load(folder).weights[1].assign(nudge)


@ways.append
def old_keras():
    import tf_keras

    for optimizer in (tf_keras.optimizers.Adam(), tf_keras.optimizers.legacy.SGD()):
        fit(net(library=tf_keras), optimizer)


@ways.append
def gradients_through_taps():
    weight = tf.Variable([1.0, 2.0])

    @tf.function
    def cube(a):
        for _ in tf.range(3):
            a = a * weight if tf.reduce_sum(a) > 0 else a - weight
        return a

    with tf.GradientTape() as tape:
        result = cube(tf.ones(2))
    seen["gradient"] = tape.gradient(result, weight).numpy().tolist()
    seen["vectorized"] = tf.function(lambda a: tf.vectorized_map(tf.square, a))(result).numpy().tolist()


@ways.append
def risks():
    def noisy(value):
        return tf.cast(value, tf.float32) + tf.random.normal(())  # RISK shared-generator

    numbers = tf.data.Dataset.range(4)
    numbers.map(noisy, num_parallel_calls=2)
    numbers.map(noisy)
    numbers.map(tf.square, num_parallel_calls=2, deterministic=False)  # RISK arrival-order
    numbers.map(tf.square, num_parallel_calls=2)

    @tf.function
    def sums(a):
        terms = [a * 2, a * 3, a * 4]
        shared = tf.add_n(terms)  # RISK nondeterministic-kernel
        return shared, terms[2] + 1, tf.add_n([a * 5, a * 6, a * 7])

    sums(tf.ones(2))


def take(way):
    keras.utils.set_random_seed(1)
    way()
    seen.setdefault("lanes", {})[way.__name__] = int.from_bytes(_roles.current().identity[:8], "little")


for each in ways:
    thread = threading.Thread(target=take, args=(each,))
    thread.start()
    thread.join()
print(json.dumps(seen))
