"""`record` and `diff`."""

import shutil

import pytest
from checking import assert_blames, assert_same, diff, record, write


@pytest.fixture(scope="module")
def recorded(launch_once):
    for name in ("a", "b"):
        write(launch_once, "train()\nprint('trained')", f"{name}.py")
        assert record(launch_once, f"traces/{name}", f"{name}.py").stdout == "trained\n"
    return launch_once


def test_two_recordings_of_one_training_are_the_same_whatever_its_script_is_called(recorded):
    assert_same(diff(recorded, "traces/a", "traces/b"), 3)


@pytest.mark.parametrize("harm", ["cut", "flip", "lose"])
@pytest.mark.parametrize("pattern", ["run.sbt", "process-*"])
def test_a_damaged_trace_is_trouble_even_beside_itself(recorded, harm, pattern, tmp_path):
    (path,) = shutil.copytree(recorded.folder / "traces/a", tmp_path / "copy").glob(pattern)
    whole = path.read_bytes()
    path.write_bytes(whole[:-16] if harm == "cut" else whole[:99] + bytes([whole[99] ^ 1]) + whole[100:])
    if harm == "lose":
        path.unlink()
    for other in ("traces/a", tmp_path / "copy"):
        assert path.name in diff(recorded, other, tmp_path / "copy")["trouble"]


def test_what_is_no_trace_is_trouble(recorded):
    assert "holds no trace" in diff(recorded, "traces/a", ".")["trouble"]
    assert "No such file" in diff(recorded, "traces/a", "nowhere")["trouble"]


def test_levels_are_not_mixed(recorded):
    record(recorded, "traces/steps", "a.py", "--level", "step")
    assert "--level" in diff(recorded, "traces/a", "traces/steps")["trouble"]


def test_a_longer_training_differs_from_its_first_further_step(recorded):
    record(recorded, "traces/longer", write(recorded, "train(5)", "longer.py"))
    assert diff(recorded, "traces/a", "traces/longer")["first_differing_step"] in (3, 4)


def test_another_thread_count_is_named_with_the_first_op_that_it_changes(launch):
    script = write(
        launch,
        """
        import sys
        torch.set_num_threads(int(sys.argv[1]))
        many = torch.randn(8, 500_000)
        shift = torch.stack([row.sum() for row in many])  # CULPRIT
        train(2, lambda: x + shift.sin().repeat(2))
        """,
    )
    for threads in "17":
        record(launch, threads, script, arguments=[threads])
    report = diff(launch, "1", "7")
    assert_blames(report, script, "environment")
    assert (report.first["op"], report.first["fixed_by_run"]) == ("sum", False)
    assert report["environment"] == [{"name": "threads", "first": "1", "second": "7"}]


@pytest.mark.parametrize("level", ["step", pytest.param("op", marks=pytest.mark.slow)])
def test_a_note_is_only_suspected_and_fix_cures_it(launch, level):
    script = write(
        launch,
        "import numpy as np\nrng = np.random.default_rng()  # CULPRIT\ntrain(2, lambda: x + rng.random())",
    )
    for name, flags in {
        "a": [],
        "b": [],
        "c": ["--fix"],
        "d": ["--fix"],
        "e": ["--fix", "--seed", "1"],
    }.items():
        record(launch, name, script, "--level", level, *flags)
    report = diff(launch, "a", "b")
    assert_blames(report, script, "unseeded-generator")
    assert not report.first["confirmed"]
    assert_same(diff(launch, "c", "d"), 2)
    assert diff(launch, "c", "e")["environment"][0]["name"] == "the seed of samebits run"
