"""Checks the notes that a script earns against the marks in its comments."""

import collections
import json
import os
import re
import sys
from pathlib import Path

import pytest

import samebits

RECORDER = Path(__file__).with_name("recording_notebook.py")

# The hooks lean on the interpreter's internals, so they are tried on each supported one that pyenv has.
_PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
_PYTHONS = {
    path.parts[-3].rpartition(".")[0]: path for path in _PYENV.glob("versions/3.1?.*[0-9]/bin/python")
}
_PYTHONS["{}.{}".format(*sys.version_info)] = sys.executable
on_every_python = pytest.mark.parametrize("python", list(_PYTHONS.values()), ids=list(_PYTHONS))

Note = collections.namedtuple("Note", "kind subject file line value run_cures is_risk lane")


class Script:
    """A line that ends in `# kind` must earn a note of that kind, and no other line may."""

    def __init__(self, launch, source, python=sys.executable):
        self.launch, self.python = launch, python
        self.path = launch.write(source)
        self.marks = {
            (kind, number)
            for number, line in enumerate(self.path.read_text().splitlines(), 1)
            for kinds in re.findall(r"  # ([a-z, -]+)$", line)
            for kind in kinds.split(", ")
        }

    def run(self, pins=(), fix=False, earlier_runs=(0, 0), **variables):
        """Returns what it prints, and keeps its notes."""
        settings = json.dumps({"pins": list(pins), "fix": fix, "earlier_runs": earlier_runs})
        notes = self.launch.folder / "notes"
        variables["PYTHONPATH"] = _package_folder(self.launch)
        done = self.launch.plain(RECORDER, notes, settings, self.path, python=self.python, env=variables)
        self.notes = [Note(*json.loads(line)) for line in notes.read_text().splitlines()]
        self.errors = done.stderr
        return done.stdout

    def values(self, kind):
        found = collections.defaultdict(list)
        for note in self.notes:
            if note.kind == kind:
                found[note.line, note.lane].append(note.value)
        return found

    def assert_noted_as_marked(self, *kinds):
        kinds = kinds or {kind for kind, _ in self.marks}
        notes = [note for note in self.notes if note.kind in kinds]
        assert {note.file for note in notes} <= {str(self.path)}
        noted = {(note.kind, note.line) for note in notes}
        marked = {mark for mark in self.marks if mark[0] in kinds}
        assert noted == marked, f"not noted: {marked - noted}; not marked: {noted - marked}"

    def assert_pins_cure(self, first=None, second=None):
        """Each line that it prints differs between two runs, unless the marked lines are pinned."""
        variants = [first or {}, second or {}]
        plain = [self.run(**variables).splitlines() for variables in variants]
        self.assert_noted_as_marked()
        assert plain[0] and not [one for one, other in zip(*plain, strict=True) if one == other]
        assert self.run(self.marks, **variants[0]) == self.run(self.marks, **variants[1])


def _package_folder(launch):
    """A folder with samebits alone in it, which a Python of any version can use."""
    folder = launch.folder / "packages"
    if not folder.exists():
        folder.mkdir()
        (folder / "samebits").symlink_to(Path(samebits.__file__).parent)
    return folder
