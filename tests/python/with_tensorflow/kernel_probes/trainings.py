"""Trains small models in each way that scripts do, and prints as JSON which of our kernels each called."""

import hashlib
import importlib.util
import json
import sys

import keras
import numpy as np
import tensorflow as tf

import samebits

rng = np.random.default_rng(0)
IMAGES, LABELS = rng.random((8, 12, 12, 2), np.float32), rng.integers(0, 3, 8)
report = {}


def observe(name, action, *arguments):
    before = samebits.kernel_calls()["tensorflow"]
    action(*arguments)
    now = samebits.kernel_calls()["tensorflow"]
    report[name] = {op: now[op] - before[op] for op in now if now[op] > before[op]}


def classifier(library, *middle):
    layers = library.layers
    ends = [layers.GlobalAveragePooling2D(), layers.Dense(3)]
    return library.Sequential([library.Input(IMAGES.shape[1:]), layers.Conv2D(4, 3), *middle, *ends])


def fit(library, model):
    loss = library.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(library.optimizers.SGD(), loss)
    model.fit(IMAGES, LABELS, batch_size=4, verbose=0)


def tape(library, model):
    with tf.GradientTape() as recorded:
        logits = model(IMAGES, training=True)
        loss = library.losses.categorical_crossentropy(np.eye(3)[LABELS], logits, from_logits=True)
    recorded.gradient(loss, model.trainable_variables)


def train(name, library, model):
    observe(f"{name} fit", fit, library, model)
    observe(f"{name} tape", tape, library, model)


layers = keras.layers
resizes = [layers.UpSampling2D(2, interpolation=name) for name in ("bilinear", "bicubic", "lanczos3")]
resizes.insert(2, layers.Resizing(7, 5, interpolation="nearest"))
train("keras", keras, classifier(keras, layers.BatchNormalization(), *resizes, layers.DepthwiseConv2D(3)))

if importlib.util.find_spec("tf_keras"):
    import tf_keras

    norms = [tf_keras.layers.BatchNormalization(trainable=trainable) for trainable in (True, False)]
    train("tf_keras", tf_keras, classifier(tf_keras, *norms))


@tf.function(jit_compile=True)
def compiled(image):
    with tf.GradientTape() as recorded:
        recorded.watch(image)
        loss = tf.reduce_sum(tf.image.resize(image, (31, 17)) ** 2)
    return recorded.gradient(loss, image)


@tf.function(jit_compile=True)
def compiled_without_our_ops(image):
    return image * 2


image = tf.constant(IMAGES)
report["compiled line"] = sys._getframe().f_lineno + 1
results = [compiled(image).numpy() for _ in range(5)]
report["compiled digests"] = len({hashlib.sha256(each.tobytes()).digest() for each in results})
report["compiled is right"] = np.allclose(results[0], compiled.python_function(image), rtol=1e-4)
compiled_without_our_ops(image)


@tf.function
def bias_jacobian(layout):
    bias = tf.zeros(IMAGES.shape[layout.index("C")])
    with tf.GradientTape() as recorded:
        recorded.watch(bias)
        sums = tf.reduce_sum(tf.nn.bias_add(image, bias, layout) ** 2 / 2, (1, 2, 3))
    return recorded.jacobian(sums, bias)


report["jacobians are right"] = [
    np.allclose(bias_jacobian(layout), IMAGES.sum(axes), rtol=1e-5)
    for layout, axes in (("NHWC", (1, 2)), ("NCHW", (2, 3)))
]


def in_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        rows = tf.compat.v1.placeholder(tf.float32, (2, 3))
        session.run(tf.math.segment_sum(rows, [0, 0]), {rows: np.ones((2, 3))})


observe("session", in_a_session)
print(json.dumps(report))
