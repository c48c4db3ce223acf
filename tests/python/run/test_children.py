"""Child processes, pools and ranks: independent stays independent, equal stays equal, and all repeat."""

import sys

import pytest

START_METHODS = ["fork", "spawn", "forkserver"]
DRAW = "import os, random; os.write(1, b'%r\\n' % random.random())"


def distinct(values):
    return len(set(values)) == len(values) > 1


@pytest.mark.parametrize("method", START_METHODS)
def test_processes_and_their_children(launch, python, method):
    script = launch.write("""
        import multiprocessing, random, sys

        def work(depth):
            print(random.random(), random.Random().random(), flush=True)
            for _ in range(depth):
                child = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(depth - 1,))
                child.start()
                child.join()

        if __name__ == "__main__":
            work(2)
    """)
    first = launch.run(script, method, python=python).stdout.split()
    assert len(first) == 10 and distinct(first)
    assert launch.run(script, method, python=python).stdout.split() == first


def test_fork_keeps_numpys_copies_equal_and_pythons_apart(launch):
    script = launch.write("""
        import os, random
        import numpy as np

        np.random.rand()
        random.seed(1)
        kept = np.random.default_rng()
        for _ in range(2):
            if os.fork() == 0:
                fresh = np.random.default_rng()
                print(np.random.rand(), kept.random(), random.random(), fresh.random(), flush=True)
                os._exit(0)
            os.wait()
    """)
    for done in (launch.plain(script), launch.run(script)):
        first, second = map(str.split, done.stdout.splitlines())
        assert [a == b for a, b in zip(first, second, strict=True)] == [True, True, False, False]


POOLS = """
    import concurrent.futures as futures, multiprocessing, multiprocessing.pool, os, random, sys, time

    def draw(_):
        time.sleep(os.urandom(1)[0] / 1e5)
        return random.Random().random()

    def draw_global(_):
        draw(_)
        return random.random()

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        with context.Pool(2) as pool:
            print(*pool.map(draw, range(8)), *pool.imap(draw_global, range(8)), pool.apply(draw, (0,)))
            print(*pool.starmap(draw_global, [(0,)] * 8))
        with futures.ProcessPoolExecutor(2, context) as executor:
            print(*executor.map(draw, range(8)), *executor.map(draw_global, range(8)))
        with futures.ThreadPoolExecutor(3) as executor, multiprocessing.pool.ThreadPool(3) as pool:
            print(*executor.map(draw, range(8)), *pool.map(draw, range(8)))
"""


@pytest.mark.parametrize("method", START_METHODS)
def test_pool_tasks_repeat_whichever_worker_takes_them(launch, repeats, method):
    assert distinct(repeats(launch.write(POOLS), method))


def test_pools_on_each_python(launch, python):
    first, second = (launch.run(launch.write(POOLS), "fork", python=python).stdout for _ in range(2))
    assert first == second and distinct(first.split())


def test_numpys_global_generator_in_spawned_pool(launch, repeats):
    script = launch.write("""
        import multiprocessing

        def draw(_):
            import numpy
            return numpy.random.rand()

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                print(*pool.map(draw, range(8), chunksize=1))
    """)
    assert distinct(repeats(script))


def test_seed_set_by_a_pools_initializer_holds(launch):
    script = launch.write("""
        import multiprocessing, random
        import numpy as np

        def start():
            random.seed(3)
            np.random.seed(3)

        def draw(_):
            return random.random(), np.random.rand()

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, start) as pool:
                print(pool.map(draw, range(4), chunksize=1))
    """)
    assert launch.run(script).stdout == launch.plain(script).stdout


@pytest.mark.parametrize(
    "start",
    [
        "np.random.set_state(np.random.RandomState(3).get_state())",
        "np.random.set_bit_generator(np.random.MT19937(3))",
    ],
)
def test_state_set_by_a_pools_initializer_holds(launch, start):
    script = launch.write(f"""
        import multiprocessing, random
        import numpy as np

        def start():
            random.setstate(random.Random(3).getstate())
            {start}

        def draw(_):
            return random.random(), np.random.rand()

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, start) as pool:
                print(pool.map(draw, range(4), chunksize=1))
    """)
    assert launch.run(script).stdout == launch.plain(script).stdout


def test_generators_that_a_worker_reseeds_or_borrows_still_follow_the_task(launch):
    script = launch.write("""
        import multiprocessing, random, sys
        import numpy as np, torch

        def start():
            random.seed(), np.random.seed(), torch.seed()

        def draw(_):
            saved = random.getstate(), np.random.get_state()
            random.seed(3), np.random.seed(3)
            random.setstate(saved[0]), np.random.set_state(saved[1])
            return f"{random.random()} {np.random.rand()} {torch.rand(1).item()}"

        # A worker that serves one task only draws other numbers, unless they follow the task.
        with multiprocessing.get_context("fork").Pool(1, start, (), int(sys.argv[1])) as pool:
            print(*pool.map(draw, range(3), chunksize=1))
    """)
    drawn = launch.run(script, 1).stdout.split()
    assert distinct(drawn) and launch.run(script, 3).stdout.split() == drawn


@pytest.mark.parametrize(
    ("library", "results"),
    [
        ("joblib", "joblib.Parallel(workers)(joblib.delayed(draw)(i) for i in range(6))"),
        ("multiprocess", "multiprocess.get_context('spawn').Pool(workers).map(draw, range(6), 1)"),
    ],
)
def test_tasks_of_other_libraries_pools(launch, library, results):
    pytest.importorskip(library)
    script = launch.write(f"""
        import sys, {library}

        def draw(_):
            import random, numpy as np
            return "%r %r %r" % (random.random(), np.random.rand(), np.random.default_rng().random())

        if __name__ == "__main__":
            workers = int(sys.argv[1])
            print(*{results})
    """)
    drawn = launch.run(script, 2).stdout.split()
    assert distinct(drawn) and launch.run(script, 3).stdout.split() == drawn


def test_subprocess_that_keeps_descriptors_open_is_numbered_as_started(launch):
    launch.write(DRAW, "child.py")
    script = launch.write("""
        import subprocess, sys
        line = "sleep %s; exec %s child.py"
        started = [
            subprocess.Popen(["/bin/sh", "-c", line % (delay, sys.executable)], stdout=-1, close_fds=False)
            for delay in sys.argv[1:]
        ]
        print(*(process.communicate()[0] for process in started))
    """)
    assert launch.run(script, 0, 0.4).stdout == launch.run(script, 0.4, 0).stdout


def test_jobs_that_outlive_their_launcher_stay_independent(launch):
    launch.write(DRAW, "train.py")
    script = launch.write("""
        import subprocess, sys
        subprocess.Popen(f"sleep 0.3; for fold in 1 2; do {sys.executable} train.py; done", shell=True)
    """)
    assert distinct(launch.run(script).stdout.split())


def test_subprocesses_side_by_side_and_by_every_route(launch, repeats):
    launch.write(DRAW, "child.py")
    script = launch.write("""
        import os, subprocess, sys
        child = [sys.executable, "child.py"]
        started = [subprocess.Popen(child, stdout=subprocess.PIPE) for _ in range(3)]
        for process in started:
            os.write(1, process.communicate()[0])
        for _ in range(2):
            subprocess.run(" ".join(child), shell=True)
            subprocess.run(child, close_fds=False, preexec_fn=os.getpid)
            os.system(" ".join(child))
            os.waitpid(os.posix_spawn(child[0], child, os.environ), 0)
        os.execv(child[0], child)
    """)
    drawn = repeats(script)
    assert len(drawn) == 12 and distinct(drawn)


def test_subprocess_still_inherits_what_native_code_has_set(launch):
    script = "import os, subprocess; os.putenv('NATIVE', 'kept'); subprocess.run(['printenv', 'NATIVE'])"
    assert launch.run("-c", script).stdout == "kept\n"


def test_shell_script_that_starts_the_same_python_again(launch, repeats):
    launch.write(DRAW, "train.py")
    launch.write("", "prepare.py")
    script = launch.write(
        f"""
        if [ "$1" = cold ]; then {sys.executable} prepare.py; {sys.executable} -m prepare; fi
        for fold in 1 2; do {sys.executable} train.py --out $$; {sys.executable} -m train $$; done
        """,
        "job.sh",
    )
    drawn = repeats(script, python="sh")
    assert len(drawn) == 4 and distinct(drawn)
    assert launch.run(script, "cold", python="sh").stdout.split() == drawn


def test_shell_jobs_are_numbered_as_started_not_as_they_arrive(launch):
    launch.write(DRAW, "train.py")
    script = launch.write(
        f"""
        (sleep $1; exec {sys.executable} train.py > first) &
        {sys.executable} train.py > second &
        wait; cat first second
        """,
        "job.sh",
    )
    prompt, delayed = (launch.run(script, delay, python="sh").stdout for delay in (0, 0.3))
    assert prompt == delayed and distinct(prompt.split())


@pytest.mark.parametrize(
    "variable", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "NODE_RANK"]
)
def test_ranks_under_a_scheduler(launch, variable):
    drawn = [launch.run("-c", DRAW, env={variable: rank}).stdout for rank in (None, 0, 1, 2, 2)]
    assert drawn[0] == drawn[1] and drawn[3] == drawn[4] and distinct(drawn[1:4])
