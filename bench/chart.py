"""One device's ops as a self-contained SVG: a row for each case, with its times beside its errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from html import escape

from results import DEVICES, Row, Section, speed_up
from targets import mean_speed_up

WIDTH, TOP, ROW_HEIGHT, MARGIN = 880, 126, 19, 16
NAMES_RIGHT, TIME_SPAN, REMARK_RIGHT, SPEED_UP_RIGHT, ERROR_SPAN = 244, (258, 560), 622, 680, (712, 856)

# Light and dark. The chart has a background of its own, as a page's theme need not be the system's.
COLOURS = {
    "paper": ("#ffffff", "#0d1117"),
    "stripe": ("#f3f5f7", "#171d26"),
    "grid": ("#d5dbe1", "#333b45"),
    "ink": ("#1f2328", "#e6edf3"),
    "faint": ("#59636e", "#9ba5b0"),
    "floor": ("#59636e", "#9ba5b0"),
    "deterministic": ("#a8499b", "#dd8fd2"),
    "stock": ("#e08a00", "#f0a830"),
    "samebits": ("#0a62c9", "#58a6ff"),
}
# Outlines about a centre. Later ones are drawn on top and are smaller, so that equal figures all show.
MARKERS = {
    "floor": "m-1 -7h2v14h-2z",
    "deterministic": "m0 -8l8 8l-8 8l-8 -8z m0 2l-6 6l6 6l6 -6z",
    "stock": "m-4.5 -4.5h9v9h-9z",
    "samebits": "m-3.8 0a3.8 3.8 0 1 0 7.6 0a3.8 3.8 0 1 0 -7.6 0z",
}
LEGEND = {
    "samebits": "samebits",
    "stock": "stock PyTorch",
    "deterministic": "its deterministic mode",
    "floor": "memory floor",
}


def _paint(colour: str) -> str:
    return f'class="{colour}" fill="{COLOURS[colour][0]}"'


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = "ink", size: int = 12) -> str:
    place = f'x="{x:.1f}" y="{y + size / 3:.1f}" text-anchor="{anchor}"'
    return f'<text {place} font-size="{size}" {_paint(colour)}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {_paint(colour)}/>'


def _marker(x: float, y: float, series: str) -> str:
    return f'<path transform="translate({x:.1f} {y:.1f})" d="{MARKERS[series]}" {_paint(series)}/>'


@dataclass
class LogAxis:
    left: float
    right: float
    lowest: int
    highest: int

    @classmethod
    def around(cls, values: Iterable[float], span: tuple[float, float]) -> LogAxis:
        """With a decade to spare for zeros, which are drawn at the left end."""
        values = list(values)
        powers = [math.log10(value) for value in values if value > 0] or [0.0]
        return cls(*span, math.floor(min(powers)) - (0 in values), math.floor(max(powers)) + 1)

    def place(self, value: float) -> float:
        power = math.log10(value) if value > 0 else self.lowest
        return self.left + (self.right - self.left) * (power - self.lowest) / (self.highest - self.lowest)

    def draw(self, title: str, bottom: float, label: Callable[[int], str]) -> Iterator[str]:
        yield _text((self.left + self.right) / 2, TOP - 30, title, "middle")
        decades_to_a_label = math.ceil(36 * (self.highest - self.lowest) / (self.right - self.left))
        for power in range(self.lowest, self.highest + 1):
            x = self.place(10.0**power)
            yield _box(x - 0.5, TOP, 1, bottom - TOP, "grid")
            if (power - self.lowest) % decades_to_a_label == 0:
                for y in (TOP - 10, bottom + 11):
                    yield _text(x, y, label(power), "middle", "faint", 11)


def _figures(row: Row, key: str) -> dict[str, float]:
    modes = [mode for mode in MARKERS if isinstance(row.get(mode), dict)]
    return {mode: row[mode][key] for mode in modes if row[mode].get(key) is not None}


def _times(row: Row) -> dict[str, float]:
    return {"floor": row["floor_ms"], **_figures(row, "ms")}


def _heading(section: Section) -> Iterator[str]:
    title = f"{DEVICES[section.device]}: samebits is {mean_speed_up(section):.2f} times as fast as stock"
    yield _text(MARGIN, 22, title, size=17)
    subtitle = f"Geometric mean of {len(section.measured())} cases. {section.machine}."
    yield _text(MARGIN, 44, subtitle, colour="faint")
    x = MARGIN + 6.0
    for series, words in LEGEND.items():
        yield _marker(x, 68, series)
        yield _text(x + 13, 68, words)
        x += 40 + 6.6 * len(words)
    yield _text(WIDTH - MARGIN, 68, "Log axes; further left is better", "end", "faint")
    yield _text(REMARK_RIGHT - 22, TOP - 30, "Det. mode", "middle")
    yield _text(SPEED_UP_RIGHT + 16, TOP - 30, "Speed-up", "end")


def _case(name: str, row: Row, y: float, time_axis: LogAxis, error_axis: LogAxis) -> Iterator[str]:
    yield _text(NAMES_RIGHT, y, name, "end")
    for axis, figures in ((time_axis, _times(row)), (error_axis, _figures(row, "error"))):
        yield from (_marker(axis.place(value), y, series) for series, value in figures.items())
    deterministic = row["deterministic"]
    if isinstance(deterministic, str) or not deterministic.get("repeats", True):
        remark = deterministic if isinstance(deterministic, str) else "differs"
        yield _text(REMARK_RIGHT, y, remark, "end", "deterministic", 11)
    yield _text(
        SPEED_UP_RIGHT,
        y,
        f"{speed_up(row):.2f}x",
        "end",
        "samebits" if round(speed_up(row), 2) >= 1 else "ink",
    )


def svg(section: Section) -> str:
    rows = section.measured()
    bottom = TOP + ROW_HEIGHT * len(rows)
    height = bottom + 30
    times = [time for row in rows.values() for time in _times(row).values()]
    errors = [error for row in rows.values() for error in _figures(row, "error").values()]
    time_axis, error_axis = LogAxis.around(times, TIME_SPAN), LogAxis.around(errors, ERROR_SPAN)

    def error_label(power: int) -> str:
        return "0" if power == error_axis.lowest and 0 in errors else f"1e{power}"

    dark = "".join(f".{name}{{fill:{colours[1]}}}" for name, colours in COLOURS.items())
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="Helvetica, Arial, sans-serif">',
        f"<title>Time and error of each op on the {DEVICES[section.device]}</title>",
        f"<style>@media (prefers-color-scheme: dark){{{dark}}}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" {_paint("paper")}/>',
        *(_box(8, y, WIDTH - 16, ROW_HEIGHT, "stripe") for y in range(TOP, bottom, 2 * ROW_HEIGHT)),
        *_heading(section),
        *time_axis.draw("Time, ms", bottom, lambda power: f"{10.0**power:g}"),
        *error_axis.draw("Error against float64", bottom, error_label),
    ]
    for number, (name, row) in enumerate(rows.items()):
        shapes += _case(name, row, TOP + ROW_HEIGHT * (number + 0.5), time_axis, error_axis)
    return "\n".join([*shapes, "</svg>\n"])
