"""`check` on the shapes of real trainings. Each is the same when clean, and blamed rightly when not."""

import shutil
import subprocess
import sys
import textwrap

import pytest
from checking import assert_blames, assert_same, check, diff, marked_lines, record, report_of, write

NOISE = """
import sys
import numpy as np

def noise(step=9, first=0):
    if len(sys.argv) == 1 or step < first:
        return 0.0
    return float(np.random.default_rng().normal())  # CULPRIT
"""

TRAININGS = {
    "amp with skipped steps": (
        """
        optimizer = torch.optim.Adam(model.parameters())
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**22)
        updates = []
        optimizer.register_step_post_hook(lambda *_: updates.append(1))
        for attempt in range(100):
            with torch.autocast("cpu", torch.float16):
                loss = F.cross_entropy(model(x + noise(len(updates), 2)), y)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            if len(updates) == 5:
                break
        assert attempt > 4
        """,
        5,
        3,
    ),
    "accumulation, two optimizers and checkpointing": (
        """
        from torch.utils.checkpoint import checkpoint
        first = torch.optim.SGD(model[0].parameters(), lr=0.1)
        second = torch.optim.AdamW(model[2].parameters())
        for step in range(3):
            for part in range(2):
                rows = x[part::2].requires_grad_() + noise(step, 1)
                hidden = checkpoint(model[:2], rows, use_reentrant=bool(part))
                F.cross_entropy(model[2](F.dropout(hidden)), y[part::2]).backward()
            first.step(), second.step()
            model.zero_grad()
        """,
        6,
        2,  # the reentrant form runs the model without gradients, after step 2
    ),
    "updates by hand": (
        """
        import itertools
        steps = itertools.count()
        train(4, lambda: x + noise(next(steps), 1))
        """,
        4,
        2,
    ),
    "spawned workers": (
        """
        class Noisy(torch.utils.data.Dataset):
            def __len__(self):
                return 128

            def __getitem__(self, index):
                return x[index % 64] + noise() + torch.rand(16)

        if __name__ == "__main__":
            torch.multiprocessing.set_start_method("spawn")
            batches = iter(torch.utils.data.DataLoader(Noisy(), 64, True, num_workers=1))
            train(2, lambda: next(batches))
        """,
        2,
        1,
    ),
    "a training thread": (
        """
        import threading
        thread = threading.Thread(target=train, args=(3, lambda: x + noise()))
        thread.start()
        thread.join()
        """,
        3,
        1,
    ),
    "only an average of the weights": (
        """
        import copy
        average = copy.deepcopy(model)
        for _ in range(3):
            train(1)
            with torch.no_grad():
                for kept, weight in zip(average.parameters(), model.parameters()):
                    kept.lerp_(weight, 0.1 + noise() / 100)
        """,
        3,
        3,
    ),
    "evaluation alone": (
        """
        with torch.no_grad():
            model.eval()(x + noise())
        """,
        0,
        None,
    ),
    "a copy that is freed before exit": (
        """
        import copy
        def main():
            optimizer = torch.optim.SGD(model.parameters())
            for _ in range(2):
                model(x).sum().backward()
                optimizer.step()
            pruned = copy.deepcopy(model)
            pruned[0].weight.data *= 1 + noise()
        main()
        """,
        2,
        2,
    ),
    "a second stage by hand": (
        """
        model(x).sum().backward()
        torch.optim.SGD(model.parameters()).step()
        latent = torch.zeros(16, requires_grad=True)
        for _ in range(5):
            model(latent + noise()).square().sum().backward()
            latent.data -= 0.1 * latent.grad
        """,
        1,
        1,
    ),
    "a probe fitted to a frozen model": (
        """
        import io
        features = model.eval()(x).detach()
        if hasattr(torch.jit, "freeze"):
            torch.jit.freeze(torch.jit.script(model))(x)
        torch.save({"probe": features.T @ (x + noise())}, io.BytesIO())
        """,
        0,
        None,
    ),
    "torch.func": (
        """
        import time
        weights = {name: weight.detach() for name, weight in model.named_parameters()}
        gradient = torch.func.grad(lambda at, rows: torch.func.functional_call(model, at, rows).norm())
        for step in range(3):
            gradients = gradient(weights, x + noise(step, 1))
            weights = {name: weights[name] - 0.1 * each for name, each in gradients.items()}
        print(torch.tensor(time.perf_counter()) * 1000)
        """,
        3,
        2,
    ),
    "a sweep in a pool": (
        """
        import multiprocessing
        def trial(seed):
            global model
            torch.manual_seed(seed)
            model = nn.Linear(16, 2)
            train(3, lambda: x + noise())

        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(trial, range(5))
        """,
        3,
        1,
    ),
    "no model": ("print((x * (1 + noise())).sum())", 0, None),
    "lightning": (
        """
        import lightning

        class Task(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.model = model

            def training_step(self, batch, number):
                return F.cross_entropy(self.model(batch[0] + noise()), batch[1])

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters())

        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 16, shuffle=True)
        lightning.Trainer(max_epochs=2, accelerator="cpu", accumulate_grad_batches=2).fit(Task(), loader)
        """,
        4,
        1,
    ),
    "transformers": (
        """
        import transformers

        sizes = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
        bert = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=99, **sizes))
        rows = [{"input_ids": [1, row, 2, int(abs(noise()) * 9)], "label": row % 2} for row in range(32)]
        options = transformers.TrainingArguments("out", max_steps=4, save_steps=2, use_cpu=True, report_to=[])
        transformers.Trainer(bert, options, train_dataset=rows).train()
        """,
        4,
        1,
    ),
}
VARIATIONS = {
    "accumulation, two optimizers and checkpointing",
    "spawned workers",
    "a training thread",
    "a second stage by hand",
    "a probe fitted to a frozen model",
    "torch.func",
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in VARIATIONS)) for name in TRAININGS]
)
def test_a_training_is_judged_and_blamed(launch, name):
    if name in ("lightning", "transformers"):
        pytest.importorskip(name)
    body, steps, first_step = TRAININGS[name]
    launch.write(NOISE, "chance.py")
    script = write(launch, "from chance import noise\n" + textwrap.dedent(body))
    assert_same(check(launch, script), steps)
    report = check(launch, script, arguments=["noisy"])
    assert_blames(report, launch.folder / "chance.py", "unseeded-generator")
    assert (report.first["step"], report.first["confirmed"], len(report["findings"])) == (first_step, True, 1)
    assert sorted(path.name for path in launch.folder.glob("[!_]*")) == ["chance.py", "script.py"]


def test_a_shell_script_is_followed_and_stopped_at_the_limit(launch):
    script = write(launch, "train(10**9, lambda: x + torch.tensor(__import__('random').random()))  # CULPRIT")
    launch.write(
        f"set -e\n'{sys.executable}' -c pass\n'{sys.executable}' script.py\ntouch ../went-on", "job.sh"
    )
    assert_blames(
        report_of(launch, "check", "--steps", "3", "--", "sh", "job.sh"), script, "unseeded-generator"
    )
    report = report_of(launch, "check", "--fix", "--steps", "3", "--", "sh", "job.sh")
    assert_same(report, 3)
    assert "the first 3 steps" in report.text
    assert not (launch.folder.parent / "went-on").exists()


@pytest.mark.slow
def test_the_second_of_two_trainings_is_reached(launch):
    write(launch, "train(100)", "first.py")
    script = write(launch, "import random\ntrain(3, lambda: x + random.random())  # CULPRIT")
    report = report_of(
        launch, "check", "--", "sh", "-c", f"'{sys.executable}' first.py; '{sys.executable}' script.py"
    )
    assert_blames(report, script, "unseeded-generator")


def test_threads_that_each_train_a_model_are_the_same_when_stopped(launch):
    body = """
        import threading
        def trial(own):
            while True:
                own(x).square().mean().backward()
                own.weight.data -= 0.01 * own.weight.grad
                own.zero_grad()

        for own in [nn.Linear(16, 2) for _ in range(2)]:
            threading.Thread(target=trial, args=(own,)).start()
        """
    assert_same(check(launch, write(launch, body), "--steps", "100"))


@pytest.mark.slow
def test_a_set_of_two_is_not_left_to_luck_nor_an_innocent_line_blamed(launch):
    body = """
        import numpy as np
        unused = np.random.default_rng()
        y = (y + list({"cat", "dog"}).index("cat")) % 2  # CULPRIT
        train(1)
        """
    script = write(launch, body)
    assert_blames(check(launch, script), script, "hash-order")


@pytest.mark.slow
def test_a_long_training_is_compared_in_slices_and_then_whole(launch):
    report = check(launch, write(launch, "import time\ntrain(22, lambda: time.sleep(1) or x)"))
    assert_same(report, 22)
    assert "--steps" in report.progress
    assert (report["runs"], report.progress.count("compared with the one before")) == (2, 2)


@pytest.mark.slow
def test_a_gradient_of_zeros_without_memory_is_no_trouble(launch):
    script = write(
        launch,
        """
        import random
        signs = torch.ones(16, requires_grad=True)
        for step in range(3):
            noise = random.random() if step == 2 else 0  # CULPRIT
            model(x * signs.sgn() + noise).sum().backward()
            assert signs.grad._is_zerotensor()
            signs.grad = None
            model[0].bias.data -= model[0].bias.grad
        """,
    )
    assert_same(check(launch, script, "--fix"), 3)
    assert_blames(check(launch, script), script, "unseeded-generator")


def test_the_step_is_the_first_that_the_line_reaches_whichever_result_it_made_first(launch):
    script = write(
        launch,
        """
        import random
        batches = [x + random.random() for _ in range(2)]  # CULPRIT
        train(2, batches.pop)
        """,
    )
    report = check(launch, script)
    assert_blames(report, script, "unseeded-generator")
    assert report.first["step"] == 1


@pytest.mark.slow
def test_an_endless_training_needs_no_flag_to_be_blamed(launch):
    script = write(launch, "import random\ntrain(10**9, lambda: x + random.random())  # CULPRIT")
    assert_blames(check(launch, script), script, "unseeded-generator")


def test_a_difference_that_reaches_no_model_is_passed_over(launch):
    script = write(
        launch,
        """
        import random, time
        durations = torch.tensor([time.perf_counter()]) * 2
        label = torch.rand(1, generator=torch.Generator().manual_seed(time.time_ns()))
        train(2)
        train(2, lambda: x * hash("salt") / 2**63)  # CULPRIT
        """,
    )
    report = check(launch, script)
    assert_blames(report, script, "hash-order")
    assert [finding["step"] for finding in report["findings"]] == [3]


def test_a_fault_that_another_hides_is_found_too(launch):
    script = write(
        launch,
        """
        import os
        import numpy as np
        x = x + np.random.default_rng().random()  # CULPRIT
        torch.manual_seed(int.from_bytes(os.urandom(4), "little"))  # CULPRIT
        train(2, lambda: F.dropout(x))
        """,
    )
    found = [
        (each["cause"], each["line"], each["fixed_by_run"]) for each in check(launch, script)["findings"]
    ]
    first, second = marked_lines(script)
    assert found == [("unseeded-generator", first, True), ("varying-seed", second, False)]
    assert [each["line"] for each in check(launch, script, "--fix")["findings"]] == [second]


@pytest.mark.parametrize("allocate", ["empty_like", pytest.param("zeros_like", marks=pytest.mark.slow)])
def test_an_extension_that_writes_through_a_pointer_is_blamed_at_its_call(launch, allocate):
    source = "#include <unistd.h>\nvoid f(float *x, int n) { while (n--) x[n] = getpid() % 4096 / 4096.f; }"
    launch.write(source, "native.c")
    subprocess.run(
        [shutil.which("cc"), "-shared", "-fPIC", "native.c", "-o", "native.so"], cwd=launch.folder, check=True
    )
    script = write(
        launch,
        f"""
        import ctypes
        native = ctypes.CDLL("./native.so")

        def batch():
            out = torch.{allocate}(x)
            count = out.numel()
            native.f(ctypes.c_void_p(out.data_ptr()), count)  # CULPRIT
            scale = 2
            return x + out * scale

        train(2, batch)
        """,
    )
    report = check(launch, script)
    assert_blames(report, script, "nondeterministic-kernel")
    assert not report.first["fixed_by_run"]


def test_a_compiled_model_is_judged_and_the_report_says_what_is_hidden(launch):
    launch.write(NOISE, "chance.py")
    script = write(
        launch, "from chance import noise\nmodel = torch.compile(model)\ntrain(3, lambda: x + noise())"
    )
    cache = {"TORCHINDUCTOR_CACHE_DIR": launch.folder.parent / f"{launch.folder.name}-cache"}
    report = check(launch, script, env=cache)
    assert_same(report, 3)
    assert "the ops within it cannot be seen" in report.text
    assert_blames(
        check(launch, script, arguments=["noisy"], env=cache),
        launch.folder / "chance.py",
        "unseeded-generator",
    )


def test_without_an_optimizer_buffers_count_for_their_own_step(launch):
    script = write(
        launch,
        """
        import random
        model.insert(0, nn.BatchNorm1d(16))
        batches = iter([x, x, x * random.random(), x])
        train(4, lambda: next(batches))
        """,
    )
    for folder in "ab":
        record(launch, folder, script, "--level", "step")
    assert "from step 3 on" in diff(launch, "a", "b").text
