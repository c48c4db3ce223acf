"""The pytest plugin. pytest imports it at every start, so it lies outside samebits and loads that on use."""

from collections.abc import Callable

import pytest


@pytest.fixture(scope="session")
def assert_repeats() -> Callable[..., None]:
    """assert_repeats(function_or_command) fails, with the report of `samebits check`, unless that repeats."""
    from samebits import testing

    return testing.assert_repeats
