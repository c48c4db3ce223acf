"""Runs the manual's examples, as they stand in its pages."""

import importlib.util
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from pages import PAGES, README, ROOT, blocks, indented_lines

import samebits

DOCS = ROOT / "docs"
RESUME = DOCS / "resume.md"

# What the examples leave to the reader.
READERS_NAMES = """
import torch

world_size, rank, epochs, order = 2, 1, 2, torch.Generator()
build_model = lambda: torch.nn.Linear(2, 2)
train_one_epoch = lambda model: model(torch.rand(2, generator=order))
"""

# JAX starts several times as fast as PyTorch.
SEEDED_TRAINING = """
import jax
import numpy as np

x, weights = np.random.default_rng(0).random((2, 4), np.float32)
step = jax.jit(lambda weights: weights - jax.grad(lambda w: (w @ x) ** 2)(weights) / 8)
print(step(step(weights)))
"""

# The unbroken run leaves the checkpoint from the middle of its second epoch.
RESUMABLE_TRAINING = """
import os, shutil
import torch
import samebits

samebits.enable()
model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
loader = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=2, shuffle=True)
first_epoch, epochs, steps = 0, 3, []

def train_on(batch):
    if len(steps) == 6:
        shutil.copy("last.pt", "middle.pt")
    optimizer.zero_grad()
    steps.append(model(batch).square().mean().backward())
    optimizer.step()

{example}
os.replace("middle.pt" if len(steps) > 6 else "last.pt", "last.pt")
print(len(steps), "steps")
"""


def commands(page):
    """Those for a `train.py` in one process. The tests of ranks have the launchers."""
    pattern = re.compile(r"samebits (diff .*|.* -- python train\.py.*)")
    lines = filter(pattern.fullmatch, indented_lines(page))
    return [tuple(shlex.split(line, comments=True))[1:] for line in lines]


def type_in(launch, words):
    return launch.execute(launch.command, *(sys.executable if word == "python" else word for word in words))


def promised_output(code):
    """What the comments after its prints say."""
    return re.findall(r"^ *printf?\(.*(?:  #|; /\*) (.*?)(?: \*/)?$", code, re.MULTILINE)


def test_python_examples(launch):
    examples = [code for page in PAGES if page != RESUME for code in blocks(page, "python")]
    for number, code in enumerate(examples):
        launch.write(READERS_NAMES + code, f"example_{number}.py")
    done = launch.plain("-c", "import " + ", ".join(f"example_{number}" for number in range(len(examples))))
    assert done.stdout.splitlines() == [line for code in examples for line in promised_output(code)] != []


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_example(launch):
    (code,) = blocks(DOCS / "c-api.md", "c")
    library = next(Path(samebits.__file__).parent.rglob("libsamebits.so"))
    flags = ["-std=c11", "-Wall", "-Werror", f"-I{ROOT / 'include'}", f"-Wl,-rpath,{library.parent}"]
    launch.execute("cc", *flags, launch.write(code, "example.c"), library, "-o", "example")
    assert launch.execute("./example").stdout.splitlines() == promised_output(code) != []


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_commands(launch):
    launch.write(SEEDED_TRAINING, "train.py")
    pages = [README, *(DOCS / f"{name}.md" for name in ("check", "files", "run", "tensorflow", "jax"))]
    examples = dict.fromkeys(words for page in pages for words in commands(page))
    assert {words[0] for words in examples} == {"check", "run", "record", "diff"}
    for words in examples:
        printed = type_in(launch, words).stdout
        assert printed.startswith("The runs are the same" if words[0] in ("check", "diff") else "["), words


def test_resuming(launch):
    launch.write(RESUMABLE_TRAINING.format(example=blocks(RESUME, "python")[0]), "train.py")
    whole, resumed, report = (type_in(launch, words).stdout for words in commands(RESUME))
    assert (whole, resumed) == ("12 steps\n", "6 steps\n")
    assert report.startswith("The runs are the same"), report


def test_the_trainers_callbacks_are_where_the_page_says():
    """Without importing the trainers, which take long and have tests of their own."""
    (line,) = blocks(RESUME, "python")[1:]
    name = re.search(r"import (\w+)", line)[1]
    trainers = re.findall(r"\.(\w+)(?= import|,|$)", line)
    assert len(trainers) == 3
    for trainer in trainers:
        assert (
            f"class {name}("
            in Path(importlib.util.find_spec(f"samebits.callbacks.{trainer}").origin).read_text()
        )
