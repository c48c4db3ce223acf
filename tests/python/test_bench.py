"""The benchmark's bookkeeping, on made-up figures, and one short real run. No test judges a time."""

import importlib
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
SPEED = BENCH / "speed.py"


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    yield importlib.import_module
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(BENCH)):
            del sys.modules[name]


def op(stock, ours, family="scatter", deterministic="raises", **figures):
    shared = {"repeats": True, "error": 1e-7, "workspace_bytes": 0, "peak_scratch_bytes": 0, "gpu_ms": None}
    return {
        "family": family,
        "bytes": 1000,
        "floor_ms": 0.1,
        "stock": shared | {"ms": stock, "repeats": False},
        "deterministic": deterministic,
        "samebits": shared | {"ms": ours} | figures,
    }


def save(path, part, rows, machine="a card"):
    section = {"part": part, "device": "cuda", "machine": machine, "date": "2030-01-01", "rows": rows}
    path.write_text(json.dumps({"schema": 1, "sections": [section]}))
    return path


def cells(table, first):
    found = next(line for line in table.splitlines() if line.startswith(f"| {first} |"))
    return found[2:-2].split(" | ")[1:]


def test_saved_parts_merge_and_are_judged(launch, tmp_path):
    resize = op(4, 0.25, "resize", "not timed", gpu_ms=0.15, error=0.0)
    scalars = op(1, 2, peak_scratch_bytes=3000)
    step = {"ms": 10, "turns_ms": [10, 10, 10], "peak_bytes": 100}
    files = [
        save(tmp_path / "a.json", "ops", {"a <resize> bwd": resize, "index_add scalars": {}}),
        save(tmp_path / "b.json", "ops", {"a <resize> bwd": {}, "index_add scalars": scalars}),
        save(tmp_path / "c.json", "more", {"odd": op(1, 2)}),
        save(tmp_path / "d.json", "models", {"net": {"stock": step, "samebits": step | {"peak_bytes": 120}}}),
    ]
    table = launch.plain(SPEED, "--out", "out", "--render", *files).stdout
    floor = "GPU, each case: resize, pad and pool backward"
    outcomes = {
        "GPU, geometric mean": "met",
        "GPU, each case: time": "met",
        floor: "missed",
        f"{floor}, by the GPU's own time": "met",
        "GPU, each case: scratch memory": "missed",
        "GPU, each further case: time": "missed",
        "Models: a step": "met",
        "Models: peak memory": "missed",
        "CPU, geometric mean": "not run",
    }
    assert {target: cells(table, target)[1] for target in outcomes} == outcomes
    assert cells(table, "a <resize> bwd")[:5] == ["0.1", "4\\*", "not timed", "0.25", "16.00"]
    assert "a <resize> bwd" in ElementTree.parse(tmp_path / "out/speed-gpu.svg").getroot().itertext()

    assert launch.plain(SPEED, "--out", "again", "--render", "out/speed.json").stdout == table
    assert (tmp_path / "again/speed-gpu.svg").read_bytes() == (tmp_path / "out/speed-gpu.svg").read_bytes()


def test_a_failed_case_or_another_machines_meets_no_target(launch, tmp_path):
    other = save(tmp_path / "a.json", "ops", {"one": {}, "two": {}, "three": op(9, 1)}, machine="another")
    rows = {"one": op(9, 1), "two": {"failures": ["it broke"]}, "three": {}}
    table = launch.plain(SPEED, "--render", other, save(tmp_path / "b.json", "ops", rows), status=1).stdout
    assert "two: it broke" in table
    for target in ("GPU, geometric mean", "GPU, each case: time"):
        assert cells(table, target)[1] == "incomplete, 2 not measured"


def test_a_worker_outlives_a_failure_and_a_crash(bench, launch, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BENCH))
    workers = bench("workers")
    script = launch.write("import os, workers; workers.serve(int, print, os._exit)")
    worker = workers.Worker(str(script))
    assert worker.ask("print", "not a reply") is None
    with pytest.raises(workers.WorkerError, match="ValueError"):
        worker.ask("int", "x")
    with pytest.raises(workers.WorkerError, match="status 3"):
        worker.ask("_exit", 3)
    assert worker.ask("int", "7") == 7
    assert worker.close() == 0


def test_the_oracle_widens_every_family(bench):
    torch = pytest.importorskip("torch")
    pytest.importorskip("torchvision")
    for name, make in bench("cases").TINY_CASES.items():
        workload = make("cpu")
        oracle = workload.in_float64().prepare()()
        assert oracle[0].dtype == torch.float64, name
        assert bench("accuracy").relative_error(workload.prepare()(), oracle) < 1e-4, name


def test_a_result_that_varies_or_errs_is_a_failure(bench):
    results = (pytest.importorskip("torch").ones(1),)
    rows = op(1, 1, error=1.9e-7), op(1, 1, error=3e-7), op(1, 1, error=1, repeats=False)
    assert [len(bench("accuracy").broken_promises(row, results)) for row in rows] == [0, 1, 2]


def test_a_real_run(launch, tmp_path):
    chosen = "^index_add scalars(, equal)?$|^cumsum$|empty"
    launch.plain(SPEED, chosen, "--device", "cpu", "--skip-deterministic", ".", "--out", "out")
    sections = json.loads((tmp_path / "out/speed.json").read_text())["sections"]
    rows = {section["part"]: section["rows"] for section in sections}
    scalars = rows["ops"]["index_add scalars"]
    assert len(rows["ops"]) == 35
    assert scalars["deterministic"] == "not timed"
    assert scalars["samebits"]["repeats"] and 0 < scalars["samebits"]["error"] < 1e-6
    assert scalars["samebits"]["workspace_bytes"] > 0 == scalars["stock"]["workspace_bytes"]
    grown = rows["scaling"]["index_add scalars, equal"]
    assert grown["large"]["result_bytes"] == 10 * grown["small"]["result_bytes"]
    assert rows["tiny"]["cumsum"] and rows["startup"]["an empty script"]


@pytest.mark.slow
def test_two_processes_take_turns_at_a_model(bench, launch):
    script = launch.write(f"""
        import sys
        sys.path.insert(0, {str(BENCH)!r})
        import model_worker, torch

        def linear():
            model, x = torch.nn.Linear(4, 4), torch.randn(2, 4)
            return model, lambda: model(x).sum()

        model_worker.Trainer({{"linear": linear}}, "cpu").serve()
    """)
    steps = bench("model_steps").ModelSteps(script)
    row = steps.measure("linear", seconds=0)
    assert len(row["stock"]["turns_ms"]) == len(row["samebits"]["turns_ms"]) > 1
    with pytest.raises(bench("workers").WorkerError, match="KeyError"):
        steps.measure("absent")
