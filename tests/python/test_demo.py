import re
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


@pytest.mark.race
def test_the_demo_races_when_plain_is_blamed_and_repeats_on_our_tuned_kernels(launch):
    launch.collect_garbage_as_usual()
    path = f"{Path(launch.command).parent}:{launch.environment['PATH']}"
    output = launch.execute(sys.executable, DEMO, env={"PATH": path}).stdout
    runs = re.findall(r"(cpu|cuda) +digest (\w+) +accuracy ([\d.]+)%", output)
    digests = [digest for _, digest, _ in runs]
    assert digests[0] != digests[1]
    assert digests[2] == digests[3]
    assert all(float(accuracy) > 80 for _, _, accuracy in runs)
    assert re.search(r"nondeterministic-kernel: .*\n +op +(index_put|upsample_bilinear2d_backward) ", output)
    assert re.search(r"at +train_digits.py:\d+ .*(self.ink\[levels\]|F.interpolate)", output)
    tuned = "cuda" if runs[0][0] == "cuda" else "simd"
    for op in ("resize_backward", "scatter_put", "cross_entropy", "cross_entropy_backward"):
        assert re.search(rf"{op} +{tuned} +[1-9]\d\d", output)
    assert "reference" not in output
