"""Count the calls that make the host wait for a tensor."""

from __future__ import annotations

from _thread import get_ident
from sys import _getframe
from time import perf_counter
from types import MethodType

from . import kinds, ledger, patching, places, relay, steps
from .calls import StandIn, disguise
from .places import FRAMEWORK, STANDARD_LIBRARY, USER, owners

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import FrameType
    from typing import Any

    Describe = Callable[[Any], str]
    """Says where a tensor lives: `cpu` or a device's type, then `grad` if it carries gradients."""

CONVERSIONS = ("__bool__", "__float__", "__int__", "__index__", "__complex__", "__array__")
FORMATTING = ("__format__", "__repr__", "__str__")
_ON_BEHALF_OF_THE_USER = (USER, STANDARD_LIBRARY, "numpy")


class ReadMethod(StandIn):
    """A tensor method that is still the original to the class and to its own framework.

    Frameworks compare, hash and pickle such methods, and call them far more often than users do.
    """

    def __init__(self, original: Any, counting: Any) -> None:
        super().__init__(original)
        self.counting = counting

    def __get__(self, tensor: object, owner: type | None = None) -> Any:
        if tensor is None:
            return self.original
        try:
            is_own_call = owners[_getframe(1).f_code.co_filename] is FRAMEWORK
        except Exception:  # Native code called it, with no Python frame above.
            is_own_call = True
        return self.bind(tensor, owner) if is_own_call else MethodType(self.counting, tensor)


def watch_methods(
    tensor_class: type, names: Iterable[str], describe: Describe, kind: str = kinds.READ
) -> list[patching.Patch]:
    def watch(name: str) -> patching.Patch:
        count = counting(name, describe, kind)
        return patching.replace(tensor_class, name, lambda old: ReadMethod(old, count(old)))

    return [watch(name) for name in defined_on(tensor_class, names)]


def defined_on(tensor_class: type, names: Iterable[str]) -> list[str]:
    """Those of the methods that this version of the class has, other than from `object`."""
    return [
        it for it in names if getattr(tensor_class, it, None) not in (None, vars(object).get(it))
    ]


def counting(name: str, describe: Describe, kind: str = kinds.READ) -> patching.Wrap:
    sites = ledger.new_cache()

    def new_site(frame: FrameType, args: tuple[Any, ...]) -> tuple[Any, ...]:
        owner = owners[frame.f_code.co_filename]
        stack = places.user_stack(frame) if owner is not FRAMEWORK else ()
        if not stack:
            return None, relay.from_line_of(frame)
        detail = f"{name} {describe(args[0] if args else None)}"
        own_kind = kind if owner in _ON_BEHALF_OF_THE_USER else kinds.LIBRARY_READ
        return ledger.counter(own_kind, stack, detail), relay.from_line_of(frame)

    def wrap(original: Any) -> Any:
        def read(*args: Any, **kwargs: Any) -> Any:
            try:
                frame = _getframe(1)
                outer = frame.f_back or frame
                key = (id(frame.f_code), frame.f_lasti, id(outer.f_code), outer.f_lasti)
                site = sites.get(key)
                if site is None:
                    site = new_site(frame, args)
                    # Two frames of a library do not say which of the user's lines is behind them.
                    is_known = owners[frame.f_code.co_filename] in (USER, FRAMEWORK)
                    if is_known and len(sites) < places.MAX_CACHED:
                        sites[key] = (*site, frame.f_code, outer.f_code)
                counter, call = site[:2]
                if ledger.inside and get_ident() in ledger.inside:
                    counter = None  # Data being loaded is on the host; a compile reads only once.
                elif counter is not None and not steps.has_framework_clock:
                    steps.tick_by_event(counter.stack, frame)
            except Exception as error:
                ledger.fault(name, error)
                counter, call = None, relay.direct
            start = perf_counter()
            try:
                return call(original, args, kwargs)
            except BaseException as error:
                relay.hide_frames(error)
                raise
            finally:
                if counter is not None:
                    counter.last = end = perf_counter()
                    counter.seconds += end - start
                    counter.calls += 1

        return disguise(read, original)

    return wrap
