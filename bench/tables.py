"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple

import targets
from results import (
    DEVICES,
    PARTS,
    Results,
    Row,
    Section,
    devices_of,
    extra_milliseconds,
    has_figures,
    memory_growth,
    peak_ratio,
    speed_up,
    step_ratios,
    time_growth,
)

MODES = ("stock", "deterministic", "samebits")


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(columns: list[str], alignment: str = "--:") -> str:
    return f"{line(columns)}\n{line(['---', *[alignment] * (len(columns) - 1)])}"


def _time(figures: Row | str) -> str:
    if isinstance(figures, str):
        return figures
    digits = ".0f" if figures["ms"] >= 100 else ".3g"
    return f"{figures['ms']:{digits}}" + ("" if figures.get("repeats", True) else "\\*")


def _gpu_time(figures: Row) -> str:
    if "gpu_ms" not in figures:
        return ""
    return "waits" if figures["gpu_ms"] is None else f"{figures['gpu_ms']:.3g}"


def _error(figures: Row | str) -> str:
    if isinstance(figures, str) or "error" not in figures:
        return ""
    if figures["error"] is None:
        return "not finite"
    return f"{figures['error']:.1e}".replace("e-0", "e-") if figures["error"] else "0"


def op_columns(device: str) -> list[str]:
    columns = ["Case", "Floor", "Stock", "Deterministic", "samebits", "Stock / samebits"]
    columns += ["Stock, GPU alone", "samebits, GPU alone"] if device == "cuda" else []
    columns += ["Stock's error", "Deterministic error", "samebits' error", "Workspace"]
    return columns + (["Peak scratch"] if device == "cuda" else [])


def op_cells(row: Row, device: str) -> list[str]:
    ours, on_gpu = row["samebits"], device == "cuda"
    cells = [f"{row['floor_ms']:.3g}", *(_time(row[mode]) for mode in MODES), f"{speed_up(row):.2f}"]
    cells += [_gpu_time(row["stock"]), _gpu_time(ours)] if on_gpu else []
    cells += [_error(row[mode]) for mode in MODES]
    scratches = ["workspace_bytes", "peak_scratch_bytes"] if on_gpu else ["workspace_bytes"]
    return cells + [f"{ours[key] / row['bytes']:.2f}" if key in ours else "" for key in scratches]


def _tiny_cells(row: Row) -> list[str]:
    times = (f"{1e3 * row[mode]['ms']:.1f}" for mode in ("stock", "samebits"))
    return [*times, f"{1e3 * extra_milliseconds(row):+.1f}"]


def _scaling_cells(row: Row) -> list[str]:
    cells = [_time(row["small"]), _time(row["large"]), f"{time_growth(row):.1f}", f"{memory_growth(row):.1f}"]
    cells.append(f"{row['large']['stock_ms'] / row['small']['stock_ms']:.1f}")
    if "gpu_ms" in row["small"]:
        small, large = row["small"]["gpu_ms"], row["large"]["gpu_ms"]
        cells.append(f"{large / small:.1f}" if small and large else "waits")
    return cells


def _model_cells(row: Row) -> list[str]:
    low, middle, high = step_ratios(row)
    return [
        _time(row["stock"]),
        _time(row["samebits"]),
        f"{middle:.3f} ({low:.3f} to {high:.3f})",
        str(len(row["stock"]["turns_ms"])),
        f"{row['stock']['peak_bytes'] / 1e9:.1f}",
        f"{peak_ratio(row):.2f}",
    ]


def _startup_cells(row: Row) -> list[str]:
    times = (f"{row[mode]['ms'] / 1e3:.3f}" for mode in ("stock", "samebits"))
    return [*times, f"{extra_milliseconds(row) / 1e3:+.3f}"]


def _layout(part: str, device: str) -> tuple[str, list[str], Callable[[Row], list[str]]]:
    """A part's title, its columns, and what fills them."""
    if part in ("ops", "more"):
        return (
            "ops" if part == "ops" else "further cases",
            op_columns(device),
            lambda row: op_cells(row, device),
        )
    if part == "tiny":
        return "tiny calls", ["Call", "Stock, µs", "samebits, µs", "More, µs"], _tiny_cells
    if part == "scaling":
        columns = [
            "Op, indices",
            "Small, ms",
            "Large, ms",
            "Time ratio",
            "Memory ratio",
            "Stock's time ratio",
        ]
        return "ten times the input", columns + ["Time ratio, GPU alone"] * (device == "cuda"), _scaling_cells
    if part == "models":
        columns = ["Model", "Stock, ms", "samebits, ms", "Ratio (quartiles)", "Turns", "Stock's peak, GB"]
        return "models", [*columns, "Peak ratio"], _model_cells
    return "start-up", ["Script", "Plain, s", "Under `run`, s", "More, s"], _startup_cells


def _op_notes(section: Section) -> str:
    first = next(iter(section.measured().values()))
    return (
        f"It copies {first['bytes'] / first['floor_ms'] / 1e6:,.0f} GB/s. Times are milliseconds. "
        "\\* marks results that did not repeat. Errors are relative RMS against float64. "
        "Scratch memory is samebits', over the op's input and output bytes. "
        f"The geometric mean of stock / samebits is {targets.mean_speed_up(section):.2f}."
    )


def _section_lines(section: Section) -> Iterator[str]:
    title, columns, cells_of = _layout(section.part, section.device)
    yield f"## {DEVICES[section.device]}: {title}\n\n{section.machine}; {section.date}."
    if section.part in ("ops", "more") and section.measured():
        yield _op_notes(section)
    yield f"\n{header(columns)}"
    for name, row in section.rows.items():
        if row:
            yield line(
                [name, *(cells_of(row) if has_figures(row) else ["failed", *[""] * (len(columns) - 2)])]
            )
    if absent := sum(not row for row in section.rows.values()):
        yield f"\n{absent} of the {len(section.rows)} cases were not run."
    yield ""


def markdown(results: Results) -> str:
    lines: list[str] = []
    for part in PARTS:
        for device in devices_of(part):
            if section := results.sections.get((part, device)):
                lines += _section_lines(section)
    if failures := results.failures():
        lines += ["## Failures\n", *(f"- {failure}" for failure in failures), ""]
    lines += ["## Targets\n", header(["Target", "Bound", "Verdict", "Figure", "Worst cases"], "---")]
    lines += [line(astuple(verdict)) for verdict in targets.verdicts(results)]
    return "\n".join(lines) + "\n"
