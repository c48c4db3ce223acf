"""Python's and NumPy's generators within one process."""

import importlib.util

import pytest


def distinct(values):
    return len(set(values)) == len(values) > 1


def test_pythons_unseeded_generators(launch, repeats, python):
    script = launch.write("""
        import dataclasses, random
        from random import seed

        class Mine(random.Random):
            pass

        @dataclasses.dataclass
        class Holder:
            generator: random.Random = dataclasses.field(default_factory=random.Random)

        print(random.random(), Mine().random(), Holder().generator.random())
        for _ in range(2):
            seed()
            generator = random.Random(1)
            generator.seed(a=None)
            print(random.random(), random.Random().random(), generator.random())
    """)
    assert distinct(repeats(script, python=python))


def test_numpys_unseeded_generators(launch, repeats):
    script = launch.write("""
        from numpy import random as r

        print(r.rand())
        for _ in range(2):
            r.seed()
            print(r.rand(), r.default_rng().random(), r.RandomState().rand(), r.SeedSequence().entropy)
            print(*(kind().random_raw() for kind in (r.MT19937, r.PCG64, r.PCG64DXSM, r.Philox, r.SFC64)))
    """)
    assert distinct(repeats(script))


def test_own_seeds_draw_as_in_a_plain_run(launch):
    script = launch.write("""
        import copy, pickle, random
        import numpy as np

        for seed in (0, 7, 2**70, "text", b"bytes", 0.5):
            random.seed(seed)
            print(random.gauss(0, 1), random.Random(seed).random())
            print(copy.deepcopy(random.Random(seed)).random())
        random.seed("text", version=1)
        np.random.seed(0)
        np.random.default_rng(), random.Random()
        print(random.random(), np.random.randn(3), np.random.RandomState(0).rand())
        print(pickle.loads(pickle.dumps(np.random.default_rng(0))).random())
    """)
    assert launch.run(script, flags=["--seed", 9]).stdout == launch.plain(script).stdout


def test_names_and_secrets_stay_real(launch):
    script = launch.write("""
        import os, random, secrets, ssl, tempfile, time, uuid
        print(os.urandom(8).hex(), secrets.token_hex(), secrets.randbits(64), random.SystemRandom().random())
        print(uuid.uuid4(), tempfile.mktemp(), ssl.RAND_bytes(8).hex(), time.time_ns())
    """)
    assert distinct(launch.run(script).stdout.split() + launch.run(script).stdout.split())


@pytest.mark.parametrize(
    ("path", "is_seeded"),
    [
        ("site-packages/cachekeys.py", False),
        ("checkout/datasets/fingerprint.py", False),
        ("site-packages/albumentations/core.py", True),
        ("project/datasets.py", True),
    ],
)
def test_librarys_own_generator_is_seeded_only_if_listed(launch, path, is_seeded):
    launch.write("import random; print(random.Random().random())", path)
    folder, _, module = path.removesuffix(".py").partition("/")
    if "/" in module:
        launch.write("", f"{folder}/{module.partition('/')[0]}/__init__.py")
    script = ("-c", f"import {module.replace('/', '.')}")
    first, second = (launch.run(*script, env={"PYTHONPATH": launch.folder / folder}).stdout for _ in range(2))
    assert (first == second) == is_seeded


def test_a_library_in_a_target_folder_is_told_from_the_users_code_beside_it(launch):
    for path in ("target/cachekeys.py", "target/cache.py"):
        launch.write("import random; print(random.Random().random())", path)
    launch.write("cachekeys.py,sha256=0,47\n", "target/cachekeys-1.0.dist-info/RECORD")
    script, env = ("-c", "import cachekeys, cache"), {"PYTHONPATH": launch.folder / "target"}
    first, second = (launch.run(*script, env=env).stdout.split() for _ in range(2))
    assert first[0] != second[0] and first[1] == second[1]


def test_albumentations_repeats(launch, repeats):
    if not importlib.util.find_spec("albumentations"):
        pytest.skip("needs Albumentations")
    script = launch.write("""
        import albumentations as A, numpy as np, zlib
        augment = A.Compose([A.Rotate(p=1), A.GaussNoise(p=1)])
        image = np.arange(32 * 32 * 3, dtype="uint8").reshape(32, 32, 3)
        print(*(zlib.crc32(augment(image=image)["image"].tobytes()) for _ in range(3)))
    """)
    assert distinct(repeats(script, env={"NO_ALBUMENTATIONS_UPDATE": 1}))


def test_unrelated_activity_does_not_shift_streams(launch):
    launch.write(
        """
        import os, random, subprocess, sys, threading
        import numpy as np

        def warm_up():
            np.random.default_rng(), random.Random()
            subprocess.run([sys.executable, "-c", ""])
            threading.Thread(target=np.random.default_rng).start()
            if os.fork() == 0:
                os._exit(0)
        """,
        "site-packages/helper.py",
    )
    script = launch.write("""
        import copy, os, random, subprocess, sys, tempfile, threading
        import numpy as np
        import helper

        def draw():
            print(random.random(), random.Random().random(), np.random.default_rng().random(), flush=True)

        if "cold" in sys.argv:
            helper.warm_up()
            subprocess.run(["true"])
            np.random.RandomState(1)
            copy.deepcopy(np.random.default_rng(1)), copy.deepcopy(random.Random(1)), tempfile.mktemp()
        print(np.random.rand(), np.random.default_rng().random())
        thread = threading.Thread(target=draw)
        thread.start()
        thread.join()
        subprocess.run([sys.executable, "-c", "import random; print(random.random())"])
        if os.fork() == 0:
            draw()
    """)
    library = {"PYTHONPATH": launch.folder / "site-packages"}
    assert launch.run(script, "cold", env=library).stdout == launch.run(script, env=library).stdout


def test_moving_or_commenting_a_script_changes_nothing(launch):
    source = "import random\nprint(random.random(), random.Random().random())\n"
    moved = launch.write("# a comment\n" + source, "other/copy.py")
    assert launch.run(launch.write(source)).stdout == launch.run(moved, "--out", "elsewhere").stdout


def test_threads_keep_their_streams_whichever_draws_first(launch, repeats):
    script = launch.write("""
        import os, random, threading, time
        drawn = [None] * 4

        def draw(i):
            time.sleep(os.urandom(1)[0] / 1e4)
            drawn[i] = random.Random().random()

        threads = [threading.Thread(target=draw, args=(i,)) for i in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(*drawn)
    """)
    assert distinct(repeats(script))


def test_generators_spawned_from_numpys_global_one(repeats):
    repeats("-c", "import numpy.random as r; print(r.Generator(r.get_bit_generator().spawn(1)[0]).random())")


def test_thread_that_forwards_unknown_attributes(repeats):
    script = """if True:
        import random, threading

        class Prefetcher(threading.Thread):
            def __getattr__(self, name):
                return 0

            def run(self):
                print(random.Random().random())

        Prefetcher().start()
    """
    assert len(repeats("-c", script)) == 1
