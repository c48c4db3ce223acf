"""A pass's indices, drawn so that it does not matter how far ahead of the training the workers ask."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils import data

from samebits.streams import keys, kinds, samples
from samebits.torch.loading.fetching import KERAS_ARRAYS

_MOST_LISTED = 1 << 24
# After their first index, these draw only from a generator that they were given.
_STOCK = (
    data.SequentialSampler,
    data.RandomSampler,
    data.SubsetRandomSampler,
    data.WeightedRandomSampler,
    data.DistributedSampler,
    list,
    range,
)
# These seed a generator of their own as each pass begins.
_SELF_SEEDING = {(KERAS_ARRAYS, "EpochShufflingSampler"), (KERAS_ARRAYS, "BatchShufflingSampler")}


def _innermost(sampler: Any) -> Any:
    return _innermost(sampler.sampler) if type(sampler) is data.BatchSampler else sampler


def _on_own_streams(indices: Iterator[Any], streams: samples.Streams) -> Iterator[Any]:
    for number in itertools.count(1):
        with streams.lent():
            streams.enter(number)
            following = list(itertools.islice(indices, 1))
        if not following:
            return
        yield following[0]


def steadied(
    sampler: Any, indices: Iterator[Any], role: bytes, number: int, moving: set[str]
) -> Iterator[Any]:
    """The first batch is drawn at once and on the script's own streams, as it is when there are workers.

    `moving` gathers the paths of the generators that a first batch has been seen to draw from.
    """
    inner = _innermost(sampler)
    if type(inner) in _STOCK or (type(inner).__module__, type(inner).__name__) in _SELF_SEEDING:
        draws_later = type(inner) is data.RandomSampler and inner.generator is not None
        if not draws_later:
            return itertools.chain(list(itertools.islice(indices, 1)), indices)
        if inner.num_samples <= _MOST_LISTED:
            return iter(list(indices))
    roots = {"sampler": sampler}
    before = {path: kinds.text_of(each) for path, each in keys.generators_in(roots).items()}
    first = list(itertools.islice(indices, 1))
    states = {path: kinds.text_of(each) for path, each in keys.generators_in(roots).items()}
    moving.update(path for path, state in states.items() if state != before.get(path))
    # Nothing of this rank's goes into a key: ranks may share out one order. A generator that the first batch
    # leaves alone may be in the same state at the next pass.
    by_path = {
        path: keys.key_of("sampler", state, "" if path in moving else number)
        for path, state in states.items()
    }
    return itertools.chain(first, _on_own_streams(indices, samples.Streams(keys.Keys(role, by_path), roots)))
