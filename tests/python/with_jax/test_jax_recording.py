"""What a recording of JAX compares, how it counts steps, and when it is of no use."""

import json

import pytest
from jax_checking import (
    CASES,
    ON_CPU,
    PROBES,
    assert_same,
    check,
    marked_lines,
    needs,
    record,
    record_and_diff,
)

pytestmark = needs("jax")

START = """
import jax
import numpy as np

w, gradient = np.float32([1, 2]), jax.grad(lambda w: (w * w).sum())
"""


@needs("flax", "optax")
def test_every_form_of_training_is_compared_and_no_timing_is(launch):
    done = record(launch, "trace", PROBES / "forms.py", "--level", "step", env=ON_CPU)
    forms = json.loads(done.stdout)
    odd_steps = {"one_scan": 1, "bare_scan": 1, "no_gradient": 0, "pmap_with_no_gradient": 0, "loaded": 0}
    assert {"timings", "flax_nnx", *odd_steps} < forms.keys()
    assert forms == {
        name: {"steps": odd_steps.get(name, 3), "repeats": True, "sees_change": name != "timings"}
        for name in forms
    }


@needs("flax", "optax")
def test_a_clean_training_is_the_same(launch):
    report = check(launch, CASES / "jax" / "clean_flax_optax.py", env=ON_CPU)
    assert_same(report, 5)
    assert not report["risks"]


def test_eager_layers_count_in_a_process_that_takes_no_step(launch):
    launch.write(START + "gradient(w)", "train.py")
    launch.write(START + "jax.numpy.ones((2, 2)) @ np.random.rand(2)", "evaluate.py")
    both = "import subprocess, sys\nfor name in 'train.py', 'evaluate.py':\n"
    script = launch.write(both + "    subprocess.run([sys.executable, name])")
    assert record_and_diff(launch, script)[0]["verdict"] == "differs"


def test_steps_stops_an_endless_training(launch):
    dummy_run = "jax.numpy.ones((2, 2)) @ np.random.rand(2)\n"  # as when weights are made, and harmless
    script = launch.write(START + dummy_run + "while True:\n    w = w - 0.1 * gradient(w)\n")
    assert_same(check(launch, script, "--steps", "3", env=ON_CPU), 3)


@pytest.mark.parametrize(
    ("body", "trouble"),
    [
        ("jax.jit(lambda w: w - np.nan * gradient(w))(w)", "weights that are NaN"),
        ("jax.jit(lambda w: w - 0 * gradient(w))(w)", "no step that changed its weights"),
        ("jax.jit(lambda w: jax.debug.print('{}', gradient(w)))(w)", "cannot read"),
        ("jax.jit(lambda w: w @ np.eye(2))(w)", "no model was trained"),
    ],
)
def test_what_would_agree_in_any_case_is_trouble(launch, body, trouble):
    done = record(launch, "trace", launch.write(START + body), "--level", "step", env=ON_CPU, status=2)
    assert trouble in done.stderr


def test_the_risks_of_a_gpu_are_found_in_a_program(launch):
    script = PROBES / "risks.py"
    noted = json.loads(launch.plain(script, env=ON_CPU | {"XLA_FLAGS": None}).stdout)
    marked = [
        [kind, line] for kind in ("autotuning", "racy-op") for line in marked_lines(script, f"# {kind}")
    ]
    assert sorted(noted) == marked
