"""A few milliseconds of the main thread's events: how often lines run, and what calls return."""

from __future__ import annotations

from sys import _getframe, gettrace
from time import perf_counter

from .. import frames, ledger, native, places
from ..frames import codes
from . import failures, glances, operands, records, variables
from .fingerprints import Fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from ..usage import MainClocks

SHORT_COST = 0.0006
LONG_COST = 0.006
"""The seconds that a burst may add: usually, and while it waits to see its line run whole."""
GLANCING = 0.001
"""What glances may add to that."""
LONGEST = 0.25
GLANCES = 4
"""At each heavy line, in one burst."""
NEXT_LINES = 3
HEAVY_SHARE = 0.25
FEWEST_REPEATS = 3
MOST_WATCHED = 4
_CALL, _LINE, _RETURN = 0, 2, 3
_SUSPENDS = 0x20 | 0x80 | 0x200

unseen_cost = 0.0
"""What the interpreter spends on an event, outside the tracer's own clock."""


class Tally:
    """One line, in one burst."""

    __slots__ = ("calls", "executions", "glances", "line", "seconds", "traced", "undisturbed")

    def __init__(self, line: records.Line) -> None:
        self.line = line
        self.executions = self.calls = self.glances = 0
        self.seconds = self.traced = 0.0
        self.undisturbed: list[float] = []
        """Executions that followed no glance, which leaves the caches cold."""


class Activation:
    """A frame of the user's. It is known by its address, which keeps nothing alive."""

    __slots__ = ("clocked", "is_whole", "offsets", "seconds", "tally", "wants_results")

    def __init__(self) -> None:
        self.tally: Tally | None = None
        self.seconds = 0.0
        """Since the last line event."""
        self.is_whole = self.wants_results = False
        self.offsets: dict[int, int] = {}
        self.clocked: tuple[float, float] | None = None


class Burst:
    """With `sees_lines` off, it sees only calls, and so many more of them."""

    def __init__(
        self, clocks: MainClocks, origin: float, deepest: int, sees_lines: bool, is_patient: bool
    ) -> None:
        self.started = self._left = perf_counter()
        self.cost = 0.0
        self.is_over = False
        self.saw_target = False
        self.saw_result = False
        self._clocks, self._origin, self._room = clocks, origin, deepest
        self._sees_lines = sees_lines
        self._limit = LONG_COST if is_patient else SHORT_COST
        self._elapsed = self._glancing = 0.0
        self._next_lines = NEXT_LINES
        self._tallies: dict[tuple[frames.Code, int], Tally] = {}
        self._active: dict[int, Activation] = {}
        self._callers: list[Activation] = []
        self._current = Activation()
        self._target: Tally | None = None
        self._watched: set[frames.Code] = set()
        self._open_calls: dict[int, tuple[records.Function, Fingerprint, float | None]] = {}

    def start(self, innermost: FrameType, target: records.Line, sampled: list[frames.Code]) -> None:
        """The program may have moved on from the target, and from the functions sampled there."""
        if not self._sees_lines:
            self._watched.update(filter(_is_a_plain_function, sampled))
        stack = stack_of(innermost)
        inner = None
        for frame in stack:
            code = frames.code_of(frame)
            if code.is_user and not self._open_calls and inner is not None:
                self._watch(inner)
            if code.is_user and len(self._watched) < MOST_WATCHED:
                self._watch(frame)
            inner = inner if code.is_probe else None if code.is_user else frame
        for frame in reversed(stack):
            code = frames.code_of(frame)
            frame.f_trace_lines = code.is_user and self._sees_lines
            if code.is_user:
                self._enter(frame)
                if self._sees_lines:
                    self._current.tally = self._tally(frame, code)
                    self._current.wants_results = not self._current.tally.line.results
        self._target_line = target
        self._target = next((it for it in self._tallies.values() if it.line is target), None)
        # The interpreter only borrows its tracer while it prepares an event. A finaliser can run
        # then, for so long that the next burst replaces this one.
        native.keep_for_ever(self)
        self.cost = perf_counter() - self.started
        self._left = perf_counter()
        native.trace_this_thread(self)

    def stop(self, innermost: FrameType | None) -> None:
        if self.is_over:
            return
        self.is_over = True
        if gettrace() is self:  # type: ignore[comparison-overlap]
            native.stop_tracing()
        for frame in stack_of(innermost):
            frame.f_trace_lines = True
        for activation in self._active.values():
            if activation.tally is not None:
                activation.tally.traced += activation.seconds
                activation.tally.executions -= activation.is_whole
        self._record()
        # A burst is never freed, so it lets go of what is large.
        for tally in self._tallies.values():
            tally.undisturbed.clear()
        self._tallies = {}

    def __setitem__(self, key: slice, argument: object = None) -> None:
        now = perf_counter()
        seconds = now - self._left - unseen_cost
        try:
            frame = _getframe(1)
            event = key.stop & 7
            code = codes.get(id(frame.f_code)) or frames.code_of(frame)
            current = self._current
            current.seconds += seconds
            self._elapsed += seconds
            if code.is_user:
                self._on_user_event(frame, code, event, argument)
            elif event == _CALL:
                frame.f_trace_lines = False
                self._room -= 1
                if current.tally is not None and not code.is_probe:
                    current.tally.calls += 1
                if code in self._watched:
                    self._open_call(frame, code, self._elapsed)
                elif code.takes_over:
                    self._limit = 0.0
            elif event == _RETURN:
                frame.f_trace_lines = True
                self._room += 1
                if code in self._watched:
                    self._close_call(frame, argument)
            if self.is_over:  # It was stopped while this event was being handled.
                frame.f_trace_lines = True
            elif (
                self.cost > self._limit + min(self._glancing, GLANCING)
                or self._room < 0
                or now - self.started > LONGEST
            ):
                self.stop(frame)
        except BaseException as error:
            self.stop(_getframe(1))
            if failures.is_the_programs(error):
                failures.hide_own_frames(error)
                raise
            ledger.fault("a closer look", error)
        self._left = end = perf_counter()
        self.cost += end - now + unseen_cost

    __delitem__ = __setitem__
    """A frame that is left by an exception has no result."""

    def _on_user_event(
        self, frame: FrameType, code: frames.Code, event: int, result: object
    ) -> None:
        if event == _LINE:
            self._current = self._active.get(id(frame)) or self._enter(frame)
            self._end_line(frame)
            self._begin_line(frame, code)
        elif event == _CALL:
            frame.f_trace_lines = self._sees_lines
            self._room -= 1
            self._enter(frame)
            if code in self._watched:
                self._open_call(frame, code, self._elapsed)
        elif event == _RETURN:
            frame.f_trace_lines = True
            self._room += 1
            if self._active.pop(id(frame), None) is self._current:
                self._end_line(frame)
                self._current = self._callers.pop()
            if code in self._watched:
                self._close_call(frame, result)

    def _enter(self, frame: FrameType) -> Activation:
        self._callers.append(self._current)
        self._current = self._active[id(frame)] = Activation()
        return self._current

    def _tally(self, frame: FrameType, code: frames.Code) -> Tally:
        tally = self._tallies.get((code, frame.f_lineno))
        if tally is None:
            line = line_at(frame)
            tally = self._tallies[code, frame.f_lineno] = Tally(line)
        return tally

    def _begin_line(self, frame: FrameType, code: frames.Code) -> None:
        activation, number, offset = self._current, frame.f_lineno, frame.f_lasti
        tally = activation.tally = self._tally(frame, code)
        # A long statement, or a `with`, comes back to its first line further on in the code.
        last_offset = activation.offsets.get(number)
        activation.offsets[number] = offset
        activation.is_whole = last_offset is None or offset <= last_offset
        tally.executions += activation.is_whole
        is_target = tally.line is self._target_line
        if is_target:
            self._target = tally
        started = perf_counter()
        is_heavy = is_target or tally.traced > HEAVY_SHARE * self._elapsed > 0
        if (
            is_heavy
            and tally.glances < GLANCES
            and (self._glancing < GLANCING or not tally.glances)
        ):
            is_first = not tally.glances
            tally.glances += 1
            at = self.started - self._origin
            glances.at_operands(
                tally.line,
                frame,
                at,
                is_new=activation.is_whole,
                in_full=is_first and not is_target,
            )
            activation.wants_results = is_first
            activation.clocked = (self._clocks.awake(), perf_counter())
        elif not tally.line._is_seen_to_end and (tally.executions == 2 or self._next_lines):
            # The lines after a heavy one show how much of its result is kept.
            self._next_lines = max(self._next_lines - 1, 0)
            at = self.started - self._origin
            glances.at_operands(tally.line, frame, at, is_new=True, in_full=False)
            activation.wants_results = True
        self._glancing += perf_counter() - started

    def _end_line(self, frame: FrameType) -> None:
        activation = self._current
        tally, seconds = activation.tally, max(activation.seconds, 0.0)
        activation.seconds = 0.0
        if tally is None:
            return
        tally.traced += seconds
        if tally.executions:
            tally.seconds += seconds
            if activation.clocked is None and activation.is_whole:
                tally.undisturbed.append(seconds)
            if tally is self._target and not self.saw_target:
                self.saw_target = True
                self._limit = min(self._limit, max(SHORT_COST, self.cost))
        if activation.clocked is not None:
            wall = perf_counter() - activation.clocked[1]
            tally.line.clocked_seconds += wall
            tally.line.asleep += max(wall - self._clocks.awake() + activation.clocked[0], 0.0)
            activation.clocked = None
        if activation.wants_results:
            activation.wants_results = False
            glances.at_results(tally.line, frame)

    def _watch(self, frame: FrameType) -> None:
        """The call is under way: its arguments may have changed, and its time is unknown."""
        code = frames.code_of(frame)
        if _is_a_plain_function(code) and not self._sees_lines:
            self._watched.add(code)
            self._open_call(frame, code, None)

    def _open_call(self, frame: FrameType, code: frames.Code, since: float | None) -> None:
        caller = frame.f_back
        while caller is not None and frames.code_of(caller).is_probe:
            caller = caller.f_back
        if caller is None or not (code.is_user or frames.code_of(caller).is_user):
            return
        own = (code.code.co_filename, code.code.co_firstlineno, code.code.co_name)
        key = own if code.is_user else (code.name, places.user_place(caller))
        function = records.known(records.Function, key)
        if function is None:
            stack = (own,) * code.is_user + places.user_stack(caller)
            function = records.add(records.Function, key, stack)
            function.library_name = "" if code.is_user else code.name
        arguments = Fingerprint(list(variables.arguments_of(frame).values()))
        self._open_calls[id(frame)] = (function, arguments, since)

    def _close_call(self, frame: FrameType, result: object) -> None:
        if id(frame) not in self._open_calls:
            return
        function, arguments, since = self._open_calls.pop(id(frame))
        if since is not None:
            function.timed += 1
            function.seconds += self._elapsed - since
        if result is not None:
            function.note(arguments, Fingerprint(result, opens_objects=True))
            if function.result is None:
                function.result = operands.describe(result)
            self.saw_result |= function.disagreed <= function.agreed + 2
        function.touch()

    def _record(self) -> None:
        at, target = self.started - self._origin, self._target_line
        repeated = [it.traced for it in self._tallies.values() if it.executions >= FEWEST_REPEATS]
        is_a_cycle = sum(repeated) > 0.8 * self._elapsed
        for tally in self._tallies.values():
            line = tally.line
            line.traced_seconds += tally.traced
            line.library_calls += tally.calls
            if tally.executions > 0:
                line.executions += tally.executions
                line.seconds += tally.seconds
                if tally.glances:
                    calm = tally.undisturbed
                    is_sure = len(calm) >= FEWEST_REPEATS
                    each = sum(calm) / len(calm) if is_sure else tally.seconds / tally.executions
                    records.add_point(line.costs, at, each)
            if is_a_cycle and tally.traced > 0.01 * self._elapsed:
                target.around[line.number] = target.around.get(line.number, 0.0) + tally.traced
            line.touch()
        target.touch()


def line_at(frame: FrameType, number: int = 0) -> records.Line:
    """The line that the frame is on, or another of its function's."""
    place = places.user_place(frame)
    if place and number:
        place = (place[0], number, place[2])
    line: records.Line | None = records.known(records.Line, place)
    if line is None:
        stack = places.user_stack(frame)
        # A comprehension shares its line with the function around it, and its name is kept apart.
        line = records.add(records.Line, place, (place, *stack[1:]) if place else stack)
    return line


def line_of(stack: places.Stack) -> records.Line:
    line: records.Line | None = records.known(records.Line, stack[0])
    return line or records.add(records.Line, stack[0], stack)


def _is_a_plain_function(code: frames.Code) -> bool:
    flags = code.code.co_flags
    return bool(flags & 0x01) and not flags & _SUSPENDS and not code.code.co_name.endswith("comp>")


def stack_of(frame: FrameType | None) -> list[FrameType]:
    found = []
    while frame is not None:
        found.append(frame)
        frame = frame.f_back
    return found


def calibrate() -> None:
    """Time a loop with and without a tracer that only reads its clock."""
    global unseen_cost

    class Idle:
        events = 0
        seconds = 0.0

        def __setitem__(self, key: slice, argument: object) -> None:
            now = perf_counter()
            self.events += 1
            self.seconds += perf_counter() - now

    def loop() -> float:
        start = perf_counter()
        for _ in range(100):
            pass
        return perf_counter() - start

    costs = []
    for _ in range(3):
        tracer = Idle()
        native.trace_this_thread(tracer)
        try:
            traced = loop()
        finally:
            native.stop_tracing()
        costs.append((traced - tracer.seconds - loop()) / max(tracer.events, 1))
    unseen_cost = max(min(costs), 0.0)
