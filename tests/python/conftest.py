"""Fixtures that start Python, plainly or under `samebits run`, in a folder of the test's own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Variables of the machine that runs the tests, which would change what a run does.
AMBIENT = (
    "SAMEBITS_RUN",
    "SAMEBITS_SEED",
    "SAMEBITS_TRACE",
    "PYTHONHASHSEED",
    "CUBLAS_",
    "OMP_",
    "MKL_",
    "SLURM_",
    "RANK",
)
QUICK_IMPORTS = Path(__file__).with_name("quick_imports")


@pytest.fixture(scope="session")
def samebits_command():
    found = shutil.which("samebits", path=f"{Path(sys.executable).parent}:{os.environ.get('PATH', '')}")
    assert found, "the samebits command is neither beside this Python nor on PATH"
    return os.path.abspath(found)


class Launcher:
    def __init__(self, command, folder):
        self.command = command
        self.folder = folder
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(AMBIENT)}
        self.ambient_path = [os.path.abspath(each) for each in os.getenv("PYTHONPATH", "").split(":") if each]
        self.environment["PYTHONPATH"] = ":".join([*self.ambient_path, str(QUICK_IMPORTS)])

    def collect_garbage_as_usual(self):
        self.environment["PYTHONPATH"] = ":".join(self.ambient_path) or None

    def write(self, source, name="script.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    def execute(self, *words, env=None, status=0, **options):
        """A variable that is None in `env` is removed. `status=None` accepts any exit status."""
        variables = {
            name: str(value) for name, value in (self.environment | (env or {})).items() if value is not None
        }
        done = subprocess.run(
            [str(word) for word in words],
            env=variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def plain(self, *arguments, python=sys.executable, **options):
        return self.execute(python, *arguments, **options)

    def run(self, *arguments, flags=(), python=sys.executable, **options):
        return self.execute(self.command, "run", *flags, "--", python, *arguments, **options)


@pytest.fixture
def launch(samebits_command, tmp_path):
    return Launcher(samebits_command, tmp_path)


@pytest.fixture(scope="module")
def launch_once(samebits_command, tmp_path_factory):
    """For runs that several tests of a module read, since importing PyTorch takes seconds."""
    return Launcher(samebits_command, tmp_path_factory.mktemp("shared"))
