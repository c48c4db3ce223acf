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

def new(*shape):
    return torch.rand(*shape, device="cuda", requires_grad=True)

csr = torch.eye(4, device="cuda").to_sparse_csr()
attempts = {
    "complex": lambda: csr.cfloat() @ new(4, 3).cfloat(),
    "complex again": lambda: torch.sparse.mm(csr.cfloat(), new(4, 3).cfloat()),
}
results = {}
for name, attempt in attempts.items():
    try:
        attempt()
        results[name] = [attempt.__code__.co_firstlineno, None]
    except RuntimeError as error:
        results[name] = [attempt.__code__.co_firstlineno, str(error)]
print(json.dumps(results))
"""


def test_racy_ops_raise_our_error_with_their_line(launch):
    for name, (line, error) in json.loads(launch.run(launch.write(OPS)).stdout).items():
        assert error and error.startswith("samebits: nondeterministic-kernel"), (name, error)
        assert "cusparse_matmul" in error.splitlines()[1] and f"script.py:{line} " in error, error


def test_warn_only_lets_racy_ops_pass(launch):
    done = launch.run(launch.write(OPS), flags=["--warn-only"])
    assert [error for _, error in json.loads(done.stdout).values() if error] == []
    assert done.stderr.count("cusparse_matmul") == 2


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


def test_matmuls_and_rnns_repeat_on_concurrent_streams(launch):
    script = launch.write("""
        import os, samebits, torch
        assert "CUBLAS_WORKSPACE_CONFIG" not in os.environ
        # A long inner dimension makes cuBLAS split the sum, in its workspace.
        left, right = torch.rand(64, 1 << 16, device="cuda"), torch.rand(1 << 16, 64, device="cuda")
        rnn, words = torch.nn.LSTM(256, 256, 3, bidirectional=True).cuda(), torch.rand(40, 32, 256).cuda()
        streams, products, gradients = [torch.cuda.Stream() for _ in range(12)], [], []
        torch.cuda.synchronize()
        for stream in streams * 10:
            with torch.cuda.stream(stream):
                products.append(left @ right)
        for _ in range(10):
            gradients += torch.autograd.grad(rnn(words)[0].square().sum(), rnn.weight_ih_l0)
        torch.cuda.synchronize()
        print(*{samebits.digest(each) for each in products}, *{samebits.digest(each) for each in gradients})
    """)
    first, second = launch.run(script).stdout, launch.run(script).stdout
    assert first == second and len(first.split()) == 2


@pytest.mark.skipif(not importlib.util.find_spec("torchvision"), reason="needs torchvision")
def test_torchvisions_kernels_are_vouched_for(launch):
    done = launch.run("-c", "import torch, torchvision; torch.zeros(1, device='cuda')")
    assert "cannot vouch" not in done.stderr
