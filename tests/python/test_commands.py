"""Help, the manual, suggestions, completion and colour."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def output(launch, *words):
    return launch.execute(launch.command, *words).stdout


def candidates(launch, *words):
    return output(launch, "__complete", *words).splitlines()


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def test_the_manual_page_is_current(launch):
    page = (DOCS / "commands.md").read_text()
    assert output(launch, "manual", "--markdown") == page, "samebits manual --markdown > docs/commands.md"


def test_every_command_has_help_whose_flags_are_real(launch):
    commands = candidates(launch, "")[1:]
    assert {"check", "run", "record", "diff", "explain", "doctor"} <= set(commands)
    for command in commands:
        text = output(launch, command, "--help")
        assert text == output(launch, "help", command) == output(launch, command, "-h")
        assert max(map(len, text.splitlines())) <= 80
        flags = re.findall(r"^  (-\S+)( [A-Z]+)?", text, re.MULTILINE)
        assert [flag for flag, _ in flags] == candidates(launch, command, "-")[1:]
        for flag, value in flags:
            assert output(launch, command, flag, *value.split(), "--help") == text
        examples = re.findall(rf"samebits ({command}\b[^|)\n]*)", text.partition("Examples:")[2])
        assert examples
        for example in examples:
            assert output(launch, *example.partition(" -- ")[0].split(), "--help") == text


@needs("groff")
def test_the_man_page_is_sound(launch):
    done = launch.execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=output(launch, "manual"))
    assert not done.stderr
    assert "--keep PATH" in done.stdout and "samebits run -- python train.py" in done.stdout


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("chekc", "did you mean check?"),
        ("version", "did you mean --version?"),
        ("run --sede=1 true", "'--sede'; did you mean --seed?"),
        ("run -seed 1 true", "did you mean --seed?"),
        ("run --warn true", "did you mean --warn-only?"),
        ("check --IN_PLACE true", "did you mean --in-place?"),
        ("diff a b --jsno c", "did you mean --json?"),
        ("run --steps 1 true", "it belongs after samebits check"),
        ("run -x true", "see samebits run --help"),
        ("run --" + "x" * 5000, "unknown option"),
        ("--\x1b[2J", "unknown option '--?[2J'"),
        ("check --html\x1b c", "'--html?'; did you mean --html?"),
        ("explain hash-order\x1b", "'hash-order?' is not a cause"),
        ("completion", "bash, zsh or fish"),
        ("completion tcsh", "bash, zsh or fish"),
        ("manual check", "takes no word"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_gets_advice(launch, words, advice):
    done = launch.execute(launch.command, *words.split(), status=2)
    assert advice in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_help_that_cannot_be_written_fails(launch):
    done = launch.execute("sh", "-c", '"$0" --help > /dev/full', launch.command, status=2)
    assert "No space left" in done.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("d", ["words", "diff", "doctor"]),
        ("--v", ["words", "--version"]),
        ("walk ", ["words"]),
        ("check --fix --st", ["words", "--steps"]),
        ("check --steps ", ["words"]),
        ("check --json ", ["files"]),
        ("diff a b --html ", ["files"]),
        ("check --json = re", ["files"]),
        ("check --steps=3 py", ["command 2"]),
        ("check --steps 3 -- python --", ["command 4"]),
        ("run python --se", ["command 1"]),
        ("record --level ", ["words", "op", "step"]),
        ("diff a ", ["folders"]),
        ("diff a --js", ["words", "--json"]),
        ("explain hash", ["words", "hash-order"]),
        ("doctor dige", ["words", "digest"]),
    ],
)
def test_candidates(launch, line, expected):
    assert candidates(launch, *line.split(" ")) == expected


ASKING = {
    "bash": 'eval "$(samebits completion bash)"; COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));'
    '_samebits; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { :; }; compadd() { shift; echo $@; }; eval "$(samebits completion zsh)"; words=($=0);'
    "CURRENT=$#words; _samebits",
    "fish": "samebits completion fish | source; complete -C $argv[1]",
}


@pytest.mark.parametrize("shell", [pytest.param(shell, marks=needs(shell)) for shell in ASKING])
def test_a_shell_completes(launch, shell):
    path = f"{Path(launch.command).parent}:{os.environ['PATH']}"
    line = "samebits run --seed 1 --keep-"
    done = launch.execute(shell, "-c", ASKING[shell], line, env={"PATH": path, "HOME": launch.folder})
    assert done.stdout.split() == ["--keep-listing-order", "--keep-worker-streams"]


def on_a_terminal(launch, words, **variables):
    ours, theirs = pty.openpty()
    environment = launch.environment | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with (
        subprocess.Popen(words, env=environment, cwd=launch.folder, stdout=theirs),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that it has ended
            while more := screen.read(4096):
                shown += more
    return shown.decode().replace("\r\n", "\n")


def test_only_a_terminal_gets_colour_and_no_color_refuses_it(launch):
    script = launch.write("import random\ndef draw(): return random.random()")
    for trace in "ab":
        output(
            launch, "record", "-o", trace, sys.executable, "-m", "samebits.testing", script, "script", "draw"
        )
    words = [launch.command, "diff", "a", "b"]
    plain, coloured = launch.execute(*words, status=1).stdout, on_a_terminal(launch, words)
    assert coloured.startswith("\033[1;31mThe runs differ.\033[0m\n\n\033[1munseeded-generator:")
    assert re.sub("\033\\[[\\d;]+m", "", coloured) == plain
    assert on_a_terminal(launch, words, NO_COLOR="1") == on_a_terminal(launch, words, TERM="dumb") == plain


@pytest.mark.parametrize(("status", "says"), [(0, ""), (1, "does not repeat"), (2, "could not be checked")])
def test_the_ci_recipe_passes_on_the_verdict(launch, status, says):
    (recipe,) = re.findall(r"```sh\n(.*?)```", (DOCS / "testing.md").read_text(), re.DOTALL)
    body = ["return 1", "return __import__('time').time_ns()", "raise ValueError"][status]
    script = launch.write(f"def train(): {body}")
    training = shlex.join([sys.executable, "-m", "samebits.testing", str(script), "script", "train"])
    path = f"{Path(launch.command).parent}:{os.environ['PATH']}"
    done = launch.execute(
        "sh", "-ec", recipe.replace("python train.py", training), env={"PATH": path}, status=status
    )
    assert says in done.stdout
    assert ["same", "differs", "trouble"][status] in (launch.folder / "samebits.json").read_text()
