"""samebits.enable() and disable(), without PyTorch."""

import pytest

DRAWS = "print(random.random(), random.Random().random(), np.random.rand(), np.random.default_rng().random())"
IMPORTS = "import random, samebits, numpy as np"


def program(*statements):
    return "-c", "\n".join([IMPORTS, *statements])


def test_draws_as_under_run(launch):
    expected = launch.run(*program(DRAWS), flags=["--seed", 5]).stdout
    done = launch.plain(*program("samebits.enable(seed=5)", DRAWS))
    assert done.stdout == expected and done.stderr.startswith("samebits: seed 5")
    assert (
        launch.plain(*program("np.random", "samebits.enable()", DRAWS), env={"SAMEBITS_SEED": 5}).stdout
        == expected
    )


def test_second_call_starts_the_streams_again(launch):
    child = "subprocess.run([sys.executable, '-c', 'import random; print(random.random())'])"
    steps = [f"samebits.enable({seed}); {DRAWS}; sys.stdout.flush(); {child}" for seed in (1, 1, 2)]
    lines = launch.plain(*program("import subprocess, sys", *steps)).stdout.splitlines()
    assert lines[:2] == lines[2:4] and not set(lines[:2]) & set(lines[4:])


def test_under_run(launch):
    flags = ["--seed", 5]
    done = launch.run(*program(DRAWS, "samebits.enable()", DRAWS), flags=flags)
    assert done.stdout == launch.run(*program(DRAWS, DRAWS), flags=flags).stdout
    assert len(done.stderr.splitlines()) == 1
    own = launch.run(*program("samebits.enable(7)", DRAWS), flags=flags)
    assert own.stdout == launch.run(*program(DRAWS), flags=["--seed", 7]).stdout and "seed 7" in own.stderr


@pytest.mark.parametrize("seed", ["0", "2**80", "'some text'"])
@pytest.mark.parametrize("draws", [0, 5000])
def test_seeds_set_before_it_hold(launch, seed, draws):
    before = f"random.seed({seed}); np.random.seed(4); [random.random() for _ in range({draws})]"
    after = "print(random.random(), np.random.rand())"
    assert (
        launch.plain(*program(before, "samebits.enable()", after)).stdout
        == launch.plain(*program(before, after)).stdout
    )


def test_says_what_it_came_too_late_for(launch):
    late = launch.plain(*program("np.random.rand()", "samebits.enable()", "samebits.enable()")).stderr
    assert late.count("too late for the hash seed") == late.count("already drawn from NumPy") == 1
    assert "from Python's" not in late
    assert (
        "already drawn from Python's" in launch.plain(*program("random.random()", "samebits.enable()")).stderr
    )
    pretence = program("import os; os.environ['PYTHONHASHSEED'] = '0'", "samebits.enable()")
    assert "too late for the hash seed" in launch.plain(*pretence).stderr
    assert (
        "too late"
        not in launch.plain(*program("np.random", "samebits.enable()"), env={"PYTHONHASHSEED": 3}).stderr
    )


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("where", ["module", "worker"])
def test_children_that_call_it_again_stay_independent(launch, method, where):
    script = launch.write("""
        import multiprocessing, random, sys, samebits
        if sys.argv[2] == "module":
            samebits.enable(seed=1)

        def work():
            if sys.argv[2] == "worker":
                samebits.enable(seed=1)
            print(random.random(), flush=True)

        if __name__ == "__main__":
            for _ in range(2):
                child = multiprocessing.get_context(sys.argv[1]).Process(target=work)
                child.start()
                child.join()
    """)
    first, second = (launch.plain(script, method, where).stdout.split() for _ in range(2))
    assert first == second and len(set(first)) == 2


def test_disable_restores_everything(launch):
    script = launch.write("""
        import concurrent.futures.process, concurrent.futures.thread, glob, multiprocessing.pool
        import multiprocessing.popen_forkserver, os, pathlib, random, subprocess, sys, threading
        import numpy.random, samebits

        def snapshot():
            modules = [item for name, item in sys.modules.items() if not name.startswith(("samebits", "__"))]
            classes = [item for module in modules for item in vars(module).values() if isinstance(item, type)]
            functions = {
                (id(owner), name): item
                for owner in modules + classes for name, item in vars(owner).items() if callable(item)
            }
            return functions, dict(os.environ), list(sys.meta_path), set(os.supports_fd)

        before = snapshot()
        samebits.disable()
        samebits.enable()
        samebits.enable(1)
        assert snapshot() != before
        samebits.disable()
        samebits.disable()
        assert snapshot() == before
    """)
    launch.plain(script)


@pytest.mark.parametrize("under_run", [False, True])
def test_entropy_is_real_after_disable(launch, under_run):
    script = launch.write("""
        import os, subprocess, sys, samebits
        samebits.enable()
        from random import Random, random, seed
        from numpy.random import default_rng
        samebits.disable()
        seed()
        print(random(), Random().random(), default_rng().random(), flush=True)
        subprocess.run([sys.executable, "-c", "import random; print(random.random())"])
        if os.fork() == 0:
            print(random())
    """)
    start = launch.run if under_run else launch.plain
    assert len(set(start(script).stdout.split() + start(script).stdout.split())) == 10


def test_bad_seed_raises_and_changes_nothing(launch):
    script = launch.write("""
        import os, samebits
        stock = os.listdir
        for seed in (-1, 2**64, "seven", 1.5):
            try:
                samebits.enable(seed)
            except (TypeError, ValueError) as error:
                print(type(error).__name__, os.listdir is stock)
    """)
    assert launch.plain(script).stdout.splitlines() == ["ValueError True"] * 3 + ["TypeError True"]
