"""Whole trainings with known faults, from tests/cases. Each prints the digest of its weights last."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

CASES = Path(__file__).parents[2] / "cases"
RUNS = 5

# Whether the fault is entropy, which --seed then chooses.
FAULTY = {
    "ddp_one_rank_unseeded": True,
    "default_rng_in_workers": True,
    "listdir_order": False,
    "racy_index_backward": False,
    "seed_after_model": True,
    "set_order_vocab": True,
    "unseeded_init": True,
}


def digest(done):
    word, value = done.stdout.splitlines()[-1].split()
    assert word == "digest"
    return value


def in_pairs(function, items):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, items))


def digests_under_run(launch, script, seeds):
    return in_pairs(lambda seed: digest(launch.run(script, flags=["--seed", seed])), seeds)


def test_every_case_marked_as_cured_is_listed():
    marked = {
        path.stem for path in CASES.glob("*.py") if "under run: same" in path.read_text().splitlines()[0]
    }
    assert marked == set(FAULTY)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.race] if "racy" in name else []) for name in FAULTY]
)
def test_run_cures(launch, name):
    script, follows_seed = CASES / f"{name}.py", FAULTY[name]
    plain = set()
    for _ in range(2):
        plain |= set(in_pairs(lambda _: digest(launch.plain(script)), range(2)))
        if shows_fault := len(plain) > 1:
            break
    # A race needs cores, and a listing's order a file system that hashes names.
    assert shows_fault or not follows_seed

    *cured, other_seed = digests_under_run(launch, script, [0] * RUNS + [1])
    assert len(set(cured)) == 1
    assert (other_seed != cured[0]) == follows_seed
    if not shows_fault:
        pytest.skip("it repeats under run, but this machine does not show the fault")


@pytest.mark.parametrize("name", ["clean_scratch_buffers", "clean_timing_tempfiles"])
def test_clean_training_does_not_depend_on_the_seed(launch, name):
    first, second = digests_under_run(launch, CASES / f"{name}.py", [0, 1])
    assert first == second
