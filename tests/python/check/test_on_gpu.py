"""`check` and `diff` on tensors that live on a GPU."""

import importlib.util
from pathlib import Path

import pytest
import torch
from checking import assert_blames, assert_same, check, diff, marked_lines, record, write

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ROOT = Path(__file__).parents[3]
RACY_OPS = {
    "deeplab": ["upsample_bilinear2d_backward"],
    "raft": [
        "upsample_bilinear2d_backward",
        "grid_sampler_2d_backward",
        "cudnn_grid_sampler_backward",
        "convolution_backward",
    ],
    "mask_rcnn": ["torchvision::_roi_align_backward", "convolution_backward", "convolution"],
}


@pytest.mark.skipif(not importlib.util.find_spec("torchvision"), reason="needs torchvision")
@pytest.mark.parametrize("name", RACY_OPS)
def test_a_racy_op_is_named_with_its_module_and_line(launch, name):
    script = ROOT / "tests" / "cases" / "gpu" / f"{name}.py"
    report = check(launch, script)
    print(report.text)
    assert_blames(report, script, "nondeterministic-kernel")
    assert report.first["op"] in RACY_OPS[name]
    assert report.first["module"]
    assert "torchvision" in report.first["library_file"]


def test_the_demo_is_blamed_and_then_cured(launch):
    script = ROOT / "examples" / "train_digits.py"
    report = check(launch, script)
    print(report.text)
    assert (report.first["op"], report.first["line"]) == (
        "upsample_bilinear2d_backward",
        *marked_lines(script, "F.interpolate"),
    )
    assert report.first["fixed_by_run"]
    assert_same(check(launch, script, "--fix"), 150)


# Whole numbers, so that both devices compute the same bits.
EXACT = """
import sys
device, flipped = sys.argv[1], int(sys.argv[2])
sizes = [0, 1, 3, 5, 1023, 70_001, 5_000_003, *range(7, 300)]
weights = [torch.randint(99, (size,)).float().to(device) for size in sizes]
weights += [weights[5][1:], weights[6][::3], weights[6][:6000].view(60, 100).t(), weights[4].bfloat16()[3:]]
weights[6][-1] += flipped
optimizer = torch.optim.SGD(weights, lr=1, foreach=False)
with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
    torch.cuda.synchronize()
    for _ in range(3):
        weights[6].grad = torch.ones_like(weights[6])
        optimizer.step()
torch.cuda.synchronize()
"""


@pytest.mark.parametrize("level", ["step", "op"])
def test_digests_on_the_gpu_equal_the_cpus_and_see_one_changed_element(launch, level):
    script = write(launch, EXACT)
    for name, arguments in {"cpu": ["cpu", 0], "gpu": ["cuda", 0], "flipped": ["cuda", 1]}.items():
        record(launch, name, script, "--level", level, arguments=arguments)
    assert_same(diff(launch, "cpu", "gpu"), 3)
    assert diff(launch, "gpu", "flipped")["verdict"] == "differs"


def test_a_clean_training_with_mixed_precision_and_pinned_memory_is_the_same_op_for_op(launch):
    script = write(
        launch,
        """
        torch.backends.cudnn.deterministic = True
        model = nn.Sequential(nn.Unflatten(1, (1, 4, 4)), nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.Flatten(),
                              nn.Dropout(), nn.Linear(32, 2)).cuda()
        optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler()
        data = torch.utils.data.TensorDataset(x, y)
        for rows, labels in torch.utils.data.DataLoader(data, 8, True, num_workers=2, pin_memory=True):
            with torch.autocast("cuda"):
                loss = F.cross_entropy(model(rows.cuda(non_blocking=True)), labels.cuda())
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        """,
    )
    assert_same(check(launch, script), 8)
    record(launch, "a", script), record(launch, "b", script)
    assert_same(diff(launch, "a", "b"), 8)


def test_an_unseeded_draw_on_the_gpu_is_blamed(launch):
    script = launch.write(
        """
        import torch
        torch.default_generator.manual_seed(0)
        model = torch.nn.Linear(8, 8).cuda()
        x = torch.randn(8, 8, device="cuda")  # CULPRIT
        model.eval()(x)
        """
    )
    assert_blames(check(launch, script), script, "unseeded-generator")
