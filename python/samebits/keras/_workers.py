"""Makes a data set's batches so that no race can show, and as much in parallel as that allows.

Keras's own workers run free: they race with each other, with the training, and with the end of the epoch.
"""

from __future__ import annotations

import collections
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from samebits import _frames, _notes, _roles
from samebits.keras._contents import holds_iterator
from samebits.keras._shared_state import SharedState
from samebits.streams.keys import Keys
from samebits.streams.samples import Streams

Job = tuple[int, int]  # a batch's place in its pass, and its index

# TensorFlow asks for batches in a thread of its own. Held while that has the script's generators.
lending = threading.RLock()


def _make_in_process(library: str, keys: Keys, job: Job) -> Any:
    module = import_module(library)
    streams = Streams(keys, {"dataset": module._SHARED_SEQUENCES[0]})
    with streams.lent(is_worker=True):
        streams.enter(*job)
        return module.get_index(0, job[1])


class Workers:
    """`library` is Keras's module with the pools."""

    def __init__(self, library: Any, dataset: Any, count: int, are_processes: bool, queue_size: int) -> None:
        self._library, self._dataset, self._count, self._are_processes = (
            library,
            dataset,
            count,
            are_processes,
        )
        self._ahead = count * max(1, queue_size // count)
        self._role = _roles.Role(_roles.next_started("batches"))
        self._epoch = 0

    def end_epoch(self) -> None:
        self._epoch += 1

    def batches(
        self, indices: Iterable[int], keys: Keys | None = None, first_place: int = 0
    ) -> Generator[Any, None, None]:
        """Without keys, the batches draw on the script's own streams, or on a process's copy of those."""
        keys = keys or Keys(self._role.next_child("pass"), {})
        make = self._from_processes if self._are_processes else self._from_threads
        made = make(enumerate(indices, first_place), keys)
        try:
            yield from (batch for batch in made if batch is not None)
        finally:
            made.close()

    def _start_process(self) -> Any:
        start = self._library.get_pool_class(True)
        return start(1, initializer=self._library.init_pool_generator, initargs=({0: self._dataset},))

    def _from_processes(self, jobs: Iterable[Job], keys: Keys) -> Generator[Any, None, None]:
        """Each process has state of its own, so it is enough that the batches are dealt round in turn."""
        pools: list[Any] = []
        pending: collections.deque[Any] = collections.deque()
        epoch, owner = None, os.getpid()
        try:
            for job in jobs:
                if epoch != self._epoch:
                    # As in Keras, new processes see what on_epoch_end has done to the data set.
                    for result in pending:
                        result.wait()
                    for pool in pools:
                        pool.terminate()
                    epoch, pools = self._epoch, [self._start_process() for _ in range(self._count)]
                arguments = (self._library.__name__, keys, job)
                pending.append(pools[job[0] % self._count].apply_async(_make_in_process, arguments))
                if len(pending) > self._ahead:
                    yield pending.popleft().get()
            while pending:
                yield pending.popleft().get()
        finally:
            for pool in pools if os.getpid() == owner else ():
                pool.terminate()

    def _note_turns(self, shared: str) -> None:
        code = getattr(type(self._dataset).__getitem__, "__code__", None)
        place = f"{code.co_filename}:{code.co_firstlineno}" if code else type(self._dataset).__name__
        _notes.note("workers-in-turn", _frames.printable(place), shared)

    def _from_threads(self, jobs: Iterable[Job], keys: Keys) -> Generator[Any, None, None]:
        streams = Streams(keys, {"dataset": self._dataset})

        def make_alone(job: Job) -> Any:
            with lending, streams.lent():
                streams.enter(*job)
                return self._dataset[job[1]]

        if self._count > 1:
            yield from self._side_by_side(jobs, streams, make_alone)
        yield from map(make_alone, jobs)

    def _side_by_side(
        self, jobs: Iterable[Job], streams: Streams, make_alone: Callable[[Job], Any]
    ) -> Generator[Any, None, None]:
        """The result is always that of making the batches in turn.

        They are made side by side, a queue's worth at a time while the caller waits, for as long as that
        leaves all shared state alone. A round that does not is undone, and made again. The first batch goes
        alone, so that a data set which always draws is never asked twice.
        """

        def make(job: Job) -> Any:
            _roles.running.task = streams.role_of(*job)
            return self._dataset[job[1]]

        if holds_iterator(self._dataset):
            self._note_turns("an iterator")
            return
        shared = None
        for job in itertools.islice(jobs, 1):
            with lending, streams.lent():
                streams.enter(*job)
                state = SharedState(self._dataset)
                first = self._dataset[job[1]]
                shared = state.change()
            if shared:
                self._note_turns(shared)
            yield first
        while not shared and (some := list(itertools.islice(jobs, self._ahead))):
            with lending:
                state.save()
                with ThreadPoolExecutor(self._count) as pool:
                    futures = [pool.submit(make, job) for job in some]
                if shared := state.change():
                    state.restore()
                    self._note_turns(shared)
            yield from map(make_alone, some) if shared else (future.result() for future in futures)
