"""The state that a resumed training needs beside its model and optimizer: generators, and loaders' positions.

docs/resume.md gives the format.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from samebits import _frames, _launch, _notes, _roles, _run
from samebits.streams import history, keys, kinds, paths

_FORMAT, _VERSION = "samebits state", 1


def _loaders() -> Any:
    return sys.modules.get("samebits.torch.loading.registry")


def _process_group() -> Any:
    distributed = sys.modules.get("torch.distributed")
    return (
        distributed if distributed and distributed.is_available() and distributed.is_initialized() else None
    )


def _rank_and_count() -> list[int]:
    if group := _process_group():
        return [group.get_rank(), group.get_world_size()]
    return list(_launch.own_task())


def global_generators(*, starts_cuda: bool = False) -> dict[str, Any]:
    found = kinds.global_generators()
    if torch := sys.modules.get("torch"):
        if starts_cuda and torch.cuda.is_available():
            torch.cuda.init()
        found |= {f"cuda:{index}": each for index, each in enumerate(torch.cuda.default_generators)}
    if keras := sys.modules.get("keras.src.backend.common.global_state"):
        found["keras"] = keras.get_global_attribute("global_seed_generator")
    if tensorflow := sys.modules.get("tensorflow.python.ops.stateful_random_ops"):
        found["tensorflow"] = tensorflow.global_generator
    return {name: generator for name, generator in found.items() if generator is not None}


def _script_roots() -> dict[str, object]:
    """The variables of the user's modules, and of the user's functions that are under way."""
    scopes = [(name, vars(each)) for name, each in list(sys.modules.items()) if paths.is_users_module(each)]
    for frame in reversed([each for each in _frames.callers() if _frames.is_users(each)]):
        if frame.f_locals is not frame.f_globals:
            scopes.append((f"{frame.f_code.co_name}()", frame.f_locals))
    return {f"{scope}.{name}": value for scope, names in scopes for name, value in list(names.items())}


def _checksum(state: Mapping[str, Any]) -> str:
    content = {name: value for name, value in state.items() if name != "checksum"}
    return keys.key_of(json.dumps(content, sort_keys=True)).hex()


def sealed(state: Mapping[str, Any]) -> dict[str, Any]:
    return {**state, "checksum": _checksum(state)}


def require_run(caller: str) -> None:
    if not _run.is_fixing():
        raise RuntimeError(f"samebits: {caller} needs `samebits run`, or an earlier samebits.enable()")


def state_dict() -> dict[str, Any]:
    """This rank's generators and the position of each of its loaders, as plain data.

    Call it between two batches, inside the loop over the loader, and save it with the model's state.
    """
    require_run("state_dict()")
    loaders = _loaders()
    generators = global_generators()
    named = {id(each) for each in generators.values()}
    for loader in loaders.live() if loaders else ():
        named.update(map(id, loaders.generators_of(loader).values()))
    generators |= {path: each for path, each in paths.find(_script_roots()).items() if id(each) not in named}
    return sealed(
        {
            "format": _FORMAT,
            "version": _VERSION,
            "numerics": _launch.numerics_version(),
            "seed": str(_launch.seed()),
            "rank": _rank_and_count(),
            "generators": {path: keys.describe(each) for path, each in generators.items()},
            "role": _roles.current().lineage.hex(),
            "roles": _roles.current().counts(),
            "passes": history.of_globals(),
            "loaders": loaders.describe_all() if loaders else [],
        }
    )


def of_all_ranks(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Every rank has to call it."""
    states = [state] * _rank_and_count()[1]
    if group := _process_group():
        group.all_gather_object(states, state)
    return states


def verified(given: object) -> Mapping[str, Any]:
    """This rank's state, if it is whole and fits this run."""
    rank, count = _rank_and_count()
    state: Any = given[min(rank, len(given) - 1)] if isinstance(given, list) and given else given
    if not isinstance(state, Mapping) or state.get("format") != _FORMAT:
        raise ValueError("it is not what samebits.state_dict() returned")
    if isinstance(state.get("version"), int) and state["version"] > _VERSION:
        raise ValueError(f"it has version {state['version']}, and comes from a newer samebits")
    try:
        is_whole = state.get("checksum") == _checksum(state)
    except (TypeError, ValueError):
        is_whole = False
    if not is_whole:
        raise ValueError("it is damaged: its checksum does not match")
    if state["numerics"] != _launch.numerics_version():
        raise ValueError(f"its streams are those of numerics version {state['numerics']}")
    if list(state["rank"]) != [rank, count]:
        raise ValueError(
            "it was saved by rank {} of {}, and this is rank {} of {}: each rank needs its own".format(
                *state["rank"], rank, count
            )
        )
    return state


def _make_missing_globals(names: Sequence[str]) -> None:
    for name in ("numpy", "torch", "keras", "tensorflow"):
        if name in names and name not in sys.modules:
            raise ValueError(f"it has a generator of {name}, which has not been imported yet")
    if "keras" in names:
        sys.modules["keras.src.random.seed_generator"].global_seed_generator()
    if "tensorflow" in names:
        sys.modules["tensorflow"].random.get_global_generator()


def _load(state: Mapping[str, Any]) -> None:
    saved = state["generators"]
    _make_missing_globals(list(saved))
    roots = _script_roots() | global_generators(starts_cuda="cuda:0" in saved)
    writes, missing = [], []
    for path, entry in saved.items():
        generator, title = paths.follow(roots, path), entry[0]
        if generator is None:
            missing.append(paths.readable(path))
        elif kinds.of(generator).title == title:
            writes.append((generator, entry))
        else:
            raise ValueError(f"{paths.readable(path)} was a {title}, and is a {kinds.of(generator).title}")
    restoration = _loaders().Restoration(list(state["loaders"])) if _loaders() else None
    keys.restore_all(writes + (restoration.writes if restoration else []))
    if restoration:
        restoration.apply()
    _roles.current().lineage = bytes.fromhex(state["role"])
    _roles.current().count_from(state["roles"])
    history.set_globals(state["passes"])
    for path in missing:
        _notes.note("not-restored", _frames.printable(path))
    if state["seed"] != str(_launch.seed()):
        _notes.note("other-seed", state["seed"])


def load_state_dict(state: Mapping[str, Any] | list[dict[str, Any]]) -> None:
    """Puts back what `state_dict()` returned on this rank, or this rank's item of a list of those.

    Call it last, when the model and the loaders have been made. A loader that was under way goes on from
    its position the next time that it is iterated. A state that is damaged, or does not fit, raises a
    ValueError and changes nothing.
    """
    require_run("load_state_dict()")
    try:
        _load(verified(state))
    except ValueError as error:
        raise ValueError(f"samebits: cannot load this state: {error}") from error.__cause__


def at_edge_of_epoch(state: Mapping[str, Any]) -> dict[str, Any]:
    """For a trainer that will begin a new epoch, and leave the rest of this one's passes."""
    return sealed({**state, "loaders": [{**part, "pass": None} for part in state["loaders"]]})
