"""`check --meet`, with two "nodes" on loopback: two checks, each with a state folder of its own."""

import importlib.util
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checking import STATUSES, marked_lines

TRAINING = Path(__file__).resolve().parents[1] / "ranks/training.py"
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def check_task(launch, task, *words, env=None):
    state = launch.folder.parent / f"{launch.folder.name}-state-{task}"
    variables = {"RANK": task, "WORLD_SIZE": 2, "XDG_STATE_HOME": state} | (env or {})
    words = ("check", "--meet", "meeting", "--json", "-", *words)
    return launch.execute(launch.command, *words, env=variables, status=None)


def check_job(launch, *words):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        env = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": spare.getsockname()[1]}
    with ThreadPoolExecutor() as pool:
        lead, other = pool.map(lambda task: check_task(launch, task, *words, env=env), (0, 1))
    report = json.loads(lead.stdout)
    assert lead.returncode == other.returncode == STATUSES[report["verdict"]], lead.stderr + other.stderr
    assert not other.stdout
    return report | {"text": lead.stderr}


def check_scripts(launch, first, second):
    return check_job(launch, "--", "sh", "-c", f'if [ "$RANK" = 0 ]; then {first}; else {second}; fi')


def after(name):
    return f"until [ -e {name} ]; do sleep 0.05; done"


def names_in(launch):
    return {path.name for path in launch.folder.iterdir()} - {"meeting"}


@needs_torch
def test_the_tasks_agree_on_one_verdict(launch):
    report = check_job(launch, "--fix", "--steps", 2, "--", sys.executable, TRAINING, "noise")
    assert (report["verdict"], report["steps"]) == ("same", 2), report["text"]
    assert not list((launch.folder / "meeting/runs").iterdir())


@needs_torch
@pytest.mark.slow
def test_a_fault_in_another_task_is_found_and_confirmed(launch):
    (found,) = check_job(launch, "--", sys.executable, TRAINING, "noise")["findings"]
    assert (found["cause"], found["rank"], found["confirmed"]) == ("unseeded-generator", 1, True)
    assert [found["line"]] == marked_lines(TRAINING, "# NOISE")


@needs_torch
@pytest.mark.slow
def test_a_rank_that_is_killed_in_another_task_is_named(launch):
    report = check_job(launch, "--", sys.executable, TRAINING, "killed")
    assert "rank 1 was killed" in report["trouble"], report["text"]


def test_a_task_that_fails_ends_the_others_and_each_puts_its_files_back(launch):
    kept = [launch.write("mine", name) for name in ("a", "b")]
    second = f"{after('out')}; echo x > b; touch out/new; echo sorry; exit 3"
    report = check_scripts(launch, "rm a; mkdir out; sleep 600", second)
    assert "task 1 failed, with exit status 3" in report["trouble"] and "sorry" in report["text"]
    assert names_in(launch) == {"a", "b"} and all(path.read_text() == "mine" for path in kept)


@pytest.mark.parametrize(
    ("first", "second"),
    [("echo 0 > best", "echo 1 > best"), ("rm best", "echo 1 > best"), ("touch new", "rm new")],
)
def test_two_tasks_may_not_change_one_file(launch, first, second):
    best = launch.write("mine", "best")
    report = check_scripts(launch, f"{first}; mkdir done", f"{after('done')}; {second}")
    assert "two tasks change" in report["trouble"]
    assert names_in(launch) == {"best"} and best.read_text() == "mine"


def test_a_task_that_never_comes_is_trouble_and_its_folder_is_spent(launch):
    alone = check_task(launch, 0, "--timeout", 0.1, "--", "touch", "ran")
    assert alone.returncode == 2 and "task 1 of 2 has not come" in alone.stderr and not names_in(launch)
    for task in (0, 1):
        late = check_task(launch, task, "--", "true")
        assert late.returncode == 2 and "give --meet a new folder" in late.stderr
    assert "is for the tasks of a scheduler" in check_task(launch, None, "--", "true").stderr
