"""A costly result of which only a small part is read."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator

from unstall.frameworks import slow_calls
from unstall.frameworks.phases import Phase
from unstall.render.wording import percent
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.detectors.unused import has_effects
from unstall.runs.diagnose.diagnosis import LIKELY_SHARE, Diagnosis, described, roughly
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import seconds_of
from unstall.runs.diagnose.uses import Use, uses_of
from unstall.runs.traces.looks import FunctionLook, Operand

SMALL_PART = 0.2
FEWEST_VALUES = 1000
_ASKS_ITS_LAYOUT = ("shape", "size", "dtype", "device", "ndim")
_SELECTIONS = ("crop", "head", "tail", "sample", "query", "loc", "iloc", "take", "narrow", "select")


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.calling_lines:
        if isinstance(line.statement, ast.Assign | ast.Return) and not has_effects(line):
            yield from _few_lookups(line)
            yield from _read_then_cut(line)
            yield from _computed_then_cut(line)
    looks = (it for each in profile.trace.processes for it in each.looks.functions)
    yield from filter(None, (_built_for_one_item(profile, it) for it in looks))


def _built_for_one_item(profile: Profile, look: FunctionLook) -> Diagnosis | None:
    """A property, or a call, that looks like a lookup and builds the whole table."""
    callers = look.stack if look.library_name else look.stack[1:]
    if not callers or look.result is None or (look.result.length or 0) < FEWEST_VALUES:
        return None
    line = profile.line(callers[0])
    if look.library_name:
        nodes = [line.heaviest] if line.heaviest and line.runs >= slow_calls.SEVERAL else []
        samples = line.samples_within(nodes[0]) if nodes else []
        how_often = line.how_often
    else:
        named = (it for it in line.expressions if syntax.last_name(it) == look.stack[0].function)
        nodes = [_with_its_call(line, it) for it in named if look.calls >= slow_calls.SEVERAL]
        samples = [it for it in profile.in_function(look.stack[0]) if callers[0] in it.stack]
        how_often = roughly(max(look.calls, seconds_of(samples) * look.timed / (look.seconds or 1)))
    if not nodes or not all(_is_one_answer(Use(line.tree, it, line.stack)) for it in nodes):
        return None
    is_the_same = look.distinct <= look.calls / 2
    return Diagnosis(
        "repeated-work" if is_the_same else "unused-work",
        line.stack,
        samples,
        f"{syntax.quoted(nodes[0])} builds {described(look.result)} for one answer, {how_often}",
        "take it once, before the loop" if is_the_same else "ask only for what is wanted",
        nodes[0],
        origins=() if look.library_name else line.origin_of_its_time,
    )


def _with_its_call(line: Line, name: ast.expr) -> ast.expr:
    parent = line.tree.parent(name)
    return parent if isinstance(parent, ast.Call) and parent.func is name else name


def _is_one_answer(use: Use) -> bool:
    is_one_item = use.index is not None and not isinstance(use.index, ast.Slice | ast.Tuple)
    return is_one_item or use.operation in ("len", "get") or isinstance(use.parent, ast.Compare)


def _computed_then_cut(line: Line) -> Iterator[Diagnosis]:
    profile, value = line.profile, line.value
    # Most of a model needs every position to give one, but its last projection does not.
    is_the_model = any(profile.phases.of(it) is Phase.FORWARD for it in line.under)
    is_the_model &= line.share_in(["torch.nn.modules.linear.forward"]) < 0.7
    if value is None or is_the_model or line.is_call_of(value, slow_calls.RANDOM_CALLS):
        return
    uses = [it for it in uses_of(profile.sources, value, line.stack) if not it.builds_a_mask]
    uses = [it for it in uses if it.operation not in _ASKS_ITS_LAYOUT]
    seen = (line.result, *(line.line_at(it.place).operand(it.node) for it in uses))
    whole = max(filter(None, seen), key=lambda it: it.count, default=None)
    if not uses or whole is None or whole.count < FEWEST_VALUES:
        return
    kept = sum(_share_kept(line, it, whole) for it in uses)
    if kept <= SMALL_PART:
        yield Diagnosis(
            "unused-work",
            line.stack,
            line.under,
            f"{syntax.quoted(value)} works out {described(whole)}, of which line "
            f"{uses[0].place.line} keeps {percent(kept)}",
            "select the part first, and work on that alone",
            value,
            LIKELY_SHARE,
            line.origin_of_its_time,
        )


def _share_kept(line: Line, use: Use, whole: Operand) -> float:
    """All of it, unless this is a selection of known size that runs no more often than the line."""
    sources = line.profile.sources
    selecting = line.line_at(use.place)
    loops = set(sources.loops([use.place, *use.stack[1:]])) - set(sources.loops(line.stack))
    is_read = isinstance(getattr(use.parent, "ctx", ast.Load()), ast.Load)
    if loops or not is_read or (use.index is None and use.operation not in _SELECTIONS):
        return 1.0
    part = next(iter(selecting.look.results.values()), None)
    is_alone = syntax.root_of(selecting.value or use.node) == syntax.root_of(use.node)
    if part and part.count and part.type == whole.type and is_alone and not use.is_reduced_at_once:
        return part.count / whole.count
    indexes = use.index.elts if isinstance(use.index, ast.Tuple) else [use.index]
    if any(getattr(it, "value", 0) in (None, ...) for it in indexes):
        return 1.0
    axes = zip(indexes, whole.shape or (), strict=False) if whole.dtype else ()
    return math.prod(_share_of_axis(selecting, index, length) for index, length in axes)


def _share_of_axis(line: Line, index: ast.expr | None, length: int) -> float:
    held = line.operand(index)
    if held is not None and held.dtype == "bool":
        return 1 - (held.zero_share or 0.0)
    if held is not None and held.shape:
        return min(held.count / length, 1.0)
    is_one = isinstance(index, ast.Constant | ast.UnaryOp) or (held and held.type == "int")
    return 1 / length if is_one and not isinstance(getattr(index, "op", 0), ast.Invert) else 1.0


def _few_lookups(line: Line) -> Iterator[Diagnosis]:
    """A large table is built, and a loop over a short list takes a few of its entries."""
    target = getattr(line.statement, "targets", [None])[0]
    table = line.operand(target) or line.result_of_callee
    if line.value is None or table is None or "dict" not in table.types or not table.length:
        return
    wanted = 0
    uses = uses_of(line.profile.sources, line.value, line.stack)
    for use in uses:
        is_lookup = use.index is not None or isinstance(use.parent, ast.Compare)
        loops = list(line.profile.sources.loops([use.place, *use.stack[1:]]))
        walked = syntax.iterable_of(loops[0].node) if len(loops) == 1 else None
        keys = _walked(line.line_at(loops[0].place), walked, use) if walked else None
        if not (is_lookup or use.operation == "get") or keys is None:
            return
        wanted = max(wanted, keys.rows)
    if uses and wanted < SMALL_PART * table.length:
        yield Diagnosis(
            "unused-work",
            line.stack,
            line.under,
            f"{syntax.quoted(line.value)} builds {described(table)}, of which at most {wanted:,} "
            "are looked up",
            "pass in the keys that are wanted, and skip the others before parsing them",
            line.value,
            LIKELY_SHARE,
            line.origin_of_its_time,
        )


def _walked(head: Line, walked: ast.expr, use: Use) -> Operand | None:
    largest = head.largest_in(walked)
    names = [it.id for it in syntax.names_in(walked) if not head.tree.qualified(it)]
    passed = (head.argument(name, use.stack[1:]) for name in names)
    return largest[1] if largest else next(filter(None, passed), None)


def _read_then_cut(line: Line) -> Iterator[Diagnosis]:
    for call in line.calls:
        is_reader = line.is_call_of(call, slow_calls.READERS) and line.takes_most(call)
        if not is_reader:
            continue
        uses = uses_of(line.profile.sources, call, line.stack)
        selects = (isinstance(it.index, ast.List) or _selects(line, it) for it in uses)
        if uses and all(selects):
            yield Diagnosis(
                "unused-work",
                line.stack,
                line.samples,
                f"{syntax.quoted(call)} reads everything, and only a part of it is kept",
                "read only that part: `usecols`, `columns`, `nrows`, `mmap_mode` or a seek",
                call,
                LIKELY_SHARE,
            )


def _selects(line: Line, use: Use) -> bool:
    if use.operation in ("head", "tail", "shape", "size", "len", "sample"):
        return True
    parts = use.index.elts if isinstance(use.index, ast.Tuple) else [use.index]
    is_window = isinstance(parts[0], ast.Slice) and None not in (parts[0].lower, parts[0].upper)
    held = line.operand(use.index) if isinstance(use.index, ast.Name) else None
    is_names = held is not None and held.item is not None and held.item.type == "str"
    is_alone = len(use.stack) == len(line.stack) and use.place.line == line.place.line
    return is_window or is_names or (is_alone and use.is_cut)
