"""Reads from the source whether a line makes use of the order of a set or a listing."""

from __future__ import annotations

import _ast as ast

from samebits.tracing.sources import _syntax
from samebits.tracing.sources._syntax import called_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# In rising order. A sort with a key keeps the order of ties, if there are any.
UNUSED, BREAKS_TIES, USED = range(3)

_SORTING = {"sorted", "sort", "natsorted", "unique", "min", "max"}
_BLIND = {"len", "any", "all", "bool", "set", "frozenset", "print", "fsum", "isin", "isinstance"}
_BLIND |= {"union", "intersection", "difference", "symmetric_difference", "issubset", "issuperset"}
_BLIND |= {"isdisjoint", "intersection_update", "difference_update"}
_KEEPING = {"list", "tuple", "iter", "map", "filter", "reversed", "array", "asarray", "chain", "tqdm", "join"}
_ITERATING = _SORTING | _BLIND | _KEEPING | {"enumerate", "zip", "sum", "extend", "fromkeys", "dict", "deque"}
_GIVING_NO_SET = {"sorted", "list", "tuple", "range", "enumerate", "zip", "map", "filter", "len", "iter"}
_GIVING_NO_SET |= {"items", "keys", "values", "split", "join"}
_LISTING = {"listdir", "scandir", "walk", "fwalk", "glob", "iglob", "rglob", "iterdir"}

_NO_SETS = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)


def _use_by_call(call: Any) -> int:
    name = called_name(call)
    if name in _SORTING:
        return BREAKS_TIES if any(keyword.arg == "key" for keyword in call.keywords) else UNUSED
    if name == "sum" and call.args and isinstance(getattr(call.args[0], "elt", None), ast.Constant):
        return UNUSED
    return UNUSED if name in _BLIND else _use_of(call) if name in _KEEPING else USED


def _use_of_variable(target: Any, assignment: Any) -> int:
    """Follows a variable down the page, until it is sorted in place or assigned again."""
    scope = assignment
    while not isinstance(scope, _SCOPES):
        scope = scope.parent
    start = (target.lineno, target.col_offset) if isinstance(assignment, ast.For) else _end(assignment)
    mentions: list[Any] = [
        node
        for node in _syntax.walk(scope)
        if isinstance(node, ast.Name) and node.id == target.id and _end(node) > start and node is not target
    ]
    uses: list[int] = []
    for mention in sorted(mentions, key=_time_of):
        outer = getattr(mention.parent, "parent", None)
        if isinstance(mention.ctx, ast.Load):
            if getattr(mention.parent, "attr", None) == "sort" and called_name(outer):
                return max([*uses, _use_by_call(outer)])
            uses.append(_use_of(mention))
        elif isinstance(mention.parent, ast.Assign) and outer is assignment.parent:
            break
    # Another module may read a global that this one never does.
    return max(uses, default=USED if isinstance(scope, ast.Module) else UNUSED)


def _end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def _time_of(name: Any) -> tuple[tuple[int, int], bool]:
    """A target is assigned after the value to its right is read."""
    is_target = isinstance(name.parent, ast.Assign) and isinstance(name.ctx, ast.Store)
    return _end(name.parent if is_target else name), is_target


def _use_of(node: Any) -> int:
    """How far the order of this expression's value matters."""
    parent = node.parent
    if isinstance(parent, ast.Call):
        return _use_by_call(parent)
    if isinstance(parent, ast.comprehension):
        if node is not parent.iter or isinstance(parent.parent, ast.SetComp):  # type: ignore[attr-defined]
            return UNUSED
        return _use_of(parent.parent)  # type: ignore[attr-defined]
    if isinstance(parent, (ast.Starred, ast.List, ast.Tuple, ast.BinOp, ast.BoolOp)):
        return _use_of(parent)
    if isinstance(parent, ast.IfExp):
        return UNUSED if node is parent.test else _use_of(parent)
    if isinstance(parent, ast.Compare):
        return UNUSED if isinstance(parent.ops[0], (ast.In, ast.NotIn, ast.Is, ast.IsNot)) else USED
    if isinstance(parent, (ast.If, ast.While, ast.Assert, ast.UnaryOp, ast.Set, ast.Expr)):
        return UNUSED
    if isinstance(parent, (ast.FormattedValue, ast.JoinedStr)):
        return _use_of(parent)
    targets = getattr(parent, "targets", [getattr(parent, "target", None)])
    if isinstance(parent, (ast.Assign, ast.AnnAssign)) and all(isinstance(to, ast.Name) for to in targets):
        return max(_use_of_variable(target, parent) for target in targets)
    return USED


def _is_iterated(node: Any) -> bool:
    parent = node.parent
    if isinstance(parent, ast.Call):
        return called_name(parent) in _ITERATING and node in parent.args
    if isinstance(parent, ast.Assign):
        return node is parent.value and isinstance(parent.targets[0], (ast.Tuple, ast.List))
    return node is getattr(parent, "iter", None) or isinstance(parent, (ast.Starred, ast.YieldFrom))


def _use_by_iteration(site: _syntax.Site) -> int:
    current = site.current
    # Python 3.13 places the start of a loop at what it iterates, which may be a call as well.
    if isinstance(current, ast.Call) and not (_is_iterated(current) and _may_be_set(current)):
        return _use_by_call(current)
    among = site.expressions if current is None else _syntax.walk(current)
    operands = [node for node in among if isinstance(node, ast.expr) and _is_iterated(node)]
    uses = [_use_of(node) for node in operands if _may_be_set(node)]
    return max(uses, default=max((_use_by_call(node) for node in among if called_name(node)), default=UNUSED))


def _may_be_set(node: Any) -> bool:
    """Whether it may be one whose order varies."""
    if isinstance(node, ast.Set):
        return not all(isinstance(getattr(item, "value", None), (int, float)) for item in node.elts)
    return not isinstance(node, _NO_SETS) and called_name(node) not in _GIVING_NO_SET


@_syntax.once_per_instruction
def of_set(site: _syntax.Site | None) -> int:
    return USED if site is None else _use_by_iteration(site)


def _uses_by_walk(call: Any) -> tuple[int, int]:
    loop = call.parent
    names = getattr(getattr(loop, "target", None), "elts", [])
    if not isinstance(loop, ast.For) or len(names) < 3 or not all(isinstance(n, ast.Name) for n in names):
        # Sorting what a walk yields leaves the names within each folder as they were.
        return (USED, USED) if called_name(loop) in _SORTING else (_use_of(call),) * 2
    # The walk itself follows the order of the folders, unless they are sorted in place.
    sorts_folders = any(
        called_name(node) == "sort" and getattr(getattr(node.func, "value", None), "id", "") == names[1].id
        for node in _syntax.walk(loop)
    )
    return UNUSED if sorts_folders else USED, _use_of_variable(names[2], loop)


@_syntax.once_per_instruction
def of_listing(site: _syntax.Site | None) -> tuple[int, int]:
    """The use of the order of the folders in it, and of the files."""
    if site is None:
        return USED, USED
    # A lazy listing is made while its consumer runs, so the whole statement is searched.
    calls = site.calls(_LISTING) or [node for node in site.expressions if called_name(node) in _LISTING]
    uses = [_uses_by_walk(call) if "walk" in called_name(call) else (_use_of(call),) * 2 for call in calls]
    folders, files = zip(*uses or [(_use_by_iteration(site),) * 2], strict=True)
    return max(folders), max(files)
