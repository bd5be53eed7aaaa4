"""Call a wrapped function as though from its caller's own line.

Warnings name the frame above the function that raises them, and are filtered by that frame's
module. With a plain wrapper in between, they would name the probe.
"""

from __future__ import annotations

from . import ledger, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    Relay = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

_relays: dict[tuple[str, int], Relay] = ledger.new_cache()
_MARK = "_unstall_function"
enabled = True
"""Off where a framework translates every frame that seems to be the user's."""
marking: list[Callable[[CodeType], object]] = []
"""Each tells a framework to leave a relay's code alone."""


def direct(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def from_line_of(frame: FrameType) -> Relay:
    if not enabled or "__builtins__" not in frame.f_globals:
        return direct
    key = (frame.f_code.co_filename, frame.f_lineno or 1)
    found = _relays.get(key)
    if found is None:
        if len(_relays) > places.MAX_CACHED:
            _relays.clear()
        source = "\n" * (key[1] - 1) + f"lambda {_MARK}, a, k: {_MARK}(*a, **k)"
        code = compile(source, key[0], "eval", dont_inherit=True)
        for mark in marking:
            for it in (code, *code.co_consts):
                if type(it) is type(code):
                    mark(it)
        found = _relays[key] = eval(code, frame.f_globals)
    return found


def is_relay(code: CodeType) -> bool:
    return code.co_varnames[:1] == (_MARK,)


def hide_frames(error: BaseException, count: int = 2) -> None:
    """Drop the wrapper and the relay from a traceback. Python honours this from 3.11 on."""
    for _ in range(count):
        if error.__traceback__ is not None:
            error.__traceback__ = error.__traceback__.tb_next
