"""The command line: flags, errors, and what passes through to the command."""

import re
import signal
import subprocess
import sys

import pytest

DRAW = ("-c", "import random; print(random.random())")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "no command"),
        (["walk"], "unknown command 'walk'"),
        (["--verbose"], "unknown option '--verbose'"),
        (["run"], "nothing to run"),
        (["run", "--"], "nothing to run"),
        (["run", "--sed", "1", "--", "true"], "unknown option '--sed'"),
        (["run", "--warn-only=1", "--", "true"], "--warn-only takes no value"),
        (["run", "--seed"], "--seed needs a value"),
        (["run", "--seed", "--", "true"], "--seed needs a value"),
        (["run", "--seed=", "--", "true"], "whole number"),
        (["run", "--seed", "-1", "--", "true"], "not '-1'"),
        (["run", "--seed", "1.5", "--", "true"], "not '1.5'"),
        (["run", "--seed", str(2**64), "--", "true"], "whole number"),
        (["run", "--threads", "0", "--", "true"], "thread count"),
        (["run", "--threads", "many", "--", "true"], "thread count"),
    ],
)
def test_bad_usage_gets_one_line(launch, words, complaint):
    done = launch.execute(launch.command, *words, status=2)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    assert line.startswith("samebits: ") and complaint in line


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        ("no-such-program", 127, "command not found"),
        ("", 127, "command not found"),
        ("./nowhere/train", 127, "command not found"),
        ("script.py", 127, "put python or ./ before it"),
        ("./script.py", 126, "Permission denied"),
        ("/", 126, "Is a directory"),
    ],
)
def test_command_that_cannot_start_gets_one_line(launch, command, status, complaint):
    launch.write("")
    (line,) = launch.run(python=command, status=status).stderr.splitlines()
    assert complaint in line


def test_help_and_version(launch):
    assert "doctor" in launch.execute(launch.command, "--help").stdout
    text = launch.execute(launch.command, "run", "--help").stdout
    for flag in ("--seed", "--threads", "--warn-only", "--keep-listing-order", "--keep-worker-streams"):
        assert flag in text
    version = launch.plain("-c", "import samebits; print(samebits.__version__)").stdout.strip()
    assert launch.execute(launch.command, "--version").stdout.startswith(f"samebits {version} ")


def test_streams_arguments_and_status_pass_through(launch):
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7'
    done = launch.run("-c", script, "sh", "--seed", "a b", "", python="sh", input="in\n", status=7)
    assert done.stdout == "in\n<--seed><a b><>"
    assert re.fullmatch(r"samebits: seed 0, \d+ CPUs?\noops\n", done.stderr)


def test_signals_pass_through(launch):
    script = launch.write("""
        import signal, sys, time
        signal.signal(signal.SIGUSR1, lambda *_: print("caught", flush=True))
        print("ready", flush=True)
        while True:
            time.sleep(0.01)
    """)
    words = [launch.command, "run", "--", sys.executable, script]
    with subprocess.Popen(words, env=launch.environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            process.send_signal(signal.SIGUSR1)
            assert process.stdout.readline() == "caught\n"
        finally:
            process.terminate()
    assert process.returncode == -signal.SIGTERM


def test_ways_to_give_the_seed(launch):
    five = launch.run(*DRAW, flags=["--seed", 5]).stdout
    assert five != launch.run(*DRAW).stdout == launch.run(*DRAW, flags=["--seed", 0]).stdout
    assert launch.run(*DRAW, env={"SAMEBITS_SEED": 5}).stdout == five
    assert launch.run(*DRAW, flags=["--seed=5"], env={"SAMEBITS_SEED": 6}).stdout == five
    assert launch.execute(launch.command, "run", "--seed", 5, sys.executable, *DRAW).stdout == five
    assert launch.run(*DRAW, flags=["--seed", 5, "--keep-worker-streams"]).stdout == five
    assert launch.run(*DRAW, flags=["--seed", 2**32 + 5]).stdout != five
    assert f"seed {2**64 - 1}," in launch.run(*DRAW, flags=["--seed", 2**64 - 1]).stderr
    assert "SAMEBITS_SEED must be" in launch.run(*DRAW, env={"SAMEBITS_SEED": "x"}, status=2).stderr


def test_random_seed_is_printed_and_repeats_the_run(launch):
    first, second = (launch.run(*DRAW, flags=["--seed", "random"]) for _ in range(2))
    assert first.stdout != second.stdout
    seed = re.search(r"seed (\d+)", first.stderr)[1]
    assert launch.run(*DRAW, flags=["--seed", seed]).stdout == first.stdout


def test_array_job_on_the_default_seed_is_warned(launch):
    task = {"SLURM_ARRAY_TASK_ID": 3}
    assert '--seed "$SLURM_ARRAY_TASK_ID"' in launch.run(python="true", env=task).stderr
    assert "array" not in launch.run(python="true", env=task, flags=["--seed", 0]).stderr
    assert "array" not in launch.run(python="true", env=task | {"SAMEBITS_SEED": 3}).stderr
    assert (
        "array" not in launch.run(python="true", env={"SGE_TASK_ID": "undefined", "LSB_JOBINDEX": 0}).stderr
    )


def variables(done):
    return dict(line.partition("=")[::2] for line in done.stdout.splitlines())


def test_thread_count_is_exported_only_when_given(launch):
    default = variables(launch.run(python="env"))
    assert "OMP_NUM_THREADS" not in default and default["OMP_DYNAMIC"] == "FALSE"
    assert variables(launch.run(python="env", env={"OMP_NUM_THREADS": 5}))["OMP_NUM_THREADS"] == "5"
    given = variables(launch.run(python="env", flags=["--threads", 3], env={"MKL_NUM_THREADS": 5}))
    assert given["OMP_NUM_THREADS"] == given["MKL_NUM_THREADS"] == given["OPENBLAS_NUM_THREADS"] == "3"
    assert given["MKL_DYNAMIC"] == "FALSE"


@pytest.mark.parametrize(("before", "after"), [(None, ":4096:8"), (":16:8", ":16:8"), (":0:0", ":4096:8")])
def test_cublas_workspace(launch, before, after):
    done = launch.run(python="env", env={"CUBLAS_WORKSPACE_CONFIG": before})
    assert variables(done)["CUBLAS_WORKSPACE_CONFIG"] == after
