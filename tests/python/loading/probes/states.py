"""Saves and loads states within one process. Each function asserts for itself, and its name is printed."""

import contextlib
import copy
import io
import json
import multiprocessing
import os
import random

import numpy as np
import pytest
import torch
from torch.utils import data
from torch_data import Samples

import samebits


class Counting(data.IterableDataset):
    def __iter__(self):
        yield from (number + np.random.rand() for number in range(6))


class Rotating:
    """A sampler with state of its own, which only the script can restore."""

    start = 0

    def __iter__(self):
        return ((self.start + offset) % 14 for offset in range(14))


def draws():
    return [random.gauss(0, 1), np.random.randn(), torch.randn(()).item()]


def rest_of(batches):
    return samebits.digest(list(batches))


def under_way(loader):
    batches = iter(loader)
    next(batches)
    return samebits.state_dict(), batches


def assert_refused(state, reason):
    before = samebits.state_dict()
    with pytest.raises(ValueError, match=reason):
        samebits.load_state_dict(state)
    assert samebits.state_dict() == before


def every_generator_is_carried():
    own = {"python": random.Random(1), "old": np.random.RandomState(1), "torch": torch.Generator()}
    new = [np.random.Generator(bits(1)) for bits in (np.random.PCG64, np.random.Philox, np.random.SFC64)]

    def all_draws():
        kept = [own["python"].gauss(0, 1), own["old"].randn(), torch.randn(1, generator=own["torch"]).item()]
        return [*draws(), *kept, *(each.random(dtype="f") for each in new), np.random.default_rng().random()]

    all_draws()  # leaves half of a pair of numbers behind
    state = samebits.state_dict()
    expected = all_draws()
    assert not set(all_draws()) & set(expected)
    samebits.load_state_dict(json.loads(json.dumps(state)))
    assert all_draws() == expected


def damage_is_refused():
    loader = data.DataLoader(Samples(), 4)
    state, _batches = under_way(loader)
    draws()
    for name in state.keys() - {"format"}:
        assert_refused({key: value for key, value in state.items() if key != name}, "damaged")
    moved = copy.deepcopy(state)
    moved["loaders"][0]["pass"]["position"] += 1
    assert_refused(moved, "damaged")
    assert_refused(state | {"version": 2}, "newer samebits")
    for other in (None, [], {"model": 1}, "text"):
        assert_refused(other, "not what")


def a_mismatch_is_refused():
    dataset, mixer = Samples(), random.Random(0)
    state = under_way(data.DataLoader(dataset, 4))[0]
    draws()
    for size, batch in [(15, 4), (14, 5)]:
        loader = data.DataLoader(Samples(size), batch)
        assert_refused(state, "had Samples of 14 in batches of 4, and this one has")
    loader = data.DataLoader(dataset, 4)
    dataset.own, own = None, dataset.own
    assert_refused(state, "numpy.BitGenerator at dataset.own.bit_generator, and now has none")
    dataset.own = np.random.Generator(np.random.SFC64())
    assert_refused(state, "SFC64 does not take its saved state")
    dataset.own, mixer = own, np.random.RandomState(0)
    assert_refused(state, r"mixer was a random.Random")
    os.environ |= {"RANK": "1", "WORLD_SIZE": "2"}
    assert_refused(state, "saved by rank 0 of 1, and this is rank 1 of 2")
    del os.environ["RANK"]
    os.environ |= {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "3"}
    assert_refused(state, "saved by rank 0 of 1, and this is rank 2 of 3")
    del os.environ["SLURM_PROCID"], loader, mixer
    with contextlib.redirect_stderr(io.StringIO()) as said:
        samebits.load_state_dict(state)
    assert "has a generator at a_mismatch_is_refused().mixer" in said.getvalue()


def a_loader_may_be_made_after_loading():
    dataset = Samples()
    state, batches = under_way(data.DataLoader(dataset, 4, shuffle=True))
    expected = rest_of(batches)
    samebits.load_state_dict(state)
    with pytest.raises(ValueError, match="this one has Samples of 14 in batches of 5"):
        iter(data.DataLoader(dataset, 5))
    assert rest_of(data.DataLoader(dataset, 4, shuffle=True)) == expected


def a_loader_needs_no_name():
    dataset, batches = Samples(), []
    for batch in data.DataLoader(dataset, 4, shuffle=True):
        batches.append(batch)
        if len(batches) == 1:
            state = samebits.state_dict()
    samebits.load_state_dict(state)
    assert rest_of(data.DataLoader(dataset, 4, shuffle=True)) == rest_of(batches[1:])


def a_sampler_that_gives_other_indices_is_refused():
    loader = data.DataLoader(Samples(), 4, sampler=Rotating())
    state = under_way(loader)[0]
    loader.sampler.start = 1
    samebits.load_state_dict(state)
    with pytest.raises(ValueError, match="other indices"):
        iter(loader)


def a_pass_that_was_left_is_not_resumed():
    for options in ({}, {"num_workers": 1, "persistent_workers": True}):
        loader = data.DataLoader(Samples(), 4, **options)
        next(iter(loader))
        samebits.load_state_dict(samebits.state_dict())
        assert len(list(loader)) == 4
        state, _peeked = under_way(loader)
        samebits.load_state_dict(state)
        assert len(list(loader)) == 4


def persistent_workers_take_a_pass_up():
    loader = data.DataLoader(Samples(), 4, shuffle=True, num_workers=1, persistent_workers=True)
    state, batches = under_way(loader)
    expected = rest_of(batch for batch in batches)
    samebits.load_state_dict(state)
    assert rest_of(batch for batch in loader) == expected


def an_older_iterator_is_refused():
    loader = data.DataLoader(Samples(), 4)
    state = under_way(loader)[0]
    early = iter(loader)
    samebits.load_state_dict(state)
    with pytest.raises(RuntimeError, match="older than load_state_dict"):
        next(early)


def an_iterable_is_replayed():
    for workers in (0, 2):
        loader = data.DataLoader(Counting(), 2, num_workers=workers)
        state, batches = under_way(loader)
        expected = rest_of(batches), draws()
        samebits.load_state_dict(state)
        assert (rest_of(loader), draws()) == expected
    loader = data.DataLoader(Counting(), 2, num_workers=1)
    assert_refused(state, "each of 2 workers")


def batches_out_of_order_have_no_position():
    with pytest.raises(ValueError, match="in_order=False"):
        under_way(data.DataLoader(Samples(), 4, num_workers=1, in_order=False))


def a_run_is_needed():
    samebits.disable()
    with pytest.raises(RuntimeError, match="needs `samebits run`"):
        samebits.state_dict()


multiprocessing.set_start_method("fork")  # From Python 3.14 on, a worker would run this script again.
for check in (
    every_generator_is_carried,
    damage_is_refused,
    a_mismatch_is_refused,
    a_loader_may_be_made_after_loading,
    a_loader_needs_no_name,
    a_sampler_that_gives_other_indices_is_refused,
    a_pass_that_was_left_is_not_resumed,
    persistent_workers_take_a_pass_up,
    an_older_iterator_is_refused,
    an_iterable_is_replayed,
    batches_out_of_order_have_no_position,
    a_run_is_needed,
):
    samebits.enable(seed=0)
    check()
    print(check.__name__)
