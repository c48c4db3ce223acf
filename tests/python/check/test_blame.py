"""`samebits check` on the trainings in tests/cases, judged by each one's first line and CULPRIT marks."""

import importlib.util
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

CASES = Path(__file__).resolve().parents[2] / "cases"
HEADER = re.compile(r"# plain: (?:same|differs; under run: (same|differs); cause: ([a-z, -]+))")
# With one core, threads and processes take turns in much the same way in every run.
NEEDS_CORES = {"nondeterministic-kernel", "shared-generator", "arrival-order"}
# The rest of more/ has causes that these, the top folder's cases or other tests show too.
ALWAYS_RUN = {"clean_threads", "samples_as_completed", "time_budget"}


class Case:
    def __init__(self, path):
        sources = sorted(path.glob("*.py")) if path.is_dir() else [path]
        self.name = path.stem
        self.script = path / "train.py" if path.is_dir() else path
        header = HEADER.fullmatch(self.script.read_text().splitlines()[0])
        assert header, f"{self.script} does not start as tests/cases/README.md says"
        self.run_cures = header[1] == "same"
        self.causes = header[2].split(", ") if header[2] else []
        marks = [
            (str(source), number)
            for source in sources
            for number, line in enumerate(source.read_text().splitlines(), 1)
            if line.endswith("# CULPRIT")
        ]
        self.faults = {(*mark, cause) for mark, cause in zip(marks, self.causes, strict=True)}
        self.marks = [pytest.mark.race] if NEEDS_CORES.intersection(self.causes) else []
        if path.parent.name == "more" and self.name not in ALWAYS_RUN:
            self.marks.append(pytest.mark.slow)


def find_cases():
    scripts = sorted([*CASES.glob("*.py"), *CASES.glob("more/*.py")])
    folders = sorted(script.parent for script in CASES.glob("more/*/train.py"))
    return [Case(path) for path in scripts + folders]


def each_case(cases):
    return pytest.mark.parametrize(
        "case", [pytest.param(case, id=case.name, marks=case.marks) for case in cases]
    )


FAULTY = [case for case in find_cases() if case.faults]
CLEAN = [case for case in find_cases() if not case.faults]


@pytest.fixture
def outside(tmp_path_factory):
    """An empty home and scratch folder. They are not in the working folder, which `check` would restore."""
    return {"HOME": tmp_path_factory.mktemp("home"), "TMPDIR": tmp_path_factory.mktemp("scratch")}


def check(launch, case, outside, status):
    report = outside["HOME"] / "report.json"
    words = [launch.command, "check", "--json", report, "--"]
    done = launch.execute(*words, sys.executable, case.script, env=outside, status=status)
    return json.loads(report.read_text()), done.stdout + done.stderr


def order_follows_names(scratch):
    """As on ext4. tmpfs, XFS and Btrfs list a small folder by age, which is the same in every run."""
    orders = []
    for suffix in "ab":
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for number in range(16):
                Path(folder, f"{number:02}{suffix}").touch()
            orders.append([name[:2] for name in os.listdir(folder)])
    return orders[0] != orders[1]


def places_and_causes(findings):
    return {(finding["file"], finding["line"], finding["cause"]) for finding in findings}


@each_case(FAULTY)
def test_the_marked_line_is_blamed(launch, outside, case):
    if NEEDS_CORES.intersection(case.causes) and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("a race needs two cores")
    if "listing-order" in case.causes and not order_follows_names(outside["TMPDIR"]):
        pytest.skip("this file system does not list in hash order")
    report, output = check(launch, case, outside, status=1)
    findings = report["findings"]
    assert report["verdict"] == "differs"
    # As many as there are faults: an innocent line among the findings is a false accusation.
    assert len(findings) == len(case.faults) and places_and_causes(findings) == case.faults, output
    assert all(finding["fixed_by_run"] for finding in findings) == case.run_cures, output
    ranks = {(finding["rank"], finding["in_other_ranks"], finding["collective"]) for finding in findings}
    assert ranks == {(1, False, "allreduce_") if case.name.startswith("ddp_") else (None, False, None)}, (
        output
    )


@each_case(CLEAN)
def test_a_look_alike_is_the_same(launch, outside, case):
    report, output = check(launch, case, outside, status=0)
    assert (report["verdict"], report["findings"]) == ("same", []), output


@each_case([case for case in FAULTY if case.causes == ["listing-order"]])
def test_a_listing_that_happens_to_repeat_is_a_risk(launch, outside, case):
    if not os.access("/dev/shm", os.W_OK) or order_follows_names("/dev/shm"):
        pytest.skip("needs a file system that lists by age")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        report, output = check(launch, case, outside | {"TMPDIR": scratch}, status=0)
    assert case.faults <= places_and_causes(report["risks"]), output
