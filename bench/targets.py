"""The speed and memory targets, and whether the results meet them."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from results import (
    DEVICES,
    Results,
    Row,
    Section,
    extra_milliseconds,
    has_figures,
    memory_growth,
    peak_ratio,
    scratch_bytes,
    speed_up,
    step_ratios,
    time_growth,
)

MEAN_SPEED_UP, SLOWDOWN = 2.0, 1.25
# The cases that may be slower, in any shape, and by how much.
ALLOWANCES = {
    "cuda": ("index_add .*scalar|scatter_add elements|grid_sample 3d", 2.5),
    "cpu": ("index_add .*scalar|scatter_add elements|bincount", 3.0),
}
NEAR_FLOOR_FAMILIES = ("resize", "pad", "pool")
WORST_SHOWN = 3


@dataclass
class Verdict:
    target: str
    bound: str
    outcome: str = "not run"
    figure: str = ""
    worst: str = ""


def _outcome(missed: bool, absent: int) -> str:
    """A miss stands whatever the absent cases would show; a pass does not."""
    if absent:
        return f"{'missed' if missed else 'incomplete'}, {absent} not measured"
    return "missed" if missed else "met"


@dataclass
class Ceiling:
    """A bound on a figure of each case."""

    target: str
    limit: float
    unit: str
    figure: Callable[[Row], float]
    applies: Callable[[str, Row], bool] = lambda name, row: True
    allowance: tuple[str, float] | None = None

    def limit_of(self, name: str) -> float:
        return self.allowance[1] if self.allowance and re.search(self.allowance[0], name) else self.limit

    def judge(self, section: Section | None) -> Verdict:
        wider = f" ({self.allowance[1]:g} for three ops)" if self.allowance else ""
        verdict = Verdict(self.target, f"at most {self.limit:g}{self.unit}{wider}")
        figures, absent = {}, 0
        for name, row in section.rows.items() if section else ():
            try:
                if not has_figures(row):
                    absent += 1
                elif not row.get("direct") and self.applies(name, row):
                    figures[name] = self.figure(row)
            except KeyError:  # that one measurement failed
                absent += 1
        if not figures:
            return verdict
        ranked = sorted(figures, key=lambda name: figures[name] / self.limit_of(name), reverse=True)
        over = sum(figures[name] > self.limit_of(name) for name in figures)
        verdict.outcome = _outcome(over > 0, absent)
        verdict.figure = f"{figures[ranked[0]]:.3g}{self.unit}; {over} of {len(figures)} over"
        verdict.worst = "; ".join(f"{name} {figures[name]:.3g}" for name in ranked[:WORST_SHOWN])
        return verdict


def mean_speed_up(section: Section) -> float:
    return statistics.geometric_mean(map(speed_up, section.measured().values()))


def _judge_mean(target: str, section: Section | None) -> Verdict:
    verdict = Verdict(target, f"at least {MEAN_SPEED_UP:g}x as fast as stock")
    if section and (rows := section.measured()):
        mean, absent = mean_speed_up(section), len(section.rows) - len(rows)
        verdict.outcome = _outcome(mean < MEAN_SPEED_UP and not absent, absent)
        verdict.figure = f"{mean:.3g}x"
        slowest = sorted(rows, key=lambda name: speed_up(rows[name]))[:WORST_SHOWN]
        verdict.worst = "; ".join(f"{name} {speed_up(rows[name]):.3g}" for name in slowest)
    return verdict


def _should_near_floor(name: str, row: Row) -> bool:
    return row["family"] in NEAR_FLOOR_FAMILIES and "bwd" in name.split()


def _gpu_time_over_floor(row: Row) -> float:
    return float((row["samebits"]["gpu_ms"] or row["samebits"]["ms"]) / row["floor_ms"])


def _op_ceilings(device: str, cases: str) -> Iterator[Ceiling]:
    title = f"{DEVICES[device]}, {cases}"
    yield Ceiling(
        f"{title}: time", SLOWDOWN, "x stock", lambda row: 1 / speed_up(row), allowance=ALLOWANCES[device]
    )
    if device == "cuda":
        near = f"{title}: resize, pad and pool backward"
        yield Ceiling(
            near, 2, "x floor", lambda row: row["samebits"]["ms"] / row["floor_ms"], _should_near_floor
        )
        yield Ceiling(
            f"{near}, by the GPU's own time", 2, "x floor", _gpu_time_over_floor, _should_near_floor
        )
    yield Ceiling(
        f"{title}: scratch memory",
        2,
        "x its bytes",
        lambda row: scratch_bytes(row["samebits"]) / row["bytes"],
    )


def _ceilings(device: str) -> Iterator[tuple[str, Ceiling]]:
    """Each with the part that it judges."""
    title = DEVICES[device]
    for part, cases in (("ops", "each case"), ("more", "each further case")):
        yield from ((part, ceiling) for ceiling in _op_ceilings(device, cases))
    yield "tiny", Ceiling(f"{title}, a tiny call", 10, " µs more", lambda row: 1e3 * extra_milliseconds(row))
    yield "scaling", Ceiling(f"{title}, ten times the input: time", 12, "x", time_growth)
    yield "scaling", Ceiling(f"{title}, ten times the input: memory", 12, "x", memory_growth)
    if device == "cuda":
        yield "models", Ceiling("Models: a step", 1.05, "x stock", lambda row: step_ratios(row)[1])
        yield "models", Ceiling("Models: peak memory", 1.1, "x stock", peak_ratio)
    else:
        yield "startup", Ceiling("Start-up", 0.1, " s more", lambda row: extra_milliseconds(row) / 1e3)


def verdicts(results: Results) -> Iterator[Verdict]:
    for device, title in DEVICES.items():
        yield _judge_mean(f"{title}, geometric mean", results.sections.get(("ops", device)))
        for part, ceiling in _ceilings(device):
            yield ceiling.judge(results.sections.get((part, device)))
