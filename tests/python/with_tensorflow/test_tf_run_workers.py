"""The workers of a Sequence or a PyDataset under `samebits run`."""

import importlib.util
import json
from pathlib import Path

import pytest

BATCHES, WORKERS = 12, 3


@pytest.mark.parametrize(
    ("library", "backend"),
    [
        ("keras", "tensorflow"),
        pytest.param("keras", "torch", marks=pytest.mark.slow),
        pytest.param("tf_keras", "tensorflow", marks=pytest.mark.slow),
    ],
)
def test_workers_repeat_and_stay_parallel_where_they_can(launch, library, backend):
    if not all(map(importlib.util.find_spec, [library, backend])):
        pytest.skip(f"needs {library} and {backend}")
    probe = Path(__file__).parent / "run_probes/workers.py"
    runs = [launch.run(probe, library, env={"KERAS_BACKEND": backend}) for _ in range(2)]
    first, again = (json.loads(done.stdout) for done in runs)
    results = first["results"]
    assert results == again["results"]

    # Threads give what one worker gives. A data set that always draws is not asked for a batch twice.
    for source, batches in first["alone"].items():
        assert results[f"threads, {source}"] == batches
    with_workers, alone = first["calls"]
    assert with_workers == alone
    assert runs[0].stderr.count("one at a time, since they share a random generator") == 1

    if library == "keras":
        for source in ("numpy", "python", "own generator"):
            assert results[f"processes, {source}"] == results[f"threads, {source}"], source

    def column(name, which):
        return [batch[which] for batch in results[name]]

    # The probe's "meeting" would time out if its batches were made in turn.
    assert column("threads, meeting", 1) == [*range(BATCHES)] * 2
    assert len(set(first["processes"][:BATCHES])) == WORKERS

    for name in ("threads, numpy", "threads, new generator", "processes, python"):
        assert len(set(column(name, 1))) == 2 * BATCHES, name
    order = column("threads, shuffled", 0)
    assert sorted(order[:BATCHES]) == sorted(order[BATCHES:]) == [*range(BATCHES)]
    assert order[:BATCHES] != order[BATCHES:]
    for name in ("threads, epoch", "processes, epoch"):
        start = column(name, 1)[0]
        assert column(name, 1) == [start] * BATCHES + [start + 1] * BATCHES
