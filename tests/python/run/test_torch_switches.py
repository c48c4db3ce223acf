"""PyTorch's switches: set, held, and given back."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

SWITCHES = """
        def switches():
            cudnn, fills = torch.backends.cudnn, torch.utils.deterministic.fill_uninitialized_memory
            return cudnn.benchmark, cudnn.deterministic, torch.get_deterministic_debug_mode(), fills
"""


def lines_named(done, script):
    return [
        int(note.split(":")[2])
        for note in done.stderr.splitlines()
        if note.startswith(f"samebits: {script}:")
    ]


def lines_marked(script):
    return [
        number for number, line in enumerate(script.read_text().splitlines(), 1) if line.endswith("# named")
    ]


def test_switches_are_held_and_each_line_is_named_once(launch):
    launch.write(
        "import torch\ndef tune(): torch.backends.cudnn.benchmark = True", "site-packages/trainer.py"
    )
    script = launch.write(f"""
        import sys, torch
        {SWITCHES}
        held = (False, True, 2, False)
        assert switches() == held and "torch._inductor" not in sys.modules
        sys.path.append("site-packages")
        import trainer

        for _ in range(2):
            torch.backends.cudnn.benchmark = False
            torch.use_deterministic_algorithms(True)
            torch.backends.cudnn.benchmark = True  # named
            torch.backends.cudnn.deterministic = False  # named
            torch.use_deterministic_algorithms(False)  # named
            assert torch._inductor.config.deterministic
            torch.use_deterministic_algorithms(True, warn_only=True)  # named
            torch.set_deterministic_debug_mode("default")  # named
            trainer.tune()  # named
            with torch.backends.cudnn.flags(benchmark=True, deterministic=True):  # named
                assert switches() == held and not torch.backends.cudnn.enabled
            assert switches() == held
        try:
            torch.use_deterministic_algorithms("yes")
        except (RuntimeError, TypeError):
            print("refused")
    """)
    done = launch.run(script)
    assert lines_named(done, script) == lines_marked(script) and done.stdout == "refused\n"


def test_thread_count_is_held_only_when_given(launch):
    script = launch.write("""
        import torch
        from torch.utils.data import DataLoader
        print(torch.get_num_threads())
        torch.set_num_threads(5)  # named
        print(torch.get_num_threads())
        count = lambda _: torch.get_num_threads()
        print(*DataLoader([0], num_workers=1, collate_fn=count, multiprocessing_context="fork"))
    """)
    given = launch.run(script, flags=["--threads", 3])
    assert given.stdout.split() == ["3", "3", "1"] and lines_named(given, script) == lines_marked(script)
    assert launch.run(script).stdout == launch.plain(script).stdout


def test_disable_restores_pytorch(launch):
    script = launch.write(f"""
        import sys, threading, warnings
        import samebits, torch, torch._inductor.config
        {SWITCHES}
        def snapshot():
            return (
                switches(), torch._inductor.config.deterministic, torch.Generator.seed,
                torch._C._set_cudnn_benchmark, torch.distributed.init_process_group,
                torch._C._set_deterministic_algorithms, torch.autograd._engine_run_backward, sys.excepthook,
                threading.excepthook, warnings._showwarnmsg, list(warnings.filters),
                torch._C._dispatch_dump("aten::put_"), torch._C._dispatch_dump("aten::index_add"),
            )

        torch.backends.cudnn.benchmark = True
        before = snapshot()
        for warn_only in (False, True, False):
            samebits.enable(warn_only=warn_only)
            assert switches() == (False, True, 1 if warn_only else 2, False)
        samebits.disable()
        assert snapshot() == before
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.benchmark = True
        assert torch.backends.cudnn.benchmark
        assert not torch.are_deterministic_algorithms_enabled()
    """)
    assert "ignored" not in launch.plain(script).stderr


def test_compiled_step_repeats_without_complaints(launch):
    script = launch.write("""
        import os, random, samebits.torch, numpy as np, torch
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())

        @torch.compile(backend="aot_eager")
        def step(x):
            torch.backends.cudnn.benchmark = True
            x = x * random.Random().random() * np.random.default_rng().random() * len(os.listdir("."))
            model(x).sum().backward()

        step(torch.rand(8, 4))
        assert torch.get_deterministic_debug_mode() == 2 and torch._inductor.config.deterministic
        assert not torch.backends.cudnn.benchmark
        print(model[0].weight.grad.tolist())
    """)
    first, second = launch.run(script), launch.run(script)
    assert first.stdout == second.stdout
    assert first.stderr.count("ignored cudnn.benchmark") == 1 and "samebits/" not in first.stderr


def test_compiler_stays_out_of_samebits(launch):
    script = launch.write("""
        import warnings, numpy as np, torch
        weight = torch.ones(2, requires_grad=True)

        @torch.compile(backend="eager")
        def step():
            (weight * np.random.default_rng().random()).sum().backward()

        warnings.filterwarnings("error", ".*_getframe")
        step()
    """)
    logged = launch.run(script, env={"TORCH_LOGS": "dynamo"}).stderr
    traced = [line for line in logged.splitlines() if "start tracing" in line]
    assert traced and not [line for line in traced if "/samebits/_" in line or "/samebits/torch/_" in line]


def test_request_for_strictness_is_not_called_a_risk(launch):
    launch.collect_garbage_as_usual()
    done = launch.run("-c", "import torch; torch.use_deterministic_algorithms(True)", flags=["--warn-only"])
    assert done.stderr.endswith("ignored warn_only=False in favour of samebits's own warn-only option\n")


def test_replaced_functions_can_be_pickled(launch):
    script = launch.write("""
        import pickle, numpy as np, torch
        for function in (torch.Generator.seed, torch.set_num_threads, torch.distributed.init_process_group):
            assert pickle.loads(pickle.dumps(function)) is function
        assert pickle.loads(pickle.dumps(np.random.seed)).__name__ == "seed"
    """)
    launch.run(script, flags=["--threads", 1])


def test_lightning_cannot_turn_on_autotuning(launch):
    if not importlib.util.find_spec("pytorch_lightning"):
        pytest.skip("needs Lightning")
    script = launch.write(f"""
        import pytorch_lightning, torch
        {SWITCHES}
        pytorch_lightning.Trainer(benchmark=True, logger=False)  # named
        pytorch_lightning.Trainer(deterministic="warn", logger=False)  # named
        assert switches() == (False, True, 2, False)
    """)
    assert lines_named(launch.run(script), script) == lines_marked(script)
