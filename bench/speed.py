"""Measures everything that has a speed or memory target, and judges it.

It prints Markdown, and keeps speed.json, speed.md and a chart for each device in one folder. Figures already
there stay until they are measured again. The exit status is 1 if a case failed, but not for a missed target.
"""

from __future__ import annotations

import argparse
import contextlib
import re
import subprocess
import sys
import time
from pathlib import Path

import chart
import startup
import tables
from model_steps import ModelSteps
from results import DEVICES, PARTS, Results, Row, describe_failure, devices_of
from workers import Worker, WorkerError


def write(results: Results, folder: Path) -> None:
    results.save(folder / "speed.json")
    (folder / "speed.md").write_text(tables.markdown(results), encoding="utf-8")
    for device, title in DEVICES.items():
        section = results.sections.get(("ops", device))
        if section and section.measured():
            (folder / f"speed-{title.lower()}.svg").write_text(chart.svg(section), encoding="utf-8")


def measure_parts(results: Results, options: argparse.Namespace, ops: Worker, models: ModelSteps) -> None:
    def measure(part: str, device: str, name: str) -> Row:
        try:
            if part == "startup":
                return startup.measure(name)
            if part == "models":
                return models.measure(name)
            row: Row = ops.ask("measure", part, device, name, options.skip_deterministic)
            return row
        except WorkerError as error:
            return {"failures": [str(error)]}
        except (OSError, subprocess.CalledProcessError) as error:
            return {"failures": [describe_failure(error)]}

    machines, names = ops.ask("machines"), ops.ask("case_names")
    if options.device and options.device not in machines:
        sys.exit(f"PyTorch finds no {options.device} device")
    plan = [
        (part, device, chosen)
        for device in ([options.device] if options.device else machines)
        for part in PARTS
        if part in options.parts and device in devices_of(part)
        if (chosen := [name for name in names[part] if re.search(options.pattern, name)])
    ]
    if not plan:
        sys.exit(f"no case of {', '.join(options.parts)} on these devices matches {options.pattern!r}")
    for part, device, chosen in plan:
        if part == "models":
            ops.close()  # for its GPU memory
        section, start = results.begin(part, device, machines[device], names[part]), time.monotonic()
        section.rows |= {name: {} for name in chosen}  # A run cut short must not pass old figures off as new.
        for name in chosen:
            section.rows[name] = measure(part, device, name)
            results.save(options.out / "speed.json")
            print(f"{device} {part}, {time.monotonic() - start:.1f} s: {name}", file=sys.stderr, flush=True)
        models.close()
        write(results, options.out)


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def part_list(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(PARTS):
        raise argparse.ArgumentTypeError(f"unknown parts: {', '.join(sorted(unknown))}")
    return text.split(",")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", type=pattern, help="only the cases whose name matches")
    add("--parts", type=part_list, help=f"some of {','.join(PARTS)}; by default all but more")
    add("--more", action="store_true", help="also the further cases: odd sizes, other dtypes and layouts")
    add("--device", choices=DEVICES, help="only this one; the models need cuda, and start-up counts as cpu")
    add("--skip-deterministic", type=pattern, metavar="PATTERN", help="not that mode, for these cases")
    add("--out", type=Path, default=Path("build/bench"), metavar="FOLDER", help="by default %(default)s")
    add(
        "--render",
        type=Path,
        nargs="+",
        metavar="JSON",
        help="measure nothing; merge these, the last winning",
    )
    options = parser.parse_args()
    options.parts = options.parts or [part for part in PARTS if part != "more"]
    options.parts += ["more"] * options.more
    return options


def main() -> None:
    options = parse_options()
    results, kept = Results(), options.out / "speed.json"
    for path in [kept] * kept.exists() + (options.render or []):
        try:
            results.load(path)
        except (OSError, ValueError) as error:
            sys.exit(f"cannot read {path}: {error}")
    options.out.mkdir(parents=True, exist_ok=True)
    if not options.render:
        ops, models = Worker(str(Path(__file__).with_name("op_worker.py"))), ModelSteps()
        with contextlib.closing(ops), contextlib.closing(models):
            measure_parts(results, options, ops, models)
    write(results, options.out)
    print(tables.markdown(results), end="")
    sys.exit(bool(results.failures()))


if __name__ == "__main__":
    main()
