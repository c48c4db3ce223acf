"""The measured figures, as they are kept in JSON, and the ratios that follow from them."""

from __future__ import annotations

import datetime
import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

SCHEMA = 1
PARTS = ("ops", "more", "tiny", "scaling", "models", "startup")
DEVICES = {"cuda": "GPU", "cpu": "CPU"}
ONLY_ON = {"models": "cuda", "startup": "cpu"}
RAISES, NOT_TIMED = "raises", "not timed"

# One case's figures, by mode or size. It is empty until measured, and may have a list of "failures".
Row = dict[str, Any]


def devices_of(part: str) -> list[str]:
    return [device for device in DEVICES if ONLY_ON.get(part, device) == device]


def describe_failure(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def has_figures(row: Row) -> bool:
    return bool(row.keys() - {"failures"})


@dataclass
class Section:
    part: str
    device: str
    machine: str
    date: str
    rows: dict[str, Row]

    def measured(self) -> dict[str, Row]:
        return {name: row for name, row in self.rows.items() if has_figures(row)}


@dataclass
class Results:
    sections: dict[tuple[str, str], Section] = field(default_factory=dict)

    def add(self, section: Section) -> Section:
        """Its rows replace earlier ones. Rows from different machines or builds never share a table."""
        earlier = self.sections.get((section.part, section.device))
        if earlier and earlier.machine == section.machine:
            section.rows = {name: row or earlier.rows.get(name, {}) for name, row in section.rows.items()}
        self.sections[section.part, section.device] = section
        return section

    def begin(self, part: str, device: str, machine: str, names: Iterable[str]) -> Section:
        today = datetime.date.today().isoformat()
        return self.add(Section(part, device, machine, today, {name: {} for name in names}))

    def failures(self) -> list[str]:
        return [
            f"{DEVICES[section.device]}, {section.part}, {name}: {failure}"
            for section in self.sections.values()
            for name, row in section.rows.items()
            for failure in row.get("failures", ())
        ]

    def load(self, path: Path) -> None:
        saved = json.loads(path.read_text())
        if not isinstance(saved, dict) or saved.get("schema") != SCHEMA:
            raise ValueError(f"it is not a benchmark's results of schema {SCHEMA}")
        for section in saved["sections"]:
            self.add(Section(**section))

    def save(self, path: Path) -> None:
        """Whole or not at all, even if the process is killed."""
        saved = {"schema": SCHEMA, "sections": [asdict(section) for section in self.sections.values()]}
        draft = path.with_name(f"{path.name}.draft")
        draft.write_text(json.dumps(saved, indent=1) + "\n")
        draft.replace(path)


def speed_up(row: Row) -> float:
    return float(row["stock"]["ms"] / row["samebits"]["ms"])


def extra_milliseconds(row: Row) -> float:
    return float(row["samebits"]["ms"] - row["stock"]["ms"])


def scratch_bytes(figures: Row) -> int:
    return int(max(figures["workspace_bytes"], figures.get("peak_scratch_bytes", 0)))


def time_growth(row: Row) -> float:
    return float(row["large"]["ms"] / row["small"]["ms"])


def memory_growth(row: Row) -> float:
    small, large = (row[size]["result_bytes"] + scratch_bytes(row[size]) for size in ("small", "large"))
    return float(large / small)


def step_ratios(row: Row) -> list[float]:
    """The quartiles, over the turns, of samebits' step over stock's."""
    turns = zip(row["samebits"]["turns_ms"], row["stock"]["turns_ms"], strict=True)
    return statistics.quantiles([float(ours / stock) for ours, stock in turns])


def peak_ratio(row: Row) -> float:
    return float(row["samebits"]["peak_bytes"] / row["stock"]["peak_bytes"])
