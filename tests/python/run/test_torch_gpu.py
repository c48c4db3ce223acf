"""What only a GPU can show."""

import importlib.util
import json

import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DRAW = 'torch.rand((), device="cuda", dtype=torch.float64).item()'


def test_cuda_generators(launch, repeats):
    script = launch.write(f"""
        import os, torch
        for _ in range(2):
            if os.fork() == 0:
                print({DRAW}, flush=True)
                os._exit(0)
            os.wait()
        print({DRAW})
        for reseed in (torch.cuda.seed, torch.cuda.seed_all, torch.seed):
            reseed()
            print({DRAW})
        print(torch.Generator("cuda").seed())
    """)
    assert len(set(repeats(script))) == 7


@pytest.mark.parametrize("seeding", ["torch.manual_seed(1)", "torch.cuda.manual_seed(1)"])
def test_own_cuda_seed_holds(launch, seeding):
    expected = launch.plain("-c", f"import torch; {seeding}; print({DRAW})").stdout
    assert launch.run("-c", f"import torch; {seeding}; print({DRAW})").stdout == expected
    late = f"import samebits, torch; {seeding}; samebits.enable(); print({DRAW})"
    assert launch.plain("-c", late).stdout == expected


def test_enable_after_cuda_has_started(launch):
    script = ("-c", f"import samebits, torch; torch.cuda.init(); samebits.enable(); print({DRAW})")
    first, second = launch.plain(*script), launch.plain(*script)
    assert first.stdout == second.stdout and "after CUDA had started" in first.stderr


OPS = """\
import json, torch
import torch.nn.functional as F

def new(*shape):
    return torch.rand(*shape, device="cuda", requires_grad=True)

image, grid = new(1, 2, 8, 8), new(1, 4, 4, 2)
csr = torch.eye(4, device="cuda").to_sparse_csr()
index = torch.tensor([0, 0, 1], device="cuda")
attempts = {
    "cudnn_grid_sampler_backward": lambda: F.grid_sample(image, grid, align_corners=True),
    "grid_sampler_2d_backward": lambda: F.grid_sample(image, grid, align_corners=False),
    "sparse_csr_matmul": lambda: csr @ new(4, 3),
    "sparse_csr_matmul again": lambda: torch.sparse.mm(csr, new(4, 3)),
    "?adaptive_avg_pool": lambda: F.adaptive_avg_pool2d(new(1, 2, 7, 7), 3),
    "?adaptive_max_pool": lambda: F.adaptive_max_pool2d(new(1, 2, 7, 7), 3),
    "?avg_pool3d": lambda: F.avg_pool3d(new(1, 2, 5, 5, 5), 3, 2),
    "?max_pool3d": lambda: F.max_pool3d(new(1, 2, 5, 5, 5), 3, 2),
    "?fractional_max_pool": lambda: F.fractional_max_pool2d(new(1, 2, 7, 7), 2, 3),
    "?reflection_pad": lambda: F.pad(new(1, 2, 7), (2, 2), mode="reflect"),
    "?ctc_loss": lambda: F.ctc_loss(new(9, 1, 4).log_softmax(2), index[None] + 1, [9], [3]),
    "?bincount": lambda: torch.bincount(index, new(3).detach()),
    "?histc": lambda: torch.histc(new(9).detach()),
    "?median": lambda: new(3, 5).median(1).values,
    "?kthvalue": lambda: new(3, 5).kthvalue(2).values,
    "?index_reduce": lambda: new(2).index_reduce(0, index, new(3), "mean"),
    "?put_": lambda: new(2).detach().put_(index, new(3).detach()),
}
results = {}
for name, attempt in attempts.items():
    try:
        result = attempt()
        if result.requires_grad:
            result.sum().backward()
        results[name] = [attempt.__code__.co_firstlineno, None]
    except RuntimeError as error:
        results[name] = [attempt.__code__.co_firstlineno, str(error)]
print(json.dumps(results))
"""


def test_racy_ops_raise_our_error_with_the_forward_line(launch):
    """Some versions of PyTorch have a deterministic kernel for an op marked with a question mark."""
    for name, (line, error) in json.loads(launch.run(launch.write(OPS)).stdout).items():
        if error or not name.startswith("?"):
            assert error and error.startswith("samebits: nondeterministic-kernel"), (name, error)
            assert name.strip("?").split()[0] in error.splitlines()[1] and f"script.py:{line} " in error, (
                error
            )


def test_warn_only_lets_racy_ops_pass(launch):
    done = launch.run(launch.write(OPS), flags=["--warn-only"])
    assert [error for _, error in json.loads(done.stdout).values() if error] == []
    assert "cudnn_grid_sampler_backward" in done.stderr and "grid_sampler_2d_backward" in done.stderr


def test_convolutions_and_matmuls_repeat_with_nothing_to_vouch_for(launch):
    script = launch.write("""
        import torch
        torch.backends.cudnn.benchmark = True
        from torch import nn
        model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.Dropout(), nn.Linear(62, 4)).cuda()
        model(torch.rand(32, 8, 64, 64, device="cuda")).square().sum().backward()
        print([parameter.grad.flatten().tolist() for parameter in model.parameters()])
    """)
    first, second = launch.run(script), launch.run(script)
    assert first.stdout == second.stdout and "cannot vouch" not in first.stderr


@pytest.mark.skipif(not importlib.util.find_spec("torchvision"), reason="needs torchvision")
def test_torchvisions_kernels_are_named(launch):
    done = launch.run("-c", "import torch, torchvision; torch.zeros(1, device='cuda')")
    assert any("cannot vouch" in line and "torchvision/_C" in line for line in done.stderr.splitlines())
