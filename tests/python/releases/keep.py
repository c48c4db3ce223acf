"""Writes what later versions are held to, into a folder named after this version."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from public_names import public_names

import samebits

HERE = Path(__file__).resolve().parent
RELEASE = HERE / samebits.__version__
# A trace holds its script's path and its command, so neither may be this checkout's.
NEUTRAL = Path("/tmp/project")
SEARCH_PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
COMMAND = shutil.which("samebits", path=SEARCH_PATH)

RECORDINGS = {
    "step-a": "--level step --fix --seed 1 -- python training.py 1",
    "step-b": "--level step --fix --seed 2 -- python training.py 1",
    "op-a": "-- python training.py 1",
    "op-b": "-- python training.py 1",
    "ranks-a": "-- python training.py 2",
    "ranks-b": "-- python training.py 2",
}


def keep_traces():
    shutil.rmtree(RELEASE / "traces", ignore_errors=True)
    NEUTRAL.mkdir()
    try:
        shutil.copy(HERE / "probes/training.py", NEUTRAL)
        for name, words in RECORDINGS.items():
            line = [COMMAND, "record", "-o", name, *words.split()]
            subprocess.run(line, cwd=NEUTRAL, env=os.environ | {"PATH": SEARCH_PATH}, check=True)
            shutil.copytree(NEUTRAL / name, RELEASE / "traces" / name)
    finally:
        shutil.rmtree(NEUTRAL)


def keep_state():
    script = HERE / "probes/saved_state.py"
    subprocess.run([COMMAND, "run", "--", sys.executable, script, "save", RELEASE / "state.json"], check=True)


def keep_names():
    (RELEASE / "names.txt").write_text("\n".join(public_names(COMMAND, RELEASE / "traces")) + "\n")


PARTS = {"traces": keep_traces, "state": keep_state, "names": keep_names}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    RELEASE.mkdir(exist_ok=True)
    for part in parser.parse_args().parts:
        PARTS[part]()
