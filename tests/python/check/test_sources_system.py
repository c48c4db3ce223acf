import os
import time

import pytest
from source_testing import Script, on_every_python


@on_every_python
def test_clocks(launch, python):
    source = """
        import datetime, logging, time
        from time import perf_counter
        print(time.time())  # clock
        print(perf_counter(), time.monotonic_ns(), time.process_time())  # clock
        print(datetime.datetime.now(tz=datetime.timezone.utc))  # clock
        print(datetime.datetime.utcnow(), datetime.datetime.today())  # clock
        logging.warning("a library reads the clock")
    """
    Script(launch, source, python).assert_pins_cure()


def test_a_pinned_clock_ends_a_loop_with_a_time_limit(launch):
    source = """
        import time
        start, steps = time.time(), 0  # clock
        while time.time() - start < 10:  # clock
            steps += 1
        print(steps)
    """
    script = Script(launch, source)
    assert 100 < int(script.run(script.marks)) == int(script.run(script.marks)) < 1000


@pytest.mark.parametrize("clock", ["time", "monotonic", "perf_counter", "process_time"])
def test_a_pinned_deadline_does_not_lie_far_ahead_of_the_real_clock(launch, clock):
    source = f"""
        import time
        deadline = time.{clock}() + 60  # clock
        print(deadline <= time.{clock}() + 60)
    """
    script = Script(launch, source)
    assert script.run(script.marks) == "True\n"


@on_every_python
def test_the_systems_randomness(launch, python):
    source = """
        import os, random, secrets, tempfile, uuid
        print(os.urandom(8))  # system
        print(secrets.token_hex(), secrets.randbelow(10**12))  # system
        print(random.SystemRandom().random())  # system
        print(uuid.uuid4())  # system
        print(uuid.uuid1(node=1))  # system
        tempfile.TemporaryDirectory().cleanup()
    """
    script = Script(launch, source, python)
    script.assert_pins_cure()
    assert {(note.kind, note.run_cures) for note in script.notes} == {("system", False)}


def test_the_process_id_stays_real(launch):
    source = """
        import os
        print(os.getpid() == int(os.readlink("/proc/self")))  # system
    """
    script = Script(launch, source)
    assert script.run(script.marks) == "True\n"
    script.assert_noted_as_marked()


def test_uninitialised_arrays(launch):
    source = """
        import numpy as np
        def dirty(): np.full(50, 7.0)
        like = np.ones(50)
        dirty(); print(np.empty(50).any())  # allocation
        dirty(); print(np.empty_like(like).any())  # allocation
        dirty(); print(np.ndarray(shape=(50,)).any())  # allocation
        print(np.ndarray(50, buffer=like).all(), np.empty(1, object)[0], np.empty(0).size)
        np.random.default_rng(0).normal(size=50), np.ones_like(like)
    """
    script = Script(launch, source)
    assert script.run().split() == ["True"] * 4 + ["None", "0"]
    script.assert_noted_as_marked()
    assert script.run(script.marks).split() == ["False"] * 3 + ["True", "None", "0"]


def test_files_of_an_earlier_run(launch):
    import numpy as np

    began = time.time_ns() - 100 * 10**9
    np.save(launch.folder / "cache.npy", np.ones(3))
    for path in (launch.folder / "cache.npy", launch.write("", "module.py"), launch.write("old", "log")):
        os.utime(path, ns=(began + 1, began + 1))
    os.utime(launch.write("", "data"), ns=(began - 1, began - 1))
    source = """
        import pathlib, sys
        import numpy as np
        open("cache.npy", "rb").close()  # leftover
        np.load("cache.npy")  # leftover
        pathlib.Path("cache.npy").read_bytes()  # leftover
        open("data").close()
        open("log", mode="a").close()
        open("log", "w").close()
        open("log").close()
        sys.path.append(".")
        import module
    """
    script = Script(launch, source)
    script.run(earlier_runs=(began, began + 10**9))
    script.assert_noted_as_marked()
    assert len({note.value for note in script.notes}) == 1
