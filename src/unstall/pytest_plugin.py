"""The `unstall_budget` marker. Every run of pytest loads this, so it imports nothing more."""

from __future__ import annotations

import pytest

MARKER = "unstall_budget"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(**limits): run the test, without its fixtures, in unstall.budget"
    )


# A wrapper would be neater, but older releases of pytest refuse to start with one.
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if marker := item.get_closest_marker(MARKER):
        from unstall.runs.budget import budget

        test = item.runtest

        def within_budget() -> None:
            __tracebackhide__ = True
            with budget(*marker.args, **marker.kwargs):
                test()

        item.runtest = within_budget  # type: ignore[method-assign]
