"""Runs `check`, `record` and `diff`, and reads their reports."""

import json
import sys
import textwrap
from pathlib import Path

STATUSES = {"same": 0, "differs": 1, "trouble": 2}

START = """
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x, y = torch.randn(64, 16), torch.randint(2, (64,))
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
"""

# With no optimizer, whose import takes as long as PyTorch's own.
BY_HAND = """
def train(steps=3, batch=lambda: x):
    for _ in range(steps):
        F.cross_entropy(model(batch()), y).backward()
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * weight.grad
                weight.grad = None
"""


class Report(dict):
    text = progress = ""

    @property
    def first(self):
        assert self["verdict"] == "differs", self.text
        return self["findings"][0]


def write(launch, body, name="script.py"):
    return launch.write(START + BY_HAND + textwrap.dedent(body), name)


def marked_lines(script, mark="# CULPRIT"):
    return [number for number, line in enumerate(Path(script).read_text().splitlines(), 1) if mark in line]


def report_of(launch, command, *words, env=None):
    path = launch.folder.parent / f"{launch.folder.name}.json"
    env = {"XDG_STATE_HOME": launch.folder.parent / f"{launch.folder.name}-state"} | (env or {})
    done = launch.execute(launch.command, command, "--json", path, *words, env=env, status=None)
    assert path.exists(), done.stderr
    report = Report(json.loads(path.read_text()))
    path.unlink()
    report.text, report.progress = done.stdout, done.stderr
    assert done.returncode == STATUSES[report["verdict"]], done.stdout + done.stderr
    return report


def check(launch, script, *flags, arguments=(), **options):
    return report_of(launch, "check", *flags, "--", sys.executable, script, *arguments, **options)


def record(launch, folder, script, *flags, arguments=(), **options):
    words = ("record", "-o", folder, *flags, "--", sys.executable, script, *arguments)
    return launch.execute(launch.command, *words, **options)


def diff(launch, first, second):
    return report_of(launch, "diff", first, second)


def assert_same(report, steps=None):
    assert report["verdict"] == "same", report.text
    assert steps is None or report["steps"] == steps, report.text


def assert_blames(report, script, cause):
    found = report.first
    assert (found["cause"], found["file"], found["line"]) == (cause, str(script), marked_lines(script)[0]), (
        report.text
    )
