"""The report of a run under the stand-in. It has counts and bytes, since its times are a CPU's."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from unstall.finding import Finding, Impact, Measured
from unstall.mistakes import STANDS_ALONE
from unstall.probe import kinds
from unstall.render.wording import plural, size
from unstall.report import Note, Section, Table
from unstall.runs.diagnose import events, notes
from unstall.runs.diagnose.sections import rate
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces import totals
from unstall.runs.traces.model import Detail, Trace
from unstall.runs.traces.totals import Total

MOST_ROWS = 20
MANY_PER_STEP = 16
FEWEST_STEPS = 3
KINDS = (kinds.DEVICE_WAIT, kinds.UPLOAD, kinds.DOWNLOAD)
_RULES = ("sync-in-loop", "elementwise-read", "host-then-device", "cache-flush-in-loop")
_FLUSHES = ("synchronize", "empty_cache")
_NOTHING = "-"
_CONSTRUCTS = {
    "__bool__": "testing a tensor's truth",
    "__index__": "a tensor as an index or a count",
    "__format__": "formatting a tensor",
    "__repr__": "printing a tensor",
    "__contains__": "`in`",
}
# In each table, the first whose text is in the library's function, or in the call's name, applies.
_LIBRARIES_REMEDIES = (
    ("GradScaler", "give the optimiser `fused=True`, or use bfloat16, which needs no scaling"),
    ("Distribution.", "pass `validate_args=False`"),
    ("transformers:Trainer._", "set `logging_nan_inf_filter=False`, and log on a longer interval"),
    ("send_to_device", "use `DataLoaderConfiguration(non_blocking=True)`, and pin the memory"),
    ("__to_tensor", "log the tensor itself: a number has to be uploaded again"),
)
_REMEDIES = (
    ("torch.save", "save less often"),
    ("synchronize", "remove it, or do it on an interval"),
    ("empty_cache", "remove it, or do it on an interval"),
    ("upload by indexing", "keep the index on the device"),
    ("upload by assignment", "assign a tensor that is on the device, or fill a slice"),
    ("upload by tensor", "make it once, before the loop, or with `torch.full(..., device=...)`"),
    ("upload by", "make it on the device, or upload from pinned memory with `non_blocking=True`"),
    ("one_hot", "pass `num_classes`"),
    ("repeat_interleave", "pass `output_size`"),
    ("linalg.", "use its `_ex` form where there is one, which does not check the result"),
    *((it, "use `torch.where`, which keeps the shape") for it in ("mask", "nonzero", "where")),
    *((it, "count into a tensor of fixed size") for it in ("unique", "bincount")),
    ("__bool__", "decide on the device, with `torch.where`, or test on an interval"),
    ("__index__", "call `tolist()` once, or keep these numbers on the host"),
    ("as a number", "keep that number on the host"),
    ("", "keep the value on the device, and read it once in a while"),
)


def findings(trace: Trace, sources: SourceLines, static: Sequence[Finding]) -> Iterator[Finding]:
    """For each line that waits again and again, under `check`'s rule if it has one there."""
    for total in _by_caller(trace):
        if total.calls_per_process < 2 or (total.detail.what and total.repeats < FEWEST_STEPS):
            continue
        if "torch." in total.detail.name and not _is_steady(total):
            continue
        finding = _finding(total, sources)
        suspect = next((it for it in static if _is_at(it, finding)), None)
        if suspect is not None and not total.detail.what:
            kept = {name: getattr(finding, name) for name in ("impact", "message", "measured")}
            finding = replace(suspect, **kept, cause="device-wait", chain=finding.chain)
        if not any(sources.silences(it, finding.rule) for it in total.stack):
            yield replace(finding, _facts={**finding._facts, STANDS_ALONE: "yes"})


def _by_caller(trace: Trace) -> Iterator[Total]:
    """A trainer's one line holds the waits of many functions, each with its own remedy."""
    parts = defaultdict(list)
    for process, site in totals.sites_of(trace, [kinds.DEVICE_WAIT]):
        caller = site.detail.what or ("torch." in site.detail.name and site.detail.name)
        parts[site.stack[0][:2], caller].append((process, site))
    return (Total(tuple(it)) for it in parts.values())


def _is_steady(total: Total) -> bool:
    """Whether most steps have it, of those between its first time and its last."""
    between = (
        it.steps.count_between(site.first, site.last) for it, site in total.parts if it.steps
    )
    return total.repeats >= max(events.EVERY_STEP * max(between, default=0.0), FEWEST_STEPS)


def _per_step(total: Total) -> float | None:
    per_step = total.per_step if total.parts and _is_steady(total) else None
    return per_step if per_step and per_step >= events.EVERY_STEP else None


def _waits_per_step(trace: Trace) -> float | None:
    has_steps = any(it.steps for it in trace.leaders)
    return sum(_per_step(it) or 0.0 for it in _by_caller(trace)) if has_steps else None


def _is_at(suspect: Finding, finding: Finding) -> bool:
    is_within = suspect.line <= finding.line <= suspect.end_line
    return suspect.rule in _RULES and suspect.path == finding.path and is_within


def _finding(total: Total, sources: SourceLines) -> Finding:
    per_step, detail = _per_step(total), total.detail
    has_steps = any(it.steps and it.steps.count_between(s.first, s.last) for it, s in total.parts)
    is_own_loop = not has_steps and total.calls_per_process >= events.MANY
    is_often = bool(per_step) or (_is_steady(total) and total.repeats >= events.MANY)
    impact: Impact = "medium" if is_often or is_own_loop else "low"
    if (per_step or 0) >= MANY_PER_STEP:
        impact = "high"
    rule = "host-then-device" if detail.name.startswith("upload") else "sync-in-loop"
    if detail.name.endswith(_FLUSHES):
        rule = "cache-flush-in-loop"
    how_often = f"{rate(per_step)} times in every step" if per_step else f"{total.calls:,} times"
    how_often = "once in every step" if per_step and round(per_step, 1) == 1 else how_often
    details = {site.detail for _, site in total.parts}
    others = f", and {plural(len(details) - 1, 'other call')}" if len(details) > 1 else ""
    span = sources.span(total.place, detail.name.removeprefix("upload by "))
    return Finding(
        rule,
        impact,
        sources.shown(total.place.path),
        span.line,
        span.column,
        span.end_line,
        f"the host would wait for the device {how_often}: {_phrase(detail)}{others}",
        _remedy(detail),
        end_column=span.end_column,
        chain=sources.chain(total.stack),
        measured=Measured(calls=total.calls, bytes=total.bytes or None, per_step=per_step or None),
        scope=span.scope,
        cause="device-wait",
    )


def _remedy(detail: Detail) -> str:
    known = (it for text, it in _LIBRARIES_REMEDIES if text in detail.what)
    if detail.what and not detail.what.startswith("torch:"):
        return next(known, "a library makes this call: see whether one of its options avoids it")
    return next(known, next(it for text, it in _REMEDIES if text in detail.name))


def _phrase(detail: Detail) -> str:
    *words, last = detail.name.split()
    is_prose = last in ("mask", "index", "indexing", "assignment")
    call = " ".join([*words, last if is_prose and words else f"`{last.strip('_')}`"])
    package, _, function = detail.what.partition(":")
    return _CONSTRUCTS.get(detail.name, call) + (
        f" in `{function}` of {package}" if function else ""
    )


def sections(trace: Trace, sources: SourceLines) -> Iterator[Section]:
    sums = {kind: Total(tuple(totals.sites_of(trace, [kind]))) for kind in KINDS}
    waits, uploads, downloads = sums.values()
    per_step = (
        f", {rate(steady)} of them in every step" if (steady := _waits_per_step(trace)) else ""
    )
    yield Note(
        f"On a GPU the host would wait {plural(waits.calls, 'time')}{per_step}. "
        f"{size(uploads.bytes)} would go to the device, and {size(downloads.bytes)} come back.\n"
        f"{notes.of_steps(trace, sources)} Times here are a CPU's, so none is given."
    )
    rows = sorted(_rows(sums.values(), sources), key=lambda it: it[0], reverse=True)
    cut = f" (the most frequent {MOST_ROWS} of {len(rows)})" if rows[MOST_ROWS:] else ""
    columns = ("line", "call", "waits", "per step", "to the device", "to the host")
    if rows:
        yield Table(f"Waits and transfers{cut}", columns, tuple(it for _, it in rows[:MOST_ROWS]))


def _rows(
    sums: Iterable[Total], sources: SourceLines
) -> Iterator[tuple[tuple[float, int, int], tuple[str, ...]]]:
    parts = defaultdict(list)
    for process, site in (part for total in sums for part in total.parts):
        parts[sources.name(site.stack[0]), site.detail].append((process, site))
    for (line, detail), alike in parts.items():
        waits = Total(tuple(it for it in alike if it[1].kind == kinds.DEVICE_WAIT))
        per_step = _per_step(waits)
        moved: Counter[str] = Counter()
        for _, site in alike:
            moved[site.kind] += site.bytes
        sizes = (size(moved[it]) if moved[it] else _NOTHING for it in KINDS[1:])
        call = _phrase(detail).replace("`", "")
        cells = (line, call, f"{waits.calls:,}", rate(per_step or None), *sizes)
        yield (per_step or 0.0, waits.calls, moved.total()), cells


def data(trace: Trace) -> dict[str, object]:
    waits, uploads, downloads = (Total(tuple(totals.sites_of(trace, [it]))) for it in KINDS)
    return {
        "waits": waits.calls,
        "waits_per_step": _waits_per_step(trace),
        "uploaded_bytes": uploads.bytes,
        "downloaded_bytes": downloads.bytes,
    }


def warnings(trace: Trace) -> Iterator[str]:
    if trace.processes and not any(totals.sites_of(trace, KINDS)):
        yield (
            "nothing moved to or from the stand-in: the program must use PyTorch, and choose "
            "`cuda` as it would on a GPU"
        )
