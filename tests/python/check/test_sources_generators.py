import pytest
from source_testing import Script, on_every_python

KINDS = ("entropy", "unseeded-draw", "seed", "shared-draw", "system")


@on_every_python
def test_pythons_entropy(launch, python):
    source = """
        import random
        class Own(random.Random): pass
        made = random.Random()  # entropy
        print(made.random())
        print(Own().gauss(0, 1))  # entropy
        random.seed()  # entropy
        print(random.random())
    """
    script = Script(launch, source, python)
    script.assert_pins_cure()
    script.assert_noted_as_marked(*KINDS)
    assert all(note.run_cures and note.value is None for note in script.notes)


def test_numpys_entropy(launch):
    source = """
        import numpy as np
        print(np.random.default_rng().random())  # entropy
        print(np.random.default_rng(seed=None).spawn(2)[1].random())  # entropy
        print(np.random.Generator(np.random.PCG64()).random())  # entropy
        print(np.random.Philox(counter=3).random_raw())  # entropy
        print(np.random.RandomState().rand())  # entropy
        sequence = np.random.SeedSequence()  # entropy
        print(np.random.default_rng(sequence).random())
        np.random.seed()  # entropy
        print(np.random.rand())
    """
    script = Script(launch, source)
    script.assert_pins_cure()
    script.assert_noted_as_marked(*KINDS)
    assert script.notes[0].subject == "numpy.random.default_rng()"


def test_entropy_that_is_dropped_earns_no_note(launch):
    source = """
        import copy, pickle, random, tempfile
        import numpy as np
        later = random.Random()
        later.seed(3)  # seed
        legacy = np.random.RandomState(1)  # seed
        modern = np.random.default_rng(1)  # seed
        for generator in (later, legacy, modern):
            copy.deepcopy(generator).random()
            pickle.loads(pickle.dumps(generator)).random()
        modern.bit_generator.jumped()
        tempfile.TemporaryDirectory().cleanup()
    """
    script = Script(launch, source)
    script.run()
    script.assert_noted_as_marked(*KINDS)


def test_a_library_is_blamed_on_its_caller_but_not_on_its_importer(launch):
    library = """
        import random
        import numpy as np
        random.random(), np.random.default_rng()
        def noise(): return np.random.default_rng().random()
        def pick(): return np.random.rand()
    """
    launch.write(library, "site-packages/library.py")
    source = """
        import os, sys
        sys.path.append(os.path.abspath("site-packages"))
        import library
        print(library.noise())  # entropy
        print(library.pick())  # unseeded-draw
    """
    Script(launch, source).assert_pins_cure()


@on_every_python
def test_pythons_global_generator_until_it_is_seeded_and_after_a_fork(launch, python):
    source = """
        import os, random
        from random import random as draw
        print(draw())  # unseeded-draw
        state = random.getstate()
        random.setstate(state)
        print(random.sample(range(1000), 9), flush=True)  # unseeded-draw
        random.seed(0)  # seed
        random.random()
        if os.fork() == 0:
            print(random.gauss(0, 1), flush=True)  # unseeded-draw
            os._exit(0)
        os.wait()
        random.random()
    """
    script = Script(launch, source, python)
    script.assert_pins_cure()
    script.assert_noted_as_marked(*KINDS)
    assert {note.subject for note in script.notes} == {"Python's global generator"}


def test_numpys_global_generator_until_it_is_seeded(launch):
    source = """
        import numpy as np
        print(np.random.rand(2))  # unseeded-draw
        state = np.random.get_state()
        np.random.seed(0)  # seed
        np.random.rand()
        seeded = np.random.get_state()
        np.random.set_state(state)
        rows = np.arange(20)
        np.random.shuffle(rows)  # unseeded-draw
        print(rows)
        np.random.set_state(seeded)
        np.random.rand()
    """
    script = Script(launch, source)
    script.assert_pins_cure()
    assert {note.subject for note in script.notes} == {"NumPy's global generator"}


def test_a_pin_holds_for_its_own_line_alone(launch):
    source = """
        import random
        print(random.random(), random.random())  # unseeded-draw
        print(random.random())
    """
    script = Script(launch, source)
    first, second = (script.run(script.marks).split() for _ in range(2))
    assert first[:2] == second[:2] and first[0] != first[1] and first[2] != second[2]


def test_seeds_are_compared_and_pinned(launch):
    source = """
        import os, random
        import numpy as np
        seed = int(os.environ["SEED"])
        random.seed(seed); print(random.random())  # seed
        print(random.Random(f"text {seed}").random())  # seed
        np.random.seed(seed=np.int64(seed)); print(np.random.rand())  # seed
        print(np.random.default_rng([1, seed]).random())  # seed
        print(np.random.RandomState(np.array([1, seed])).rand())  # seed
        print(np.random.Philox(key=seed).random_raw())  # seed
    """
    script = Script(launch, source)
    script.assert_pins_cure({"SEED": 1}, {"SEED": 2})
    one, again, other = (script.run(SEED=seed) and script.values("seed") for seed in (1, 1, 2))
    assert one == again and all(one[site] != other[site] for site in one)


@pytest.mark.parametrize(
    "draw", ["random.random()", "random.gauss(0, 1)", "own.random()", "np.random.rand()", "modern.normal()"]
)
def test_tasks_that_share_a_generator(launch, draw):
    source = f"""
        import os, random, time
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        random.seed(0), np.random.seed(0)
        own, modern = random.Random(0), np.random.default_rng(0)
        def load(i):
            time.sleep(0.04 * int(os.environ["ORDER"][i]))
            np.random.default_rng(i).random()
            return {draw}  # shared-draw
        with ThreadPoolExecutor(3) as pool:
            print(list(pool.map(load, range(3))))
    """
    script = Script(launch, source)
    script.assert_pins_cure({"ORDER": "012"}, {"ORDER": "210"})


def test_the_main_thread_shares_a_generator_with_one_other(launch):
    source = """
        import os, random, threading, time
        random.seed(0)
        delay = float(os.environ["DELAY"])
        other = threading.Thread(target=lambda: (time.sleep(delay), random.random()))
        other.start()
        time.sleep(0.1)
        print(random.random())  # shared-draw
        other.join()
    """
    script = Script(launch, source)
    assert script.run(DELAY=0.2) != script.run(DELAY=0)
    script.assert_noted_as_marked()
    assert script.run(script.marks, DELAY=0.2) == script.run(script.marks, DELAY=0)


def test_what_run_cures_earns_no_suspicion_under_it(launch):
    source = """
        import os, random
        import numpy as np
        print(random.random(), random.Random().random(), np.random.rand(), np.random.default_rng().random())
        print(os.listdir("/")[:2])
    """
    script = Script(launch, source)
    first = script.run(fix=True), script.notes
    assert first == (script.run(fix=True), script.notes)
    assert all(note.value is not None and not note.is_risk for note in script.notes)


def test_results_errors_and_identities_are_the_stock_ones(launch):
    source = """
        import datetime, os, pickle, random, time
        import numpy as np
        class Holder:
            draw, clock, rand = random.random, time.time, np.random.rand
        Holder().draw(), Holder().clock(), Holder().rand()
        for function in (random.random, time.time, np.random.rand, np.empty, os.listdir, hash, open):
            print(type(function), type(pickle.loads(pickle.dumps(function))))
        random.seed(1), np.random.seed(1)
        print(random.random(), np.random.rand(), np.random.default_rng(1).random(), list({3, 1, 2}))
        for text in ("np.random.seed(-1)", "np.random.default_rng('a')", "np.random.PCG64(1, 2)", "hash([])",
                     "os.listdir('absent')", "os.scandir('absent')", "time.time(1)", "np.empty(-1)",
                     "os.urandom(-1)", "open()", "open('absent')", "np.ndarray()", "set().pop()",
                     "datetime.datetime.now(1)", "dict.fromkeys({'a', 'b'}, 1, 2)", "np.random.set_state()"):
            try:
                eval(text)
            except Exception as error:
                print(repr(error))
    """
    script = Script(launch, source)
    assert script.run() == launch.plain(script.path).stdout
