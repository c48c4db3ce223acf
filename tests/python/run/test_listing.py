"""Directory listings."""

import os

import pytest

import samebits

NAMES = [f"{kind}{number:02}" for kind in ("cat", "dog") for number in range(20)]


@pytest.fixture
def folder(launch):
    for name in NAMES:
        launch.write("", f"data/{name}")
    return launch.folder / "data"


WAYS = """
    import glob, os, pathlib, pickle
    {start}
    path, descriptor = pathlib.Path("data"), os.open("data", os.O_RDONLY)
    with os.scandir("data") as scan:
        scanned = [next(scan), *scan]
    for listing in (
        os.listdir("data"), os.listdir(path=b"data"), os.listdir(path), os.listdir(descriptor), scanned,
        os.scandir(b"data"), os.scandir(descriptor), next(os.walk("data"))[2], next(os.fwalk("data"))[2],
        glob.glob("data/*"), glob.glob("data/**/*", recursive=True), path.iterdir(), path.glob("*"),
        path.rglob("*"), pickle.loads(pickle.dumps(os.listdir))("data"),
    ):
        print(*(os.path.basename(os.fsdecode(entry)) for entry in listing))
"""


def test_every_way_to_list_gives_one_order(launch, folder, python):
    listings = launch.run(launch.write(WAYS.format(start="")), python=python).stdout.splitlines()
    assert len(listings) == 15 and len(set(listings)) == 1
    order = listings[0].split()
    assert sorted(order) == NAMES and order != os.listdir(folder)
    assert {name[:3] for name in order[-8:]} == {"cat", "dog"}


def test_enable_reaches_modules_imported_before_it(launch, folder, python):
    expected = launch.run(launch.write(WAYS.format(start="")), python=python).stdout
    late = launch.write(WAYS.format(start="import samebits; samebits.enable()"))
    (launch.folder / "samebits").symlink_to(os.path.dirname(samebits.__file__))
    assert launch.plain(late, python=python).stdout == expected


def test_order_depends_on_the_length_alone(launch, folder):
    for name in reversed(NAMES):
        launch.write("", f"other/{name}-renamed")
    report = "import os, sys; print(*(name[:5] for name in os.listdir(sys.argv[1])))"
    assert launch.plain("-c", report, "data").stdout != launch.plain("-c", report, "other").stdout
    assert (
        launch.run("-c", report, "data").stdout
        == launch.run("-c", report, "other", flags=["--seed", 3]).stdout
    )


def test_each_line_of_the_users_is_named_once(launch, folder, python):
    script = launch.write("""\
        import glob, os, pathlib, shutil
        for _ in range(3):
            os.listdir("data")
            glob.glob("data/*")
            list(pathlib.Path("data").rglob("*"))
            list(os.walk("data"))
        os.mkdir("empty"); os.listdir("empty")
        shutil.rmtree("data")
    """)
    notes = launch.run(script, python=python).stderr.splitlines()[1:]
    assert [note.split(": ")[1] for note in notes] == [f"{script}:{line}" for line in (3, 4, 5, 6)]
    assert all("--keep-listing-order" in note for note in notes)


def test_keep_listing_order(launch, folder):
    done = launch.run("-c", "import os; print(*os.listdir('data'))", flags=["--keep-listing-order"])
    assert done.stdout.split() == os.listdir(folder) and "listing" not in done.stderr


def test_odd_names_and_errors_are_as_in_a_plain_run(launch):
    script = launch.write("""
        import os, shutil
        os.makedirs("odd", exist_ok=True)
        for name in (b"\\xff\\xfe", b"a\\nb", "é".encode()):
            open(b"odd/" + name, "w").close()
        print(ascii(sorted(os.listdir("odd"))), sorted(os.listdir()), shutil.rmtree.avoids_symlink_attacks)
        scan = os.scandir("odd")
        scan.close()
        print(list(scan), os.listdir in os.supports_fd)
        for lister in (os.listdir, os.scandir):
            for bad in ("missing", "script.py", 1.5):
                try:
                    lister(bad)
                except (OSError, TypeError) as error:
                    print(repr(error))
    """)
    assert launch.run(script).stdout == launch.plain(script).stdout
