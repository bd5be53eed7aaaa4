"""What made the peak: something that keeps growing, or something far larger than what is kept."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from unstall.causes import Cause
from unstall.finding import Hop
from unstall.frameworks import slow_calls, trainers
from unstall.frameworks.phases import Phase
from unstall.render.wording import size
from unstall.runs.diagnose import memory_use, syntax
from unstall.runs.diagnose.diagnosis import Diagnosis, described, zeros_in
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.memory_use import LineMemory
from unstall.runs.diagnose.phases import TRAINING
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.uses import Use, uses_of
from unstall.runs.traces.looks import Holder, Operand
from unstall.runs.traces.places import Place, Stack

SMALLEST = 150 << 20
PEAK_SHARE = 0.35
EXPANSION = 4
MOSTLY_ZEROS = 0.9
_MODEL_WORK = (*TRAINING, Phase.FORWARD, Phase.EVALUATION)
_SOURCES = (*slow_calls.READERS, *slow_calls.RANDOM_CALLS, "sklearn.datasets.*")


def detect(profile: Profile) -> Iterator[Diagnosis]:
    process = memory_use.largest_process(profile.trace)
    lines = [it for it in memory_use.by_line(process) if it.at_peak]
    peak = _Peak(profile, lines, process.peak_memory)
    found = (
        peak.growth(process.looks.holders)
        or peak.unowned_growth(process.looks.holders)
        or peak.temporary()
    )
    if found is None and lines and memory_use.was_killed(profile.trace):
        found = peak.at_death(process.looks.holders)
    if found is not None:
        yield found


class _Peak:
    def __init__(self, profile: Profile, lines: list[LineMemory], peak: int) -> None:
        self._profile = profile
        self._lines = lines
        self._peak = peak

    def _matters(self, amount: float) -> bool:
        return amount >= max(SMALLEST, PEAK_SHARE * self._peak)

    def _diagnosis(
        self, cause: Cause, stack: Stack, amount: int, evidence: str, remedy: str
    ) -> Diagnosis:
        share = min(amount / self._peak, 1.0)
        node = self._profile.line(stack[0]).value
        return Diagnosis(cause, stack, (), evidence, remedy, node, bytes=amount, memory_share=share)

    def growth(self, holders: Sequence[Holder]) -> Diagnosis | None:
        for holder in sorted(holders, key=lambda it: (not it.value.keeps_graphs, -it.value.bytes)):
            stack = self._filled_at(holder)
            loops = list(self._profile.sources.loops(stack))
            under = (
                [it for it in self._lines if any(map(loops[-1].holds, it.stack))] if loops else []
            )
            amount = sum(it.at_peak for it in under)
            if _may_hide_memory(holder) and stack and self._is_barely_read(holder, stack[0]):
                # Its length shows the rounds, where a short line between them escapes the samples.
                is_long = holder.value.rows >= memory_use.FEWEST_VISITS
                amount = sum(it.at_peak for it in under if it.piles_up or (is_long and it.stays))
            elif not holder.value.keeps_graphs:
                amount = min(amount, holder.value.bytes)
            if memory_use.has_grown(holder) and self._matters(amount):
                why = self._why_needless(holder, stack)
                if why is not None:
                    evidence = f"`{holder.name}` has grown to {described(holder.value)}{why[0]}"
                    return self._diagnosis("memory-growth", stack, amount, evidence, why[1])
        return self._summed_graphs()

    def unowned_growth(self, holders: Sequence[Holder]) -> Diagnosis | None:
        """A loop's lines add memory round after round, and no variable accounts for it."""
        sources = self._profile.sources
        rising = list(filter(self._piles_up, self._lines))
        around = (list(sources.loops(it.stack)) for it in rising)
        loop = next((it[-1] for it in around if it), None)
        lines = [it for it in rising if loop and any(map(loop.holds, it.stack))]
        amount = sum(it.at_peak for it in lines)
        named = sum({it.value.bytes for it in holders})
        if not self._matters(amount - 2 * named) or any(map(_may_hide_memory, holders)):
            return None
        stack = lines[0].stack
        if self._profile.line(stack[0]).phase in TRAINING:
            return None
        origin, remedy = (
            self._cache_behind(lines),
            "look for what keeps it: a cache, a hook, a closure or an open figure",
        )
        if origin:
            remedy = "a cache keeps its results and its arguments, `self` too: bound it"
        evidence = f"the rounds leave {size(amount)} behind here, and no variable holds it"
        return replace(
            self._diagnosis("memory-growth", stack, amount, evidence, remedy), origins=origin
        )

    def _piles_up(self, memory: LineMemory) -> bool:
        """A line that takes nearly all the time shows few visits, however often it runs."""
        return memory.piles_up or (
            memory.is_never_freed
            and self._profile.line(memory.place).runs >= memory_use.FEWEST_VISITS
            and self._profile.sources.nearest_loop(memory.stack) is not None
        )

    def _cache_behind(self, rising: Sequence[LineMemory]) -> tuple[Hop, ...]:
        """A cached function in which the memory rose comes before any other."""
        sources = self._profile.sources
        running = {place[::2] for it in rising for place in it.stack}
        caches = [
            Place(path, node.lineno, function.name)
            for path in self._profile.trace.paths
            if (tree := sources.tree(path))
            for function in ast.walk(tree.module)
            if isinstance(function, syntax.FUNCTIONS)
            for node in function.decorator_list
            if syntax.last_name(getattr(node, "func", node)) in ("lru_cache", "cache")
        ]
        likeliest = max(caches, key=lambda it: it[::2] in running, default=None)
        return sources.origin(likeliest, "this cache may hold it") if likeliest else ()

    def _filled_at(self, holder: Holder) -> Stack:
        known = memory_use.filled_at(self._profile, holder)
        return known or (self._lines[0].stack if self._lines else holder.stack)

    def _why_needless(self, holder: Holder, stack: Stack) -> tuple[str, str] | None:
        item = _innermost(holder.value)
        if holder.value.keeps_graphs:
            remedy = "store `.detach()` or `.item()`; with no backward pass, use `torch.no_grad()`"
            return ", and each keeps its autograd graph alive", remedy
        if item.owner_bytes >= EXPANSION * max(item.bytes, 1):
            kept = f", and each is a view of {size(item.bytes)} that keeps {size(item.owner_bytes)}"
            return f"{kept} alive", "store a `.copy()` or a `.clone()` of the slice"
        loops = list(self._profile.sources.loops(stack))
        samples = self._profile.in_loop(loops[-1])
        is_with_model = any(self._profile.phases.of(it) in _MODEL_WORK for it in samples)
        if is_with_model or self._is_barely_read(holder, stack[0]):
            remedy = "keep only what will be read: reduce each item first, or bound the container"
            return ", and lets none of them go", remedy
        return None

    def _is_barely_read(self, holder: Holder, place: Place) -> bool:
        tree = self._profile.sources.tree(place.path)
        name = holder.name.rpartition(".")[2]
        nodes = (it for it in ast.walk(tree.module) if isinstance(it, ast.expr)) if tree else ()
        named = (it for it in nodes if syntax.last_name(it) == name and _is_read(it))
        uses = [Use(tree, it, (place,)) for it in named if tree]
        return bool(tree) and all(it.is_reduced or it.operation in syntax.ADDING for it in uses)

    def _summed_graphs(self) -> Diagnosis | None:
        """`total += loss` holds every graph through one small tensor."""
        for loop in self._profile.heavy_loops:
            amount = sum(it.at_peak for it in self._lines if any(map(loop.holds, it.stack)))
            for node in ast.walk(loop.node) if self._matters(amount) else ():
                if not isinstance(node, ast.AugAssign):
                    continue
                line = self._profile.line(Place(loop.path, node.lineno, loop.function))
                held = line.operand(node.target)
                methods = (
                    it for it in ast.walk(line.tree.scope(node)) if isinstance(it, ast.Attribute)
                )
                is_trained_on = any(
                    it.attr == "backward" and syntax.root_of(it) == syntax.root_of(node.target)
                    for it in methods
                )
                if held and held.has_graph and held.count == 1 and not is_trained_on:
                    evidence = f"{syntax.quoted(node.target)} keeps every round's graph alive"
                    remedy = "add `.detach().float()`; to evaluate, use `torch.no_grad()`"
                    return self._diagnosis("memory-growth", line.stack, amount, evidence, remedy)
        return None

    def temporary(self) -> Diagnosis | None:
        """The lines of one function count together, since each holds a step of the same value."""
        for first in self._lines[:3]:
            same = [it for it in self._lines if it.place[::2] == first.place[::2]]
            reasons = [(it, self._why_oversized(it)) for it in same if it.at_peak > SMALLEST / 4]
            oversized = [(it, why) for it, why in reasons if why is not None]
            amount = sum(it.at_peak for it, _ in oversized)
            if self._matters(amount):
                memory, (cause, evidence, remedy) = oversized[0]
                found = self._diagnosis(cause, memory.stack, amount, evidence, remedy)
                lines = [self._profile.line(it.place) for it, _ in oversized]
                others = (self._profile.sources.origin(it.place, "and here") for it in lines[1:3])
                samples = [sample for it in lines for sample in it.samples]
                return replace(found, samples=samples, origins=sum(others, ()))
        return None

    def _why_oversized(self, memory: LineMemory) -> tuple[Cause, str, str] | None:
        line = self._profile.line(memory.place)
        value, result = line.value, line.result
        if value is None or line.phase in TRAINING:
            return None
        built = f"{syntax.quoted(value)} takes {size(memory.at_peak)}"
        if line.share_in(trainers.GATHERING_FRAMES) > 0.5 and self._sets(trainers.GATHERING):
            evidence = f"{built}: it gathers the logits of every batch for `compute_metrics`"
            return "oversized-temporary", evidence, trainers.GATHERING.remedy
        in_pieces = "work through it in blocks, or use a form that never builds it all"
        if result and (result.zero_share or 0) >= MOSTLY_ZEROS and not _is_a_buffer(line):
            evidence = f"{built} for {described(result)}, {zeros_in(result)}"
            return "oversized-temporary", evidence, "keep it sparse, or keep only the indices"
        is_a_sum = self._piles_up(memory) or (
            memory.stays
            and line.runs >= memory_use.FEWEST_VISITS
            and line.tree.loops(line.place.line)
        )
        if is_a_sum and not line.is_comprehension:
            return None  # It is the sum of many results.
        if line.share_in(["torch.nn.modules.*"]) > 0.5:
            return self._whole_set_at_once(line, built)
        is_source = line.has_call_of(_SOURCES) or line.phase is Phase.INPUT
        if result and result.bytes and EXPANSION * result.bytes <= memory.at_peak:
            if is_source and not result.shape:
                return None  # A container's size is only an estimate.
            return "oversized-temporary", f"{built} to give {described(result)}", in_pieces
        if is_source or _is_a_buffer(line):
            return None
        given = sum(name.value.bytes for name in line.names.values())
        for part in (value, line.heaviest or value):
            uses = uses_of(self._profile.sources, part, line.stack)
            if uses and all(it.is_reduced for it in uses):
                built = f"{syntax.quoted(part)} takes {size(memory.at_peak)}"
                return "oversized-temporary", f"{built}, and is only reduced or sliced", in_pieces
        if line.names and EXPANSION * given <= memory.at_peak and not _adds(line):
            return "oversized-temporary", f"{built}, from operands of {size(given)}", in_pieces
        if line.is_call_of(line.heaviest, slow_calls.COPYING_CALLS):
            remedy = "use the data as it is, work in place, or make it in the right type at once"
            return "needless-copy", f"{built} for a copy, while the original is alive", remedy
        return None

    def _sets(self, option: trainers.Option) -> bool:
        return bool(self._profile.sources.setting(self._profile.trace.paths, option.keywords))

    def _whole_set_at_once(self, line: Line, built: str) -> tuple[Cause, str, str] | None:
        looks = (it for process in self._profile.trace.processes for it in process.looks.inputs)
        given = next((it for it in looks if it.stack[0] in line.stack), None)
        if given is None or self._profile.phases.is_trained_through(line.stack):
            return None
        evidence = f"{built}: the model is given {described(given.value)} at once"
        remedy = "run it in smaller batches" + ", under `torch.no_grad()`" * bool(
            given.with_gradients
        )
        return "oversized-temporary", evidence, remedy

    def at_death(self, holders: Sequence[Holder]) -> Diagnosis | None:
        memory = self._lines[0]
        if not self._matters(memory.at_peak):
            return None
        grown = [
            it for it in holders if memory_use.has_grown(it) and it.value.bytes > memory.at_peak / 4
        ]
        if grown:
            holder = max(grown, key=lambda it: it.value.bytes)
            evidence = f"`{holder.name}` had grown to {described(holder.value)} when the job died"
            remedy = "keep only what will be read, or write the items out as they come"
            stack = self._filled_at(holder)
            return self._diagnosis("memory-growth", stack, memory.at_peak, evidence, remedy)
        is_in_loop = self._profile.sources.nearest_loop(memory.stack) is not None
        return self._diagnosis(
            "memory-growth" if is_in_loop else "oversized-temporary",
            memory.stack,
            memory.at_peak,
            f"this line had added {size(memory.at_peak)} when the job died",
            "work through the data in pieces, and let each go before the next",
        )


def _may_hide_memory(holder: Holder) -> bool:
    """A growing list of objects whose size lies in native code, such as fitted trees."""
    item = _innermost(holder.value)
    return (
        memory_use.has_grown(holder)
        and "." in item.type
        and not item.dtype
        and not item.type.startswith("numpy")
    )


def _innermost(operand: Operand) -> Operand:
    return _innermost(operand.item) if operand.item else operand


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def _adds(line: Line) -> bool:
    return any(syntax.callee_of(it) in syntax.ADDING for it in line.calls)


def _is_a_buffer(line: Line) -> bool:
    """Pages become resident where they are first written, not where they are asked for."""
    target = getattr(line.statement, "targets", [getattr(line.statement, "target", None)])[0]
    return isinstance(target, ast.Subscript) and line.operand(target.value) is not None
