"""Ops that cannot be made to repeat, and extensions that may not."""

import importlib.util
import json
import shutil

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

# Most racy kernels are CUDA's. Their guards are tried here by putting the same ones on the CPU's kernels.
MOCKS = """\
import torch
from samebits._patches import Patches
from samebits.torch._guards import guard
from samebits.torch.kernels._overrides import Overrides
from torch._prims_common import alert_not_deterministic as alert

overrides = Overrides(Patches())
guard(overrides, "avg_pool3d_backward", "avg_pool3d", "CPU", False)
guard(overrides, "sparse_csr_matmul", "mm", "SparseCsrCPU", True)
library = torch.library.Library("aten", "IMPL")
library.impl("avg_pool3d_backward", lambda grad, x, *_: alert("avg_pool3d_backward_cuda") or x * 0, "CPU")
library.impl("sinh_", lambda x: alert("novel_kernel") or x, "CPU")

class Novel(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, grad: alert("novel_backward") or grad)
"""

OPS = """\
import json, sys, torch
import torch.nn.functional as F
sys.path.append("site-packages")
from mocks import Novel

def put():
    return torch.zeros(3).put_(torch.tensor([1]), torch.ones(1))  # put

def unpool():
    return F.max_unpool2d(torch.ones(1, 1, 1, 1), torch.tensor([[[[3]]]]), 2)  # unpool

def pool():
    x = torch.ones(1, 1, 2, 2, 2, requires_grad=True)
    y = F.avg_pool3d(x, 2)  # pool
    y.sum().backward()  # pool-backward
    return y

def novel():
    x = torch.ones(1, requires_grad=True)
    return torch.autograd.grad(Novel.apply(x), x)[0]  # novel

def sparse():
    return torch.eye(2).to_sparse_csr() @ torch.ones(2, 1)  # sparse

def harmless():
    return torch.zeros(3).put_(torch.tensor([1, 1]), torch.ones(2), accumulate=True)

def wrong():
    return torch.zeros(3).put_(torch.tensor([7]), torch.ones(1), accumulate=True)

results = {}
for attempt in [put, unpool, pool, novel, sparse, harmless, wrong] * 2:
    try:
        results[attempt.__name__] = attempt().flatten().tolist()
    except (RuntimeError, IndexError) as error:
        results[attempt.__name__] = f"{type(error).__name__}: {error}"
print(json.dumps(results))
torch.ones(1).sinh_()  # uncaught
"""

REFUSED = {
    "put": ("put_", "index_put_"),
    "unpool": ("max_unpool", "scatter_"),
    "pool": ("avg_pool3d_backward_cuda", "conv3d"),
    "novel": ("novel_backward", "on the CPU"),
    "sparse": ("sparse_csr_matmul", "index_add_"),
}


def quoted(mark):
    ((number, line),) = [found for found in enumerate(OPS.splitlines(), 1) if found[1].endswith(f"# {mark}")]
    return f"script.py:{number}   {line.strip()}\n"


@pytest.fixture(scope="module")
def script(launch_once):
    launch_once.write(MOCKS, "site-packages/mocks.py")
    return launch_once.write(OPS)


@pytest.fixture(scope="module")
def strict(launch_once, script):
    return launch_once.run(script, status=1)


@pytest.fixture(scope="module")
def lenient(launch_once, script):
    return launch_once.run(script, flags=["--warn-only"])


@pytest.mark.parametrize("name", REFUSED)
def test_error_names_the_op_the_line_and_a_way_out(strict, name):
    op, way_out = REFUSED[name]
    error = json.loads(strict.stdout)[name]
    assert error.startswith("RuntimeError: samebits: nondeterministic-kernel")
    assert f"  op      {op}" in error and quoted(name) in error
    assert way_out in error and "--warn-only" in error


def test_backward_op_is_traced_to_its_forward_line(strict):
    error = json.loads(strict.stdout)["pool"]
    assert (
        error.index("  at ")
        < error.index(quoted("pool"))
        < error.index("  from ")
        < error.index(quoted("pool-backward"))
    )


def test_uncaught_alert_of_an_unknown_op_is_reworded(strict):
    assert "  op      novel_kernel" in strict.stderr and quoted("uncaught") in strict.stderr
    assert "does not have a deterministic" not in strict.stderr


def test_guards_pass_other_results_and_errors_on(strict):
    results = json.loads(strict.stdout)
    assert results["harmless"] == [0, 2, 0]
    assert results["wrong"].startswith("IndexError: out of range")


def test_warn_only_lets_them_pass_and_names_each_line_once(lenient):
    results = json.loads(lenient.stdout)
    assert [results[name] for name in REFUSED] == [[0, 1, 0], [0, 0, 0, 1], [1], [1], [1, 1]]
    for mark in [*REFUSED, "uncaught"]:
        assert lenient.stderr.count(quoted(mark)) == 1
    assert "does not have a deterministic" not in lenient.stderr


def test_table_names_real_ops_and_foreign_cuda_code_is_named(launch):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    launch.write('__attribute__((section(".nv_fatbin"))) const char code[] = "kernels";', "gpu.c")
    launch.write("int answer = 42;", "cpu.c")
    for name in ("gpu", "cpu"):
        launch.execute(compiler, "-shared", "-fPIC", f"{name}.c", "-o", f"{name}_ops.so")
    script = launch.write("""
        import ctypes, torch
        from samebits import _launch
        from samebits.torch._extensions import name_new_extensions

        for _, aten_ops, keys, _ in _launch.watched_ops():
            for op in aten_ops.split():
                assert torch._C._dispatch_has_kernel(f"aten::{op}"), op
                for key in keys.split() if torch.version.cuda else ():
                    assert torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{op}", key), op
        for library in ("./gpu_ops.so", "./cpu_ops.so"):
            ctypes.CDLL(library)
            name_new_extensions()
    """)
    (note,) = launch.run(script).stderr.splitlines()[1:]
    assert f"cannot vouch for the CUDA kernels in {launch.folder}/gpu_ops.so" in note
