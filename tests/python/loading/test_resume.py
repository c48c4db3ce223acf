"""Trainings that are killed, and resumed with another number of workers."""

import importlib.util
import json
from pathlib import Path

import pytest
import torch

PROBES = Path(__file__).parent / "probes"


def check_resumes(launch, probe, *arguments, needs=(), env=None):
    for library in needs:
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    results = json.loads(launch.run(PROBES / probe, *arguments, env=env).stdout)
    assert results["inexact"] != results["unbroken"]
    assert results["kills"] > 0
    assert results["resumed"] == dict.fromkeys(results["resumed"], results["unbroken"])


def test_a_plain_loop_resumes_from_every_step(launch):
    check_resumes(launch, "plain_loop.py", "all", "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_plain_loop_with_dropout_on_a_gpu_resumes(launch):
    check_resumes(launch, "plain_loop.py", 2, "cuda")


@pytest.mark.slow
def test_lightning_resumes_from_every_step(launch):
    check_resumes(launch, "with_lightning.py", "all", needs=["lightning"])


@pytest.mark.slow
def test_the_trainer_resumes_from_every_step(launch):
    check_resumes(launch, "with_trainer.py", "all", needs=["transformers", "accelerate"])


def test_keras_resumes(launch):
    check_resumes(launch, "with_keras.py", 1, "dataset", needs=["keras"], env={"KERAS_BACKEND": "torch"})


@pytest.mark.slow
@pytest.mark.parametrize("data", ["dataset", "steps", "arrays"])
@pytest.mark.parametrize("backend", ["torch", "tensorflow", "jax"])
def test_keras_resumes_on_each_back_end(launch, backend, data):
    check_resumes(launch, "with_keras.py", 4, data, needs=["keras", backend], env={"KERAS_BACKEND": backend})


def test_states_are_whole_and_bad_ones_are_refused(launch):
    assert launch.run(PROBES / "states.py").stdout.split()[-1] == "a_run_is_needed"
