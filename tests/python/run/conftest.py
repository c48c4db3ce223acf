import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@functools.cache
def find_python(version):
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for candidate in [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]:
        if candidate and subprocess.run([candidate, "-c", ""], capture_output=True).returncode == 0:
            return str(candidate)
    return None


@pytest.fixture(params=["3.10", "3.11", "3.12", "3.13", "3.14"])
def python(request):
    """Each supported Python that this machine has. None of them needs samebits installed."""
    return find_python(request.param) or pytest.skip(f"no Python {request.param}")


@pytest.fixture(params=["2.7", "3.6", "3.9"])
def old_python(request):
    return find_python(request.param) or pytest.skip(f"no Python {request.param}")


@pytest.fixture
def repeats(launch):
    """Runs a script that prints draws. Checks that they vary plainly, repeat under run, and follow --seed."""

    def check(*arguments, **options):
        assert launch.plain(*arguments, **options).stdout != launch.plain(*arguments, **options).stdout
        first = launch.run(*arguments, **options).stdout.split()
        assert launch.run(*arguments, **options).stdout.split() == first
        assert not set(launch.run(*arguments, flags=["--seed", 1], **options).stdout.split()) & set(first)
        return first

    return check
