"""Whatever the manual points to is there: pages, headings, files, targets and options."""

import re

from pages import PAGES, README, ROOT, anchors, blocks, indented_lines, links, prose


def code_in(page):
    shell_lines = "".join(blocks(page, "sh")).splitlines()
    return [*re.findall(r"`([^`]+)`", prose(page)), *indented_lines(page), *shell_lines]


def mentions(pattern):
    found = {
        (page.name, match) for page in PAGES for code in code_in(page) for match in re.findall(pattern, code)
    }
    assert found
    return sorted(found)


def test_links_lead_to_a_file_and_a_heading():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > len(PAGES)
    assert not [(page, file) for page, file, _ in found if not file.exists()]
    assert not [
        (page, file, anchor) for page, file, anchor in found if anchor and anchor not in anchors(file)
    ]


def test_the_readme_leads_to_every_page():
    reached = [README]
    for page in reached:
        reached += {file for file, _ in links(page) if file in PAGES and file not in reached}
    assert not set(PAGES) - set(reached)


def test_named_sources_exist():
    paths = mentions(r"(?<![\w/.-])(?:bench|docs|examples|include|python|src|tests)/[\w/.<>*-]*")
    to_be_made = re.compile(r"<|NAME|fuzz/found/")
    assert not [(page, path) for page, path in paths if not (to_be_made.search(path) or any(ROOT.glob(path)))]


def test_named_targets_exist():
    targets = " ".join(re.findall(r"^([\w -]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)).split()
    assert not [(page, name) for page, name in mentions(r"^make ([a-z][\w-]*)") if name not in targets]


def test_commands_have_the_options_that_they_are_shown_with(launch):
    for page, (command, rest) in mentions(r"\bsamebits ([a-z]+) (-.*)"):
        usage = launch.execute(launch.command, command, "--help").stdout
        options = re.findall(r"(?<!\S)--?[a-z][a-z-]*", rest.partition("-- ")[0])
        assert set(options) <= {"--help", *re.findall(r"--?[a-z][a-z-]*", usage)}, (page, command, rest)
