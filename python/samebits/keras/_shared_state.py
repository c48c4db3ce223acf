"""The state that a data set's worker threads could race for: every live generator, and its own attributes."""

from __future__ import annotations

import gc
import sys
from typing import Any

from samebits.keras._contents import Contents
from samebits.streams import kinds


def _live_generators(dataset: object) -> list[Any]:
    objects = gc.get_objects()
    wanted = set(filter(kinds.of_class, set(map(type, objects))))
    found = [each for each in objects if type(each) in wanted]
    if torch := sys.modules.get("torch"):
        # The collector does not know these.
        attributes = getattr(dataset, "__dict__", {})
        own = [value for value in attributes.values() if isinstance(value, torch.Generator)]
        found += [torch.default_generator, *own]
    return found


class SharedState:
    def __init__(self, dataset: object) -> None:
        self._dataset = dataset
        self._generators = _live_generators(dataset)
        self.save()

    @staticmethod
    def _hidden_draws() -> int:
        return getattr(sys.modules.get("samebits.tensorflow._entropy"), "hidden_draws", 0)

    def save(self) -> None:
        self._states = [kinds.text_of(generator) for generator in self._generators]
        self._contents = Contents(self._dataset)
        self._saved_draws = self._hidden_draws()

    def _moved(self) -> list[tuple[Any, str]]:
        pairs = zip(self._generators, self._states, strict=True)
        return [(generator, state) for generator, state in pairs if kinds.text_of(generator) != state]

    def change(self) -> str | None:
        """What has changed since it was saved, in the user's words."""
        if self._moved() or self._hidden_draws() != self._saved_draws:
            return "a random generator"
        return "its attributes" if self._contents.have_changed() else None

    def restore(self) -> None:
        for generator, state in self._moved():
            kinds.write_text(generator, state)
        self._contents.restore()
