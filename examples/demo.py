"""Shows that train_digits.py does not repeat, has `samebits check` say why, and `samebits run` cure it."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

FOLDER, TRAINING = Path(__file__).parent, "train_digits.py"
# The training knows nothing of samebits, so this asks for the call counts once it has ended.
COUNTING = (
    "import json, runpy, samebits, sys; runpy.run_path(sys.argv[1], run_name='__main__');"
    "print(json.dumps(samebits.kernel_calls()))"
)


def train_twice(title: str, *command: str) -> tuple[bool, list[str]]:
    """Whether the two models are the same, and the lines that the second run printed."""
    print(title, flush=True)
    digests = set()
    for _ in range(2):
        done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"The training failed:\n{done.stderr}")
        lines = done.stdout.splitlines()
        print(f"  {lines[0]}", flush=True)
        digests.update(re.findall(r"digest (\w+)", lines[0]))
    print("  One model.\n" if len(digests) == 1 else "  Two different models.\n")
    return len(digests) == 1, lines


def check() -> None:
    print(f"samebits check -- python {TRAINING}", flush=True)
    command = ("samebits", "check", "--", sys.executable, TRAINING)
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    print(textwrap.indent(done.stdout.replace(sys.executable, "python"), "  "))


def main() -> None:
    was_lucky, _ = train_twice("python train_digits.py", sys.executable, TRAINING)
    check()
    under_samebits = ("samebits", "run", "--", sys.executable, "-c", COUNTING, TRAINING)
    repeats, lines = train_twice("samebits run -- python train_digits.py", *under_samebits)
    print("Calls of samebits's kernels in one training:")
    for op, paths in json.loads(lines[-1]).items():
        for path, calls in paths.items():
            if calls:
                print(f"  {op:24}{path:10}{calls:6}")
    if was_lucky:
        print("\nThe race did not show in the plain runs this time. It needs threads that run side by side.")
    if not repeats:
        sys.exit("samebits did not make the training repeat.")


if __name__ == "__main__":
    main()
