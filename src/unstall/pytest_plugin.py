"""The `unstall_budget` marker. Every run of pytest loads this, so it imports nothing more."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack

import pytest

MARKER = "unstall_budget"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(**limits): run the test, without its fixtures, in unstall.budget"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    with ExitStack() as budgets:
        if marker := item.get_closest_marker(MARKER):
            from unstall.runs.budget import budget

            budgets.enter_context(budget(*marker.args, **marker.kwargs))
        return (yield)
