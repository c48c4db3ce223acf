"""What must never be called "same", and what must never reach a report."""

import json
import os
import pty
import subprocess
import sys

import pytest
from checking import assert_same, check, record, report_of, write

TROUBLES = {
    "weights that are NaN": "print('the last words')\nmodel[0].bias.data *= torch.nan\nmodel.eval()(x)",
    "exit status 1": "train()\nraise ValueError('the last words')",
    "killed by signal 11": "import os\ntrain()\nprint('the last words')\nos.kill(os.getpid(), 11)",
    "NaN": "print('the last words')\ntrain(3, lambda: x * float('nan'))",
    "no step that changed": "print('the last words')\nfor _ in range(3): model(x).sum().backward()",
}


@pytest.mark.parametrize("cause", TROUBLES)
def test_trouble_names_its_cause_and_shows_the_last_lines(launch, cause):
    report = check(launch, write(launch, TROUBLES[cause]))
    assert (report["verdict"], report["findings"]) == ("trouble", [])
    assert cause in report["trouble"]
    assert cause in report.text
    assert "the last words" in report.text


def test_a_time_out_is_trouble(launch):
    report = report_of(launch, "check", "--timeout", "1", "--", "sh", "-c", "echo the last words; sleep 600")
    assert "timed out after 1 s" in report["trouble"]
    assert "the last words" in report["last_lines"]


@pytest.mark.parametrize("words", [["true"], [sys.executable, "-c", "import time; print(time.time())"]])
def test_an_empty_recording_is_trouble(launch, words):
    assert "recorded nothing" in report_of(launch, "check", "--", *words)["trouble"]


def test_a_missing_command_is_trouble(launch):
    assert "command not found" in report_of(launch, "check", "--", "no-such-command")["trouble"]


@pytest.mark.parametrize("ending", ["raise SystemExit(1)", "import os; os.kill(os.getpid(), 9)"])
def test_a_failure_that_a_shell_script_hides_is_trouble(launch, ending):
    write(launch, f"train()\n{ending}")
    report = report_of(launch, "check", "--", "sh", "-c", f"'{sys.executable}' script.py; true")
    assert "had a process that" in report["trouble"]


def test_a_later_script_that_fails_at_once_is_trouble_but_a_probe_is_not(launch):
    write(launch, "train()")
    launch.write("import no_such_module", "later.py")
    for words, verdict in [("later.py", "trouble"), ("-c 'import no_such_module'", "same")]:
        line = f"'{sys.executable}' script.py; '{sys.executable}' {words}; true"
        assert report_of(launch, "check", "--", "sh", "-c", line)["verdict"] == verdict


def test_a_trace_that_cannot_be_written_is_trouble(launch):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))\ntrain(500)"
    report = check(launch, write(launch, limit))
    assert report["verdict"] == "trouble"
    assert "cannot write the trace" in report.text


def test_no_secret_reaches_a_trace_or_a_report(launch):
    script = write(launch, "import os, sys\ntrain()\nsys.exit(f'{sys.argv} {os.environ[\"SERVICE_TOKEN\"]}')")
    options = {
        "arguments": ["--api-key", "first-secret-1234"],
        "env": {"SERVICE_TOKEN": "second-secret-5678"},
    }
    assert record(launch, "trace", script, status=1, **options).stderr.count("-secret-") == 2
    report = check(launch, script, **options)
    assert "--api-key" in report["last_lines"]
    assert "-secret-" not in json.dumps(report) + report.text + report.progress
    for path in [launch.folder / "trace", *(launch.folder / "trace").iterdir()]:
        assert path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or b"-secret-" not in path.read_bytes()


def test_trackers_are_offline_and_more_runs_can_be_asked_for(launch):
    script = write(launch, "import os\nassert os.environ['WANDB_MODE'] == 'offline'\ntrain()")
    report = check(launch, script, "--runs", "3", env={"WANDB_MODE": "online"})
    assert_same(report, 3)
    assert report["runs"] == report.progress.count("samebits: run ") == 3
    assert "\r" not in report.progress
    assert not any((launch.folder.parent / f"{launch.folder.name}-state").glob("samebits/*/run-*"))


def test_a_terminal_gets_progress_on_one_line(launch):
    reader, terminal = pty.openpty()
    environment = launch.environment | {"TERM": "xterm", "XDG_STATE_HOME": str(launch.folder / "state")}
    subprocess.run(
        [launch.command, "check", "--", "sleep", "1"], stderr=terminal, env=environment, check=False
    )
    assert b"\rsamebits: run 1: " in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["check"], "nothing to check"),
        (["check", "--steps", "0", "--", "true"], "--steps takes a whole number"),
        (["check", "--runs", "1", "--", "true"], "--runs takes a whole number from 2"),
        (["check", "--timeout", "soon", "--", "true"], "--timeout takes a number"),
        (["check", "--seed", "1", "--", "true"], "--seed goes with --fix"),
        (["check", "--json", "no/such/folder.json", "--", "true"], "cannot write the report"),
        (["check", "--fast", "--", "true"], "unknown option '--fast'"),
        (["record", "--", "true"], "no folder"),
        (["record", "-o", "t", "--level", "all", "--", "true"], "step or op"),
        (["record", "-o", "..", "--", "true"], "is not empty"),
        (["diff", "one"], "two traces"),
    ],
)
def test_bad_arguments_are_named(launch, words, complaint):
    assert complaint in launch.execute(launch.command, *words, status=2).stderr
