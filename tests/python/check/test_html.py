"""`--html`, with no framework: the flag, hostile arguments, and the pages in Chromium if there is one."""

import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from browsing import Browser

GOLDEN = Path(__file__).resolve().parents[2] / "golden"
HOSTILE = [
    "<script>alert(1)</script>",
    "$(echo a) `echo b` *",
    "it's",
    "\x1b[2J\x9b\u202e\xa0\n",
    "\udcff",
    "",
]
FAILING = ["sh", "-c", 'echo "$@"; exit 3', "sh"]

# The least ratio between any text and what lies behind it, as WCAG defines it.
LEAST_CONTRAST = """{
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => ((v / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => getComputedStyle(e).backgroundColor.startsWith("rgba") ? behind(e.parentElement) : e;
  Math.min(...[...document.body.querySelectorAll("*")].filter(e => e.textContent.trim()).map(e => {
    const ratio = light(getComputedStyle(e).color) / light(getComputedStyle(behind(e)).backgroundColor);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.commands, self.is_in_command = set(), [], False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.is_in_command = ("class", "command") in attributes

    def handle_data(self, data):
        if self.is_in_command:
            self.commands.append(data)
        self.is_in_command = False


def check_failing(launch, *arguments, flags=()):
    path = launch.folder / "page.html"
    words = ("check", *flags, "--html", path, "--", *FAILING, *arguments)
    state = {"XDG_STATE_HOME": launch.folder.parent / f"{launch.folder.name}-state"}
    return path, launch.execute(launch.command, *words, env=state, status=2)


def test_a_suggested_command_gives_a_shell_the_same_arguments(launch):
    flags = ["--runs", "3", "--steps", "5", "--timeout", "60", "--in-place"]
    flags += [word for kept in filter(None, HOSTILE) for word in ("--keep", kept)]
    path, done = check_failing(launch, *HOSTILE, flags=flags)
    page = Page(path)
    assert "script" not in page.tags
    assert (done.stdout + done.stderr).replace("\n", "").replace("\xa0", "").isprintable()
    script = 'samebits() { printf "%s\\0" "$@"; }; ' + page.commands[0]
    words = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.split(b"\0")
    assert words[:-1] == [os.fsencode(word) for word in ("check", *flags, "--", *FAILING, *HOSTILE)]


@pytest.mark.parametrize("name", ["page.html", "report.json"])
def test_a_report_is_private_and_holds_no_credential(launch, name):
    path = launch.write("stale " * 9999, name)
    path.chmod(0o644)
    check_failing(launch, "--token", "a1b2c3d4e5", flags=["--json", "report.json"])
    assert path.stat().st_mode & 0o777 == 0o600
    assert "a1b2c3d4e5" not in path.read_text() and "stale" not in path.read_text()


def test_a_trace_that_cannot_be_written_is_named_plainly(launch):
    launch.write("""
        import resource
        def many():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
            return list(range(9999))
    """)
    calling = (sys.executable, "-m", "samebits.testing", "script.py", "script", "many")
    said = launch.execute(launch.command, "record", "-o", "\x1b[2J", *calling, status=2).stderr
    assert "cannot write the trace" in said and "\x1b" not in said


def test_diff_gathers_the_timeline_and_the_modules_for_a_page(launch):
    traces = Path(__file__).resolve().parents[1] / "releases" / "0.1.0" / "traces"
    words = ("diff", traces / "op-a", traces / "op-b", "--html", "-")
    page = launch.execute(launch.command, *words, status=1).stdout
    assert 'id="timeline"' in page and "That shows only in two whole runs" not in page


def test_check_gathers_the_timeline_for_a_page(launch):
    launch.write("def answer(): return 42")
    calling = (sys.executable, "-m", "samebits.testing", "script.py", "script", "answer")
    assert 'id="timeline"' in launch.execute(launch.command, "check", "--html", "-", "--", *calling).stdout


def test_the_page_can_take_standard_output(launch):
    done = launch.execute(launch.command, "diff", "a", "b", "--html", "-", status=2)
    assert done.stdout.startswith("<!DOCTYPE html>") and done.stdout.endswith("</html>\n")
    assert done.stderr.startswith("Trouble")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--html", "no/\x1b[2J/page.html"], "cannot write the report 'no/?[2J/page.html': No such file"),
        (["--html", "."], "Is a directory"),
        (["--html", "/dev/full"], "No space left"),
        (["--html", "-", "--json", "-"], "cannot both go to '-'"),
        (["--html", "report", "--json", "./report"], "cannot both go to 'report'"),
    ],
)
def test_a_page_that_cannot_be_written_is_an_error(launch, flags, message):
    assert message in launch.execute(launch.command, "diff", "a", "b", *flags, status=2).stderr


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or pytest.skip("there is no Chromium")
    started = Browser(program, tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [320, 1280])
def test_pages_read_well_in_a_browser(browser, launch, width, scheme):
    hostile, _ = check_failing(launch, *HOSTILE, "unbroken" * 40)
    for path in (hostile, *GOLDEN.glob("*.html")):
        browser.open(path, width, scheme)
        browser.photograph(launch.folder / f"{path.stem}.png")
        requests = browser.events_named("Network.requestWillBeSent")
        assert [request["request"]["url"] for request in requests] == [path.as_uri()]
        assert not browser.events_named("Log.entryAdded")
        assert browser.evaluate("document.scripts.length") == 0
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert browser.evaluate(LEAST_CONTRAST) >= 4.5
        red = browser.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)")
        assert (red < 128) == (scheme == "dark")
