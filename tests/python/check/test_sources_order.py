from source_testing import Script, on_every_python

TWO_HASH_SEEDS = ({"PYTHONHASHSEED": 1}, {"PYTHONHASHSEED": 2})


@on_every_python
def test_uses_of_a_sets_order(launch, python):
    source = """
        import dataclasses, enum, pathlib
        words = {f"w{i}" for i in range(40)}
        seen = []
        for word in words:  # set-order
            seen.append(word)
        print(seen)
        print(repr([word for word in words]))  # set-order
        print(repr({w: i for i, w in enumerate(set(sorted(words)))}))  # set-order
        kept = list(words)  # set-order
        print(kept[:9])
        print(repr(tuple(frozenset(words))))  # set-order
        print(repr(" ".join(words)))  # set-order
        first, *rest = words  # set-order
        print(first, rest[:9])
        copy = set(words)
        print([copy.pop() for _ in range(9)])  # set-order
        print(repr(dict.fromkeys(words)))  # set-order
        print(repr(list(dict.fromkeys(seen).keys() - {"w1"})))  # set-order
        seen.extend(words)  # set-order
        print(seen[40:])
        print(repr(list({(word, 1) for word in words})))  # set-order
        print(repr(list(set(map(pathlib.Path, sorted(words))))))  # set-order
        Word = dataclasses.make_dataclass("Word", ["text"], frozen=True)
        print(repr(list({Word(word) for word in words})))  # set-order
        print(repr(sorted(words, key=len)))  # set-order
        print(hash("name") % 10**9)  # set-order
    """
    script = Script(launch, source, python)
    script.assert_pins_cure(*TWO_HASH_SEEDS)
    assert all(note.run_cures for note in script.notes)
    assert len({note.line for note in script.notes if not note.is_risk}) == 1
    one, again, other = (script.run(PYTHONHASHSEED=seed) and script.values("set-order") for seed in (1, 1, 2))
    assert one == again and all(one[site] != other[site] for site in one)


@on_every_python
def test_harmless_uses_of_sets(launch, python):
    source = """
        import re
        words = {f"w{i}" for i in range(40)}
        re.escape("\\d")
        found = [sorted(words), len(words), min(words), max(words), any(words), "a" in words]
        found += [all(len(word) for word in words), sum(1 for _ in words), {w.upper() for w in words}]
        found += [sorted(list(words)), sorted(w for w in words if w), list(range(3)), list({5, 300, 7})]
        vocabulary = {word: i for i, word in enumerate(sorted(words))}
        for word in sorted(
            words
        ):
            found.append(vocabulary.keys() & words)
        for pair in {(1, 2), (3, 4.5)}:
            found.append(hash(pair))
        names = list(words)
        names.sort()
        found.append(names[0])
        print(words, f"{words}")
        class Key:
            def __hash__(self): return hash("key")
        found.append({Key(): 1})
    """
    script = Script(launch, source, python)
    script.run(PYTHONWARNINGS="always")
    assert script.notes == []
    assert script.errors.count("invalid escape") == 1


@on_every_python
def test_run_does_not_cure_a_set_of_addresses(launch, python):
    source = """
        class Sample:
            def __init__(self, number): self.number = number
        print(repr([sample.number for sample in {Sample(i) for i in range(40)}]))  # set-order
    """
    script = Script(launch, source, python)
    assert script.run(script.marks) == f"{list(range(40))}\n"
    script.assert_noted_as_marked()
    assert [(note.value, note.run_cures, note.is_risk) for note in script.notes] == [(None, False, True)]


@on_every_python
def test_a_hash_seed_that_is_set_too_late(launch, python):
    source = """
        import os
        os.environ["PYTHONHASHSEED"] = "0"  # late-hash-seed
        os.environ.update(PYTHONHASHSEED="1")  # late-hash-seed
        os.environ["OTHER"] = "0"
    """
    script = Script(launch, source, python)
    script.run()
    script.assert_noted_as_marked()


def write_data(launch):
    names = [f"{i * 7 % 20:02}.txt" for i in range(20)]
    for name in names:
        launch.write("", f"data/{name}")
        launch.write("", f"tree/{name[:2]}/{name}")
    return sorted(names)


@on_every_python
def test_uses_of_a_listings_order(launch, python):
    names = write_data(launch)
    source = """
        import glob, os
        from pathlib import Path
        def show(paths): print(*map(os.path.basename, paths))
        show(os.listdir("data"))  # listing
        show(glob.glob("data/*.txt"))  # listing
        show([path for path in Path("data").iterdir()])  # listing
        show(list(Path("data").glob("*.txt")))  # listing
        with os.scandir("data") as entries:  # listing
            show(entries)
        for _, _, files in os.walk("data"):  # listing
            show(files)
        found = []
        for _, _, files in os.walk("tree"):  # listing
            found += sorted(files)
        show(found)
        listed = os.listdir("data")  # listing
        show(listed)
        listed.sort()
    """
    script = Script(launch, source, python)
    assert script.run() == launch.plain(script.path, python=python).stdout
    script.assert_noted_as_marked()
    assert all(note.run_cures and note.is_risk and note.value for note in script.notes)
    assert script.run(script.marks).splitlines() == [" ".join(names)] * 8


@on_every_python
def test_harmless_listings(launch, python):
    write_data(launch)
    source = """
        import glob, os, shutil
        from pathlib import Path
        found = [sorted(os.listdir("data")), len(os.listdir("data")), "a" in os.listdir("data")]
        found += [sorted(Path("data").glob("*")), len(list(Path("data").iterdir())), set(glob.glob("data/*"))]
        found.append(sorted(name for name in os.listdir("data") if name.endswith("txt")))
        if not os.listdir("data"):
            raise SystemExit
        names = os.listdir("data")
        names.sort()
        found.append(names[0])
        def load():
            paths = [os.path.join("data", name) for name in os.listdir("data")]
            assert len(paths)
            paths = sorted(paths)
            return paths
        load()
        lazy = Path("data").rglob("*")
        found.append(sorted(lazy))
        for _, folders, files in os.walk("tree"):
            folders.sort()
            found += sorted(files)
        for _, _, files in os.walk("data"):
            found += sorted(files)
        shutil.rmtree("tree")
        import colorsys
    """
    script = Script(launch, source, python)
    script.run()
    assert script.notes == []


@on_every_python
def test_unusual_sets_behave_as_they_do_plainly(launch, python):
    source = f"""
        import enum
        class Config:
            __slots__ = ("values", "unset")
            def __init__(self, **values): self.values = values
            def __getattr__(self, name): return self.values[name]
            def __hash__(self): return hash(self.values["name"])
        class Lazy:
            def __hash__(self): return 1
            @property
            def __class__(self): raise RuntimeError("not loaded")
        class Colour(enum.Enum):
            RED, BLUE = 1, 2
            def __repr__(self): raise RuntimeError("no name")
        class Counted(set):
            def __iter__(self):
                print("iterated")
                return super().__iter__()
        deep = ()
        for _ in range(3000):
            deep = (deep,)
        for items in ({{Config(name="a"), Config(name="b")}}, {{Lazy(), Lazy()}}, set(Colour), {{deep, "a"}}):
            for item in items:
                print(type(hash(item)))
            print(type(items.pop()) is None)
        print(sorted(dict.fromkeys(Counted("ab")).items()))
        words = set("ab")
        long = list(words){" + []" * 900}
        print(sorted(long))
    """
    script = Script(launch, source, python)
    assert script.run() == launch.plain(script.path, python=python).stdout
