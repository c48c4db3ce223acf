"""What users may rely on, one fact to a line, so that an addition only adds lines."""

import ast
import ctypes
import importlib
import inspect
import json
import re
import subprocess
from pathlib import Path

import samebits

ROOT = Path(__file__).parents[3]
PACKAGE = Path(samebits.__file__).parent

IMPORTED_MODULES = ("samebits", "samebits.ops", "samebits.testing")
# Importing these would need their frameworks.
PARSED_FILES = ("samebits/callbacks/[!_]*.py", "samebits/fwr13y/*/[!_]*.py", "pytest_samebits/__init__.py")


def items_of(text, separator):
    return [" ".join(item.split()) for item in text.split(separator) if item.strip()]


def c_names():
    text = "".join(path.read_text() for path in sorted((ROOT / "include").rglob("*.h")))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    library = ctypes.CDLL(str(PACKAGE / "libsamebits.so"))
    yield from (f"header {path.relative_to(ROOT / 'include')}" for path in (ROOT / "include").rglob("*.h"))
    yield from (f"macro {name}" for name in re.findall(r"#define (SB_\w+)", text))
    for result, name, parameters in re.findall(r"^SB_API ([^(]*)\b(sb_\w+)\(([^)]*)\)", text, re.MULTILINE):
        types = [re.sub(r"(?<=[ *])\w+(?=\[|$)", "", each).strip() for each in items_of(parameters, ",")]
        if hasattr(library, name):
            yield f"function {name}({', '.join(types)}) -> {result.strip()}"
    for body, name in re.findall(r"enum \{([^}]*)\} ?(\w*);", text):
        value = -1
        for item in items_of(body, ","):
            constant, _, given = item.partition(" = ")
            value = int(given, 0) if given else value + 1
            yield f"constant {constant} = {value}" + (f" in {name}" if name else "")
    for body, name in re.findall(r"struct \{([^}]*)\} (\w+);", text):
        yield from (f"field {name} {place}: {each}" for place, each in enumerate(items_of(body, ";")))


def describe_function(name, function):
    """A new argument that has no default changes the first line; one that has a default adds its own."""
    given = function.args
    ordered = [each.arg for each in given.posonlyargs + given.args if each.arg != "self"]
    first_optional = len(ordered) - len(given.defaults)
    named = {each.arg: default for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)}
    required = ordered[:first_optional] + [f"{each}=" for each in sorted(named) if not named[each]]
    yield f"{name}({', '.join(required)})"
    for place, default in enumerate(given.defaults, first_optional):
        yield f"{name} takes {ordered[place]}={ast.unparse(default)} at {place}"
    yield from (f"{name} takes {each}={ast.unparse(default)}" for each, default in named.items() if default)


def methods_of(definition):
    return {each.name: each for each in definition.body if isinstance(each, ast.FunctionDef)}


def parsed_definitions(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.ClassDef):
            yield node.name, methods_of(node).get("__init__", ast.parse("def __init__(): pass").body[0])
        elif isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("_seeder."):
            seeder = ast.parse(path.with_name("_seeder.py").read_text()).body
            (methods,) = (methods_of(each) for each in seeder if getattr(each, "name", "") == "Seeder")
            yield node.targets[0].id, methods[node.value.attr]


def python_names():
    for module in map(importlib.import_module, IMPORTED_MODULES):
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)):
                (definition,) = ast.parse(inspect.getsource(value)).body
                yield from describe_function(f"{module.__name__}.{name}", definition)
            else:
                yield f"{module.__name__}.{name}"
    for path in (path for pattern in PARSED_FILES for path in PACKAGE.parent.glob(pattern)):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for name, definition in parsed_definitions(path):
            if not name.startswith("_"):
                yield from describe_function(f"{module}.{name}", definition)


def output_of(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout


def command_lines(command):
    commands = re.findall(r"^  ([a-z]+)  ", output_of(command, "--help"), re.MULTILINE)
    for words in ([], *([name] for name in commands)):
        usage = output_of(command, *words, "--help")
        yield " ".join(["samebits", *words])
        for flag, value in re.findall(r"^  (?:-\w, )?(-[-\w]+)( [A-Z]+\b)?", usage, re.MULTILINE):
            yield " ".join(["samebits", *words, flag]) + (" VALUE" if value else "")


def variables(command):
    """Those in the manual that the code, apart from the manual's own, spells out."""
    listed = re.findall(r"^\| `([A-Z_]+)` ", output_of(command, "manual", "--markdown"), re.MULTILINE)
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]") if path.name != "manual.c")
    return [name for name in listed if f'"{name}"' in code]


def causes(command):
    return re.findall(r"^## ([a-z-]+)$", output_of(command, "explain", "--markdown"), re.MULTILINE)


def fields_of(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from fields_of(item, f"{path}.{name}")
    if path:
        yield path if value is None else f"{path} {type(value).__name__}"


def json_fields(command, traces):
    """With each type that the reports on these traces give them, other than null."""
    pairs = [(f"{kind}-a", f"{kind}-{side}") for kind in ("step", "op", "ranks") for side in "ab"]
    for first, second in [*pairs, ("step-a", "op-a")]:
        report = json.loads(output_of(command, "diff", traces / first, traces / second, "--json", "-"))
        for field in fields_of(report):
            yield from (field, field.split()[0])


def public_names(command, traces):
    kinds = {
        "c": c_names(),
        "python": python_names(),
        "command": command_lines(command),
        "variable": variables(command),
        "cause": causes(command),
        "json": json_fields(command, traces),
    }
    return sorted({f"{kind} {name}" for kind, names in kinds.items() for name in names})
