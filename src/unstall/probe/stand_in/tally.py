"""Count a wait or a transfer on the user's line."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING

from .. import kinds, ledger, places, steps

if TYPE_CHECKING:
    from types import FrameType

debug_level = 0
"""What the program gave `torch.cuda.set_sync_debug_mode`."""
_SYNCHRONISING = "called a synchronizing CUDA operation"


def wait(name: str, size: int = 0, *, times: int = 1, is_explicit: bool = False) -> None:
    _count(kinds.DEVICE_WAIT, name, size, times)
    if debug_level and not is_explicit:
        if debug_level > 1:
            raise RuntimeError(_SYNCHRONISING)
        warnings.warn(_SYNCHRONISING, stacklevel=2)


def upload(name: str, size: int, *, blocks: bool = True) -> None:
    _transfer(kinds.UPLOAD, name, size, blocks)


def download(name: str, size: int, *, blocks: bool = True) -> None:
    _transfer(kinds.DOWNLOAD, name, size, blocks)


def _transfer(kind: str, name: str, size: int, blocks: bool) -> None:
    if size:
        _count(kind, name, size, 1)
        if blocks:
            wait(name, size)


def _count(kind: str, name: str, size: int, times: int) -> None:
    frame = sys._getframe(1)
    # A library's own thread has no line of the user's, and still holds the device up.
    library = _library_place(frame)
    stack = places.user_stack(frame) or ((library,) if library else ())
    if not stack:
        return
    within = library[2] if library and "torch." not in name else ""
    counter = ledger.counter(kind, stack, name, what=within)
    counter.add(0.0, size, times)
    if kind == kinds.DEVICE_WAIT and not library:
        steps.tick_by_event(stack, places.user_frame(frame))
    # Saving a model waits hundreds of times, but in one step.
    ticks = sum(it.ticks for it in list(steps.clocks.values()))
    counter.repeats += ticks != counter.memo
    counter.memo = ticks


def _library_place(frame: FrameType | None) -> places.Place | None:
    """The function that made the call, unless it is the user's or only passes calls on."""
    while frame is not None and places.owners[frame.f_code.co_filename] != places.USER:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        is_relay = module in ("torch._tensor", "torch.overrides", "torch.functional")
        is_standard = places.owners[code.co_filename] == places.STANDARD_LIBRARY
        if not (
            is_relay or is_standard or code.co_name[0] == "<" or places.is_probe(code.co_filename)
        ):
            name = getattr(code, "co_qualname", code.co_name).partition(".<")[0]
            return code.co_filename, frame.f_lineno, f"{module.partition('.')[0]}:{name}"
        frame = frame.f_back
    return None
