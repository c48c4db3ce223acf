import json
import sys
from pathlib import Path

import pytest

STEPS = 10_000
# Each is less than one smallest allocation a step, but for the resident size, which moves by whole arenas.
ALLOWED = {
    "heap bytes": 16 * STEPS,
    "Python blocks": STEPS // 10,
    "resident bytes": 4 << 20,
    "descriptors": 0,
}


@pytest.mark.slow
@pytest.mark.parametrize("words", ["run", "record -o trace --level step", "record -o trace --fix"])
def test_ten_thousand_steps_leak_nothing(launch, words):
    launch.collect_garbage_as_usual()
    script = Path(__file__).with_name("long_training.py")
    done = launch.execute(launch.command, *words.split(), "--", sys.executable, script)
    growth = json.loads(done.stdout)
    print(growth)
    assert not {name: amount for name, amount in growth.items() if amount > ALLOWED[name]}
    assert words == "run" or "recorded 11000 steps" in done.stderr
