"""A disk that really fills up: a small tmpfs, in a mount namespace of the test's own."""

import shutil
import subprocess
import sys

import pytest
from checking import write

MOUNT = 'mount -t tmpfs -o size=64k none "$0" && exec "$@"'


@pytest.mark.slow
@pytest.mark.parametrize("command", ["record", "check"])
def test_a_full_disk_is_trouble_that_names_it(launch, tmp_path_factory, command):
    disk = tmp_path_factory.mktemp("disk")  # check keeps its traces outside the working folder
    mounted = ["unshare", "-rm", "sh", "-c", MOUNT, disk]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    script = write(launch, "torch.set_num_threads(1)\ntrain(1000)")
    words = [command, *(["-o", disk / "trace"] if command == "record" else []), "--", sys.executable, script]
    done = launch.execute(*mounted, launch.command, *words, env={"XDG_STATE_HOME": disk}, status=2)
    assert "No space left on device" in done.stdout + done.stderr
