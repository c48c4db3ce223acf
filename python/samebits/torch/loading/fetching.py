"""Makes a batch, in a worker or not, with each sample on its own streams."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from typing import Any, NamedTuple

from torch.utils.data import ConcatDataset, Subset, TensorDataset, default_collate, get_worker_info

from samebits.streams.keys import Keys
from samebits.streams.samples import Streams

# Where Keras defines the data set, the samplers and the collation for arrays that are given to `fit`.
KERAS_ARRAYS = "keras.src.trainers.data_adapters.array_data_adapter"
_TABLES = (TensorDataset, list, range)


class Ticket(NamedTuple):
    """Goes to the fetcher in the place of a batch's indices."""

    indices: Any
    place: int  # of its first sample in the pass
    keys: Keys


def roots_of(holder: Any) -> dict[str, object]:
    """Of a loader, or of its fetcher."""
    return {"dataset": holder.dataset, "collate_fn": holder.collate_fn}


def _whole_of(dataset: Any) -> Any:
    return _whole_of(dataset.dataset) if type(dataset) is Subset else dataset


def _is_fetched_whole(dataset: Any) -> bool:
    """Whether it makes a batch in one call, or is known to draw nothing."""
    return bool(getattr(dataset, "__getitems__", None)) or type(dataset) in _TABLES


def _draws_nothing(fetcher: Any) -> bool:
    """Streams would cost such a loader more than its own work."""
    kind, collate = type(_whole_of(fetcher.dataset)), fetcher.collate_fn
    if kind in _TABLES:
        return collate is default_collate
    return kind.__module__ == getattr(collate, "__module__", None) == KERAS_ARRAYS


def _member_for(dataset: Any, index: Any) -> object:
    """Each of a concatenation's members may keep generators, and starting them all would be slow."""
    if type(dataset) is Subset:
        return _member_for(dataset.dataset, dataset.indices[index])
    if type(dataset) is ConcatDataset and 0 <= index < len(dataset):
        at = bisect.bisect_right(dataset.cumulative_sizes, index)
        return _member_for(dataset.datasets[at], index - (dataset.cumulative_sizes[at - 1] if at else 0))
    return dataset


def fetch(stock: Callable[..., Any], fetcher: Any, ticket: Any) -> Any:
    if not isinstance(ticket, Ticket):
        return stock(fetcher, ticket)
    indices, place, keys = ticket
    if _draws_nothing(fetcher):
        return stock(fetcher, indices)
    streams = vars(fetcher).get("_samebits_streams")
    if streams is None or streams.keys != keys:
        streams = fetcher._samebits_streams = Streams(keys, roots_of(fetcher))
    is_worker = getattr(get_worker_info(), "dataset", None) is fetcher.dataset
    with streams.lent(is_worker=is_worker):
        if not fetcher.auto_collation or _is_fetched_whole(_whole_of(fetcher.dataset)):
            streams.enter(place, indices[0] if type(indices) is list and indices else indices)
            return stock(fetcher, indices)
        samples, index = [], None
        for offset, index in enumerate(indices):
            streams.enter(
                place + offset, index, _member_for(fetcher.dataset, index) if streams.has_many else None
            )
            samples.append(fetcher.dataset[index])
        streams.enter(f"collate {place}", index, fetcher.collate_fn if streams.has_many else None)
        return fetcher.collate_fn(samples)
