"""Holds this version to what each release has kept here. `keep.py` writes those folders."""

import json
import re
from pathlib import Path

import pytest
from public_names import public_names

import samebits

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("[0-9]*"))
SCRIPT, LINE_OF_SEED, LINE_OF_BACKWARD = "/tmp/project/training.py", 21, 24

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def diff(launch, release, first, second, status):
    traces = release / "traces"
    done = launch.execute(
        launch.command, "diff", traces / first, traces / second, "--json", "-", status=status
    )
    return json.loads(done.stdout)


def test_a_release_has_been_kept_and_holds_no_path_but_the_neutral_one():
    files = list((HERE / samebits.__version__).rglob("*.sbt"))
    assert files, "a new version needs `keep.py traces state names`"
    texts = {text for path in files for text in re.findall(rb"/[a-z]{3,}/[ -~]+", path.read_bytes())}
    assert texts == {SCRIPT.encode()}


@each_release
def test_every_public_name_is_still_there(samebits_command, release):
    kept = (release / "names.txt").read_text().splitlines()
    assert {line.split()[0] for line in kept} == {"c", "python", "command", "variable", "cause", "json"}
    assert sorted(set(kept) - set(public_names(samebits_command, release / "traces"))) == []


@each_release
@pytest.mark.parametrize("kind", ["step", "op", "ranks"])
def test_a_trace_is_read_whole(launch, release, kind):
    """Only a trace that was read to the last byte of each file is the same as itself."""
    for name in (f"{kind}-a", f"{kind}-b"):
        report = diff(launch, release, name, name, status=0)
        assert (report["verdict"], report["steps"]) == ("same", 2)


@each_release
def test_step_traces_keep_their_digests_and_facts(launch, release):
    report = diff(launch, release, "step-a", "step-b", status=1)
    assert report["first_differing_step"] == 1
    assert [(each["first"], each["second"]) for each in report["environment"]] == [("1", "2")]


@each_release
@pytest.mark.parametrize(("kind", "rank", "collective"), [("op", None, None), ("ranks", 1, LINE_OF_BACKWARD)])
def test_op_traces_keep_their_notes_and_dataflow(launch, release, kind, rank, collective):
    (finding,) = diff(launch, release, f"{kind}-a", f"{kind}-b", status=1)["findings"]
    blame = [finding[name] for name in ("cause", "file", "line", "rank", "collective_line")]
    assert blame == ["varying-seed", SCRIPT, LINE_OF_SEED, rank, collective]


@each_release
def test_a_saved_state_goes_on_with_the_same_draws(launch, release):
    path = release / "state.json"
    done = launch.run(HERE / "probes/saved_state.py", "load", path)
    assert json.loads(done.stdout) == json.loads(path.read_text())["then"]
    assert "has a generator at" not in done.stderr
