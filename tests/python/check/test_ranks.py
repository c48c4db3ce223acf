"""`check`, `record` and `diff` on several ranks, with gloo on loopback."""

import importlib.util
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checking import assert_same, check, diff, marked_lines, record, report_of

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

SCRIPTS = Path(__file__).resolve().parents[1] / "ranks"
TRAINING = SCRIPTS / "training.py"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
TORCHRUN += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]


def blame_in(report):
    (finding,) = report["findings"]
    return finding["cause"], finding["rank"], finding["line"]


def in_two_tasks(work, store):
    """As srun would start them."""
    variables = [{"SLURM_PROCID": task, "SLURM_STEP_NUM_TASKS": 2, "STORE": store} for task in (0, 1)]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, variables))


def test_a_difference_is_followed_through_every_kind_of_collective(launch):
    script = SCRIPTS / "relay.py"
    for name in "ab":
        record(launch, name, script)
    report, (line,) = diff(launch, "a", "b"), marked_lines(script)
    assert blame_in(report) == ("unseeded-generator", 2, line), report.text
    assert (report.first["collective"], report.first["collective_line"]) == ("send", line)


def test_another_bucket_size_is_collective_order(launch):
    for megabytes in (25, 0.001):
        record(launch, f"stock-{megabytes}", TRAINING, arguments=("none", megabytes, 4))
    report = diff(launch, "stock-25", "stock-0.001")
    assert blame_in(report) == ("collective-order", None, *marked_lines(TRAINING, "# BACKWARD")), report.text
    assert report.first["fixed_by_run"]


def test_a_schedulers_tasks_make_one_trace_which_matches_torchruns(launch):
    launch.execute(launch.command, "record", "-o", "launched", "--", *TORCHRUN, TRAINING)
    tasks = in_two_tasks(lambda env: record(launch, "tasks", TRAINING, env=env), launch.folder / "store")
    assert all("that is 1 of 2 ranks" in task.stderr for task in tasks)
    assert_same(diff(launch, "launched", "tasks"), steps=3)
    assert "no trace of rank 1" in diff(launch, "tasks/task-0", "tasks/task-0")["trouble"]
    shutil.rmtree(launch.folder / "tasks/task-0")
    assert "1 of the job's 2 tasks" in diff(launch, "launched", "tasks")["trouble"]
    for folder, refusal in (("tasks", "is not empty"), ("launched", "holds a trace already")):
        assert refusal in record(launch, folder, TRAINING, env={"RANK": 1, "WORLD_SIZE": 2}, status=2).stderr


def test_a_rank_that_is_slow_to_begin_is_waited_for(launch):
    report = check(launch, TRAINING, "--steps", 1, arguments=("late", 25, 2))
    assert report["verdict"] == "trouble" and "rank 1 was the first to fail" in report["trouble"], report.text


def test_a_rank_that_is_killed_is_trouble_while_the_others_wait(launch):
    report = check(launch, TRAINING, arguments=("killed", 25, 3))
    assert report["trouble"] == "run 1 could not go on: rank 1 was killed"


@pytest.mark.slow
def test_torchrun_is_checked_and_cured(launch):
    report = report_of(launch, "check", "--", *TORCHRUN, TRAINING, "noise")
    assert blame_in(report) == ("unseeded-generator", 1, *marked_lines(TRAINING, "# NOISE")), report.text
    assert report.first["confirmed"] and report.first["step"] == 2
    assert_same(
        report_of(launch, "check", "--fix", "--steps", 2, "--", *TORCHRUN, TRAINING, "noise"), steps=2
    )


@pytest.mark.slow
def test_a_rank_that_fails_under_torchrun_is_named(launch):
    report = report_of(launch, "check", "--", *TORCHRUN, TRAINING, "raises")
    assert "rank 1 was the first to fail" in report["trouble"], report.text


@pytest.mark.slow
def test_only_the_source_of_a_broadcast_is_blamed(launch):
    report = check(launch, TRAINING, arguments=("broadcast", 25, 3))
    assert blame_in(report) == ("unseeded-generator", 1, *marked_lines(TRAINING, "# BROADCAST")), report.text
    assert not report.first["in_other_ranks"] and report.first["collective"] == "broadcast_"


@pytest.mark.slow
def test_a_fault_that_run_leaves_is_followed_through_our_own_exchanges(launch):
    report = check(launch, TRAINING, "--fix", arguments=("clock", 0.001, 4))
    assert blame_in(report) == ("varying-seed", 2, *marked_lines(TRAINING, "# CLOCK")), report.text
    assert report.first["collective"] == "alltoall_base_"


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "causes"), [([], ["collective-order"]), (["--fix"], [])])
def test_bucket_sizes_at_step_level(launch, flags, causes):
    for name, megabytes in (("a", 25), ("b", 0.001)):
        record(launch, name, TRAINING, "--level", "step", *flags, arguments=("none", megabytes, 4))
    report = diff(launch, "a", "b")
    assert report["verdict"] == ("differs" if causes else "same")
    assert [finding["cause"] for finding in report["findings"]] == causes


@pytest.mark.slow
def test_a_check_that_sees_only_some_ranks_is_trouble(launch, tmp_path_factory):
    def check_task(env):
        env |= {"XDG_STATE_HOME": tmp_path_factory.getbasetemp() / f"state-{env['SLURM_PROCID']}"}
        return launch.execute(launch.command, "check", "--", sys.executable, TRAINING, env=env, status=2)

    for task, done in enumerate(in_two_tasks(check_task, tmp_path_factory.mktemp("job") / "store")):
        assert f"run 1 has no trace of rank {1 - task}" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("sharding", ["fsdp", "tensors"])
def test_a_sharded_model(launch, sharding):
    script = SCRIPTS / "sharded.py"
    for name in "ab":
        record(launch, f"clean-{name}", script, arguments=[sharding])
        record(launch, name, script, arguments=[sharding, 1])
    assert_same(diff(launch, "clean-a", "clean-b"), steps=3)
    report = diff(launch, "a", "b")
    assert blame_in(report) == ("unseeded-generator", 1, *marked_lines(script)), report.text
