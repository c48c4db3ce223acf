"""Prints, as JSON, what `fit` gets from data sets with workers. Its argument names the Keras to use."""

import collections
import importlib
import json
import os
import random
import sys
import threading
import time

import numpy as np

keras = importlib.import_module(sys.argv[1])
IS_LEGACY = sys.argv[1] == "tf_keras"
BATCHES = 12
own = np.random.default_rng(1)
calls = collections.Counter()
meeting = threading.Barrier(2, timeout=60)


def meet(data, index):
    """Two batches that can only be finished side by side."""
    if index in (5, 6):
        meeting.wait()
    return index


def count(data, index):
    data.made += 1
    return data.made


def count_in_helper(data, index):
    data.sampler.counts["batches"] += 1
    return data.sampler.counts["batches"]


def shuffle_at_the_end(data, index):
    sample = data.order[index] * BATCHES + data.sampler.order[index]
    if index == BATCHES - 1:
        np.random.shuffle(data.order)
        random.shuffle(data.sampler.order)
    return sample


class Sampler:
    def __init__(self):
        self.counts, self.order = {"batches": 0}, list(range(BATCHES))


SOURCES = {
    "numpy": lambda data, index: np.random.random(),
    "python": lambda data, index: random.random(),
    "own generator": lambda data, index: own.random(),
    "late draws": lambda data, index: own.random() if index > 3 else index,
    "new generator": lambda data, index: np.random.default_rng().random(),
    "counter": count,
    "counter in a helper": count_in_helper,
    "shuffle in place": shuffle_at_the_end,
    "meeting": meet,
    "epoch": lambda data, index: data.epoch,
    "process": lambda data, index: os.getpid(),
}


class Batches(keras.utils.Sequence):
    def __init__(self, source, **options):
        super().__init__(**options)
        self.source, self.made, self.epoch = source, 0, 0
        self.order, self.sampler = np.arange(BATCHES), Sampler()

    def __len__(self):
        return BATCHES

    def __getitem__(self, index):
        calls[self.source] += 1
        time.sleep(random.SystemRandom().random() / 200)
        value = SOURCES[self.source](self, index)
        return np.array([[index, value]], np.float32), np.zeros((1, 1), np.float32)

    def on_epoch_end(self):
        self.epoch += 1


class Recorder(keras.Model):
    def call(self, x):
        return x

    def train_step(self, data):
        seen.append(
            data[0].numpy()[0].tolist() if IS_LEGACY else keras.ops.convert_to_numpy(data[0])[0].tolist()
        )
        return {"loss": 0.0}


def fit(source, *, workers=3, processes=False, shuffle=False, **more):
    global own
    np.random.seed(1)
    random.seed(1)
    own = np.random.default_rng(1)
    options = {"workers": workers, "use_multiprocessing": processes}
    data = Batches(source) if IS_LEGACY else Batches(source, **options)
    seen.clear()
    model.fit(data, epochs=2, shuffle=shuffle, verbose=0, **more, **(options if IS_LEGACY else {}))
    return seen.copy()


seen = []
model = Recorder()
model.compile("sgd", "mse", run_eagerly=True)
fit("epoch", workers=1)  # The first builds the model, which takes a batch.
results = {f"threads, {source}": fit(source) for source in SOURCES if source != "process"}
numpy_calls = calls["numpy"]
results["threads, shuffled"] = fit("numpy", shuffle=True)
results["threads, short epochs"] = fit("numpy", steps_per_epoch=5)
for source in ("numpy", "python", "own generator", "counter", "epoch"):
    results[f"processes, {source}"] = fit(source, processes=True)
calls.clear()
sharing = ("numpy", "late draws", "counter", "counter in a helper", "shuffle in place")
alone = {source: fit(source, workers=1) for source in sharing}
processes = [pid for _, pid in fit("process", processes=True)]
print(
    json.dumps(
        {"results": results, "alone": alone, "processes": processes, "calls": [numpy_calls, calls["numpy"]]}
    )
)
