"""`samebits check` leaves the user's files as they were, however it ends."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

PATIENCE_SECONDS = 120

BEGINS = """\
import atexit, os, signal, time
from pathlib import Path

outside = Path(os.environ["OUTSIDE"])
"""

RESUMES = """
import torch

torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
model.load_state_dict(torch.load("last.pt"))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

def step():
    optimizer.zero_grad()
    model(torch.ones(2, 4)).square().mean().backward()
    optimizer.step()
"""

TIDIES = """
Path("notes.txt").unlink(missing_ok=True)
os.makedirs("logs", exist_ok=True)
Path("logs/loss.txt").write_text("0.5")
"""

TRAINS = f"""{BEGINS}{RESUMES}
for _ in range(3):
    step()
torch.save(model.state_dict(), "best.pt")
torch.save(model.state_dict(), "last.pt")
{TIDIES}"""

# The same changes, without the seconds that importing PyTorch takes.
SCRIBBLES = f"""{BEGINS}
Path("best.pt").write_text("new")
Path("last.pt").write_text("new")
{TIDIES}"""

DOWNLOADS = """
if not os.path.exists("data/set.bin"):
    os.mkdir("data")
    Path("data/set.bin").write_text("samples")
with open("history.txt", "a") as history:
    history.write("ran\\n")
"""

WAITS = f"""
(outside / "pids.part").write_text("%d %d" % (os.getpid(), os.getppid()))
os.rename(outside / "pids.part", outside / "pids")
time.sleep({PATIENCE_SECONDS})
"""

SAVES_WHEN_STOPPED = f"""{BEGINS}{RESUMES}
def record(event):
    with open(outside / "events", "a") as events:
        print(event, file=events)

record("started")
atexit.register(record, "atexit")
for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
    signal.signal(number, lambda number, frame: record("signal"))
try:
    for _ in range(1_000_000):
        step()
finally:
    record("finally")
"""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def state_of(pid):
    """The letter that ps shows, with Z also for a process that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class Project:
    """A working folder with two checkpoints and a note in it."""

    def __init__(self, launch, outside):
        self.launch = launch
        self.folder = launch.folder
        self.outside = outside
        launch.environment |= {"XDG_STATE_HOME": str(outside / "state"), "OUTSIDE": str(outside)}
        for value, name in enumerate(["last.pt", "best.pt"], start=1):
            torch.save({"weight": torch.full((1, 4), value / 4), "bias": torch.zeros(1)}, self.folder / name)
        (self.folder / "notes.txt").write_text("three weeks of work")

    def write(self, source):
        self.launch.write(source, "train.py")
        return self.snapshot()

    def snapshot(self):
        return {
            str(path.relative_to(self.folder)): (
                path.stat().st_mode,
                path.stat().st_mtime_ns,
                path.is_file() and path.read_bytes(),
            )
            for path in self.folder.rglob("*")
        }

    def set_aside(self, pattern):
        return sorted(self.outside.glob(f"state/samebits/*/*/{pattern}"))

    def words(self, *flags):
        return [self.launch.command, "check", *flags, "--", sys.executable, "train.py"]

    def check(self, *flags, status=0):
        """Returns the report and all that was printed."""
        report = self.outside / "report.json"
        done = self.launch.execute(*self.words("--json", report, *flags), status=status, input="")
        return json.loads(report.read_text()), done.stdout + done.stderr

    def start_next_check(self):
        """A command that records nothing is trouble, but recovery comes first."""
        done = self.launch.execute(self.launch.command, "check", "--", "true", status=2, input="")
        return done.stdout + done.stderr

    @contextlib.contextmanager
    def check_in_mid_run(self):
        """Yields the check, and the pids of the script and its keeper, once the script has saved."""
        with subprocess.Popen(
            self.words(),
            env=self.launch.environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as check:
            try:
                pids = self.outside / "pids"
                wait_until(lambda: pids.exists() or check.poll() is not None)
                assert pids.exists(), check.communicate()[0]
                assert not (self.folder / "notes.txt").exists()
                yield check, *map(int, pids.read_text().split())
            finally:
                check.kill()

    def kill_check_and_keeper(self):
        with self.check_in_mid_run() as (check, script, keeper):
            check.send_signal(signal.SIGSTOP)  # or it would restore in the keeper's place
            wait_until(lambda: state_of(check.pid) == "T")
            time.sleep(0.2)  # lets the keeper's heartbeat pass the script's last write
            os.kill(keeper, signal.SIGKILL)
        wait_until(lambda: state_of(keeper) == state_of(script) == "Z")


@pytest.fixture
def project(launch, tmp_path_factory):
    return Project(launch, tmp_path_factory.mktemp("outside"))


@pytest.fixture(scope="module")
def checked(launch_once, tmp_path_factory):
    project = Project(launch_once, tmp_path_factory.mktemp("outside"))
    (project.folder / "history.txt").write_text("earlier\n")
    before = project.write(TRAINS + DOWNLOADS)
    report, said = project.check("--keep", "data", "--keep", project.folder / "history.txt")
    return SimpleNamespace(project=project, before=before, report=report, said=said)


def test_a_script_that_resumes_and_overwrites_is_the_same_and_costs_no_file(checked):
    assert checked.report["verdict"] == "same"
    before, after = checked.before, checked.project.snapshot()
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed == {"data", "data/set.bin", "history.txt"}  # which are kept
    assert "put back best.pt, last.pt, notes.txt; moved logs/" in checked.said


def test_what_each_run_wrote_is_set_aside_for_its_owner_alone(checked):
    project = checked.project
    assert [path.read_text() for path in project.set_aside("files/logs/loss.txt")] == ["0.5", "0.5"]
    first, second = (torch.load(path)["weight"] for path in project.set_aside("files/best.pt"))
    assert torch.equal(first, second)
    assert not torch.equal(first, torch.load(project.folder / "best.pt")["weight"])
    assert not [path for path in (project.outside / "state").rglob("*") if path.stat().st_mode & 0o077]


def test_keep_leaves_a_new_folder_and_an_old_file_as_the_runs_leave_them(checked):
    folder = checked.project.folder
    assert (folder / "data/set.bin").read_text() == "samples"
    assert (folder / "history.txt").read_text().split() == ["earlier", "ran", "ran"]
    assert checked.project.set_aside("files/data") == []


def test_ctrl_c_puts_the_files_back(project):
    before = project.write(TRAINS + WAITS)
    with project.check_in_mid_run() as (check, script, _):
        os.killpg(check.pid, signal.SIGINT)
        said, _ = check.communicate(timeout=PATIENCE_SECONDS)
    assert check.returncode in (2, -signal.SIGINT)
    assert project.snapshot() == before
    assert state_of(script) == "Z"
    assert "put back best.pt" in said


def test_the_keeper_puts_the_files_back_for_a_killed_check(project):
    before = project.write(SCRIBBLES + WAITS)
    with project.check_in_mid_run() as (check, script, keeper):
        os.killpg(check.pid, signal.SIGKILL)
    wait_until(lambda: state_of(keeper) == "Z")
    assert project.snapshot() == before
    assert state_of(script) == "Z"
    assert "put back best.pt" in project.start_next_check()


def test_the_next_start_puts_back_what_a_kill_left(project):
    before = project.write(TRAINS + WAITS)
    project.kill_check_and_keeper()
    assert project.snapshot() != before
    assert "put back best.pt, last.pt, notes.txt; moved logs/" in project.start_next_check()
    assert project.snapshot() == before
    assert "put back" not in project.start_next_check()


def test_the_next_start_does_not_overwrite_later_work(project):
    before = project.write(SCRIBBLES + WAITS)
    project.kill_check_and_keeper()
    time.sleep(0.3)  # a change within two heartbeats of the kill counts as the run's
    for name in "best.pt", "logs/loss.txt":
        (project.folder / name).write_text("later work")
    said = project.start_next_check()
    after = project.snapshot()
    assert after["best.pt"][2] == after["logs/loss.txt"][2] == b"later work"
    assert (after["last.pt"], after["notes.txt"]) == (before["last.pt"], before["notes.txt"])
    [original] = project.set_aside("originals/best.pt")
    assert original.read_bytes() == before["best.pt"][2]
    assert str(original) in said


def test_in_place_blames_the_line_that_loads_the_leftover(project):
    before = project.write(TRAINS)
    report, _ = project.check("--in-place", status=1)
    finding = report["findings"][0]
    assert (finding["cause"], finding["file"]) == ("leftover-state", str(project.folder / "train.py"))
    assert 'torch.load("last.pt")' in TRAINS.splitlines()[finding["line"] - 1]
    after = project.snapshot()
    assert after["last.pt"][2] != before["last.pt"][2]
    assert "logs/loss.txt" in after


def test_steps_sets_off_no_save_handler(project):
    project.write(SAVES_WHEN_STOPPED)
    report, _ = project.check("--steps", 3, "--keep", project.outside / "events")
    assert report["verdict"] == "same"
    assert (project.outside / "events").read_text().split() == ["started", "started"]
