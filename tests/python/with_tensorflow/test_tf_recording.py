"""What `record` sees of each way to train with TensorFlow, and what `diff` makes of it."""

import importlib.util
import json
import struct
from pathlib import Path

import pytest
from tf_checking import assert_same, diff, marked_lines, record

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("tf_keras"), reason="needs TensorFlow and tf_keras"
)

SCRIPT = Path(__file__).parent / "check_probes" / "everything.py"
KINDS = ("initial", "gradients", "state", "buffers", "weights", "outputs", "last")
CHECKPOINT = 5


def checkpoints_in(folder):
    """By docs/trace-format.md: the digests of each lane's checkpoints, by kind and step."""
    found = {}
    for path in folder.glob("process-*"):
        data, at = path.read_bytes(), 16
        while at < len(data):
            kind_of_record, size = divmod(struct.unpack_from("<I", data, at + 4)[0], 1 << 24)
            if kind_of_record == CHECKPOINT:
                lane, _, which, _, _, kind, step = struct.unpack_from("<3Q4I", data, at + 8)
                digests = [data[start : start + 16] for start in range(at + 48, at + size, 32)]
                found.setdefault(lane, {})[KINDS[kind], 0 if KINDS[kind] == "last" else step, which] = digests
            at += size
    return found


class Recording:
    def __init__(self, launch, name, level, nudge):
        self.name = name
        self.seen = json.loads(record(launch, name, SCRIPT, "--level", level, arguments=[nudge]).stdout)
        lanes = checkpoints_in(launch.folder / name)
        self.ways = {way: lanes.get(lane, {}) for way, lane in self.seen["lanes"].items()}


@pytest.fixture(scope="module")
def steps(launch_once):
    return [Recording(launch_once, f"step-{nudge}", "step", nudge) for nudge in (0, 1)]


@pytest.fixture(scope="module")
def ops(launch_once):
    return [Recording(launch_once, f"op-{number}", "op", 0) for number in (0, 1)]


@pytest.mark.parametrize(
    ("way", "ends"),
    [
        ("by_hand", [1, 2, 3]),
        ("plain_fit", [1, 2]),
        ("many_steps_a_call", [2, 4]),
        ("accumulation", [1, 2]),
        ("compiled", [1, 2]),
        ("eager_tape", [1, 2]),
        ("old_keras", [1, 2, 3, 4]),
        ("evaluation", []),
    ],
)
def test_steps_are_counted(steps, ops, way, ends):
    for recording in (steps[0], ops[0]):
        assert [step for kind, step, _ in recording.ways[way] if kind == "weights"] == ends


@pytest.mark.parametrize(
    ("way", "kinds"),
    [
        ("by_hand", {"gradients"}),
        ("plain_fit", {"gradients", "state", "buffers"}),
        ("many_steps_a_call", {"gradients"}),
        ("accumulation", {"gradients"}),
        ("compiled", {"weights", "last"}),
        ("eager_tape", {"gradients"}),
        ("old_keras", {"gradients", "state"}),
        ("evaluation", {"outputs"}),
        ("evaluation_into_a_metric", {"outputs"}),
        ("sampling_with_dropout", {"outputs"}),
        ("saliency", {"outputs"}),
        ("changed_at_the_end", {"last"}),
    ],
)
def test_a_last_bit_shows(steps, way, kinds):
    first, second = (recording.ways[way] for recording in steps)
    assert first.keys() == second.keys()
    differing = {key[0] for key in first if first[key] != second[key]}
    assert kinds <= differing and "initial" not in differing


def test_loaded_variables_are_matched_by_name(steps):
    first, second = (recording.ways["reloaded_in_another_order"] for recording in steps)
    assert first.keys() == second.keys() and len(first) == 6
    assert sum(first[key] != second[key] for key in first) == 1


def test_diff_says_that_they_differ(launch_once, steps):
    assert diff(launch_once, *(recording.name for recording in steps))["verdict"] == "differs"


def test_equal_runs_are_the_same_and_list_their_risks(launch_once, ops):
    report = diff(launch_once, *(recording.name for recording in ops))
    assert_same(report, steps=4)
    causes = ("shared-generator", "arrival-order", "nondeterministic-kernel")
    risks = [risk for risk in report["risks"] if risk["line"] > marked_lines(SCRIPT, "def risks")[0]]
    assert {(risk["cause"], risk["line"]) for risk in risks} == {
        (cause, *marked_lines(SCRIPT, f"# RISK {cause}")) for cause in causes
    }
    assert all(risk["fixed_by_run"] for risk in risks)
    assert any("XLA was used" in remark for remark in report["remarks"])


def test_taps_change_no_result_and_are_not_exported(steps, ops):
    for seen in (steps[0].seen, ops[0].seen):
        assert (seen["gradient"], seen["vectorized"], seen["exported a tap"]) == ([3, 12], [1, 64], False)
