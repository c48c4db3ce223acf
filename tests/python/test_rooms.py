"""Dependencies point one way: to a room that comes earlier in the layout."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ROOMS = ["include", "core", "numerics", "ops", "trace", "diagnose", "launch", "bind", "cli"]
FRAMEWORKS = {"torch", "tensorflow", "jax"}


def room_of(path):
    first, second, *_ = path.resolve().relative_to(ROOT.resolve()).parts
    return ROOMS.index(second if first == "src" else first)


def includes_of(source):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        candidates = (folder / name for folder in (source.parent, ROOT / "src", ROOT / "include"))
        if header := next(filter(Path.is_file, candidates), None):
            yield header


def test_no_source_includes_a_later_room():
    files = [*(ROOT / "include").rglob("*"), *(ROOT / "src").rglob("*")]
    sources = [file for file in files if file.suffix in (".c", ".h", ".cu", ".cuh")]
    edges = [(source, header) for source in sources for header in includes_of(source)]
    assert len(edges) > len(sources) > 0
    assert not [(source, header) for source, header in edges if room_of(header) > room_of(source)]


def test_no_framework_is_needed_for_another():
    for framework in FRAMEWORKS:
        others = "|".join(FRAMEWORKS - {framework})
        statement = re.compile(rf"^\s*(from|import) (samebits\.)?({others})\b", re.MULTILINE)
        sources = list((ROOT / "python/samebits" / framework).rglob("*.py"))
        assert sources
        assert not [source for source in sources if statement.search(source.read_text())]
