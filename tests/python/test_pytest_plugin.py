"""assert_repeats, and the plugin that makes it a fixture."""

import dataclasses
import functools
import random
import re
import sys
from pathlib import Path

import pytest

from samebits.testing import assert_repeats

# Installed, the plugin would be found through its entry point too.
PYTEST = ("-m", "pytest", "-p", "pytest_samebits", "-q", "-W", "error")
ALONE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}

TESTS = """
    import functools, random

    def draw(seed=None):
        return random.Random(seed).random()

    def test_seeded(assert_repeats):
        assert_repeats(functools.partial(draw, seed=1))

    def test_unseeded(assert_repeats):
        assert_repeats(draw)

    def test_fixed(assert_repeats):
        assert_repeats(draw, fix=True, seed=3)
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_failure_shows_the_report(launch, mode):
    launch.write(TESTS, "mes tests é/test_draws.py")
    shown = launch.plain(*PYTEST, f"--import-mode={mode}", env=ALONE, status=1).stdout
    assert "1 failed, 2 passed" in shown and "test_draws.py::test_unseeded" in shown
    assert "unseeded-generator" in shown and "test_draws.py:5   return random.Random(seed)" in shown
    assert "fix=True" in shown and "subprocess" not in shown


def test_unused_it_loads_nothing(launch):
    launch.write("import sys\ndef test(): assert 'samebits' not in sys.modules", "test_other.py")
    assert "1 passed" in launch.plain(*PYTEST, env=ALONE).stdout


@dataclasses.dataclass
class Outcome:
    scores: object


def nested(varies):
    import numpy

    return {"a": [Outcome(numpy.array([1.5, random.random() if varies else 0]))], "b": numpy.array(["text"])}


def returning(value):
    return value


def writing():
    with open("log", "a") as log:
        log.write("a run\n")
    return 1


def test_all_of_a_result_is_compared():
    assert_repeats(functools.partial(nested, False))
    with pytest.raises(AssertionError, match="unseeded-generator"):
        assert_repeats(functools.partial(nested, True))


def count_run():
    """With keep="runs", no two runs in a row are alike."""
    with open("runs", "a") as runs:
        runs.write(".")
        return runs.tell() % 2


def odd_result(kind):
    import numpy

    odd = count_run()
    return {
        "wide records": numpy.full(2, odd, dtype=[("a", "f8", (8,))]),
        "dates": numpy.array([odd], "datetime64[s]"),
        "container": [(1, 2)] if odd else {1: 2},
        "mask": numpy.ma.array([1, 2], mask=[odd, 0]),
    }[kind]


@pytest.mark.parametrize("kind", ["wide records", "dates", "container"])
def test_odd_results_that_differ_are_not_the_same(kind):
    with pytest.raises(AssertionError, match="The runs differ"):
        assert_repeats(functools.partial(odd_result, kind), keep="runs")


def training(ending):
    import torch

    weight = torch.ones(2, requires_grad=True)
    weight.square().sum().backward()
    torch.optim.SGD([weight], lr=0.1).step()
    odd = count_run()
    return {"none": weight if odd else None, "order": [weight, 1] if odd else [1, weight]}[ending]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["none", "order"])
def test_a_result_counts_after_a_training_that_repeats(ending):
    with pytest.raises(AssertionError, match="The runs differ"):
        assert_repeats(functools.partial(training, ending), keep="runs")


def in_hash_order():
    return [word for word in {"one", "two", "three", "four", "five", "six"}]


def test_an_inherited_hash_seed_hides_nothing(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    with pytest.raises(AssertionError, match="hash-order"):
        assert_repeats(in_hash_order)
    assert_repeats(in_hash_order, env={"PYTHONHASHSEED": "7"})


def test_samebits_run_around_pytest_hides_nothing(launch):
    launch.write(TESTS, "test_draws.py")
    shown = launch.run(*PYTEST, "-k", "unseeded", env=ALONE, status=1).stdout
    assert "unseeded-generator" in shown


@pytest.mark.parametrize(
    ("options", "log"),
    [({}, ""), ({"keep": "log", "runs": 3}, "a run\n" * 3), ({"in_place": True}, "a run\n" * 2)],
)
def test_files_are_put_back(options, log):
    Path("log").touch()
    assert_repeats(writing, **options)
    assert Path("log").read_text() == log


@pytest.mark.parametrize(
    ("target", "options", "error", "complaint"),
    [
        (lambda: 1, {}, TypeError, "top level of a file"),
        ("python train.py", {}, TypeError, "list of words"),
        ([], {}, RuntimeError, "nothing to check"),
        (writing, {"seed": 1}, RuntimeError, "--seed goes with --fix"),
        ([sys.executable, "-c", "1 / 0"], {}, RuntimeError, "ZeroDivisionError"),
        (functools.partial(returning, None), {}, RuntimeError, "recorded nothing"),
        (functools.partial(returning, {1}), {}, RuntimeError, "cannot compare a set"),
        (functools.partial(odd_result, "mask"), {}, RuntimeError, "cannot compare a MaskedArray"),
    ],
)
def test_trouble_is_no_verdict(target, options, error, complaint):
    with pytest.raises(error, match=complaint):
        assert_repeats(target, **options)


@pytest.mark.slow
def test_the_manuals_example(launch):
    page = (Path(__file__).parents[2] / "docs/testing.md").read_text()
    launch.write(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], "test_example.py")
    launch.write("from test_example import train\ntrain(0.1)", "train.py")
    assert "2 passed" in launch.plain(*PYTEST, env=ALONE).stdout
