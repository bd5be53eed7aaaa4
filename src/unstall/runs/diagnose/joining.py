"""Give `check`'s findings their measurements, and add the findings that only the trace shows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as replace_fields

from unstall.finding import IMPACT_RANK, Finding, Hop, Impact, Measured
from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.rules.catalog import SUSPECT_RULE_NAMES
from unstall.runs.diagnose import events, memory_use, verdicts
from unstall.runs.diagnose.claims import Found
from unstall.runs.diagnose.detectors import trainers
from unstall.runs.diagnose.diagnosis import CLEAR_SHARE
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample, heaviest_stack, seconds_of
from unstall.runs.traces import totals
from unstall.runs.traces.model import Process, Site
from unstall.runs.traces.places import Place, Stack
from unstall.runs.traces.totals import Total

_Part = tuple[Process, Site]
_COMPILES = (kinds.COMPILE, kinds.OP_COMPILE)
_KINDS_FOR_RULE = {
    "session-in-loop": (kinds.SESSION,),
    "graph-growth-in-loop": (kinds.GRAPH_GROWTH,),
    "model-load-in-loop": (kinds.LOAD,),
    "save-every-step": (kinds.SAVE,),
    "compile-in-loop": _COMPILES,
    "retrace": _COMPILES,
    "predict-in-loop": (kinds.PREDICT,),
    "sync-in-loop": (kinds.READ,),
    "elementwise-read": (kinds.READ,),
    "cache-flush-in-loop": (kinds.WAIT,),
    "embedded-data": totals.SERIALISED,
    "loader-config": (kinds.WORKER_START,),
}
_PAID_BY_THE_CONSUMER = ("serial-map", "map-before-batch")
_NOT_A_MATTER_OF_TIME = ("graph-retained", "missing-no-grad", "late-device-config")
_PAID_ELSEWHERE = (
    *("gradient-sync", "max-length-padding", "trainer-interval", "debug-mode", "device-at-import"),
)
"""The time on their own lines says nothing of their cost."""
_WAITS_FOR_A_DEVICE = ("sync-in-loop", "cache-flush-in-loop", "host-then-device")
_PHASE_OF_KIND = {kinds.DATA: Phase.INPUT, kinds.SAVE: Phase.SAVING}
_PEAK_SHARE = 0.2
_SAMPLING_NOISE = 0.05
"""Seconds that a few stray samples can add up to."""
_CPU_CAVEAT = "; this costs little on a CPU, but would wait on an accelerator"


def join(profile: Profile, static: Iterable[Finding]) -> list[Found]:
    joiner = _Join(profile)
    found = [joiner.measure(finding) for finding in static]
    return [*found, *joiner.unforeseen()]


def makes_the_peak(profile: Profile, spans: Sequence[Finding | Hop]) -> bool:
    process = memory_use.largest_process(profile.trace)
    lines = memory_use.by_line(process)
    own = (
        it for it in lines if any(_covers(profile, span, at) for span in spans for at in it.stack)
    )
    return sum(it.at_peak for it in own) >= max(
        _PEAK_SHARE * process.peak_memory, memory_use.SOME_MEMORY
    )


class _Join:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._trace = trace = profile.trace
        self._sources = profile.sources
        self._claimed: set[int] = set()
        self._seen = {
            (place.path, place.function)
            for process in trace.processes
            for site in process.sites
            for place in site.stack
        }

    def measure(self, finding: Finding) -> Found:
        if finding.rule in _NOT_A_MATTER_OF_TIME:
            return Found(self._by_memory(finding))
        if finding.rule in _PAID_ELSEWHERE:
            is_shared = finding.rule == "gradient-sync" and len(self._trace.leaders) > 1
            return Found(finding if is_shared else replace(finding, impact="low"))
        if finding.rule in _PAID_BY_THE_CONSUMER:
            return Found(self._by_data_waits(finding), self._profile.in_phase(Phase.INPUT))
        if parts := self._events_of(finding):
            self._claimed.update(id(site) for _, site in parts)
            total = self._with_first_batches(Total(tuple(parts)))
            return self._found(self._by_events(finding, total), total)
        return self._by_samples(finding)

    def _found(self, finding: Finding, total: Total) -> Found:
        profile = self._profile
        places = {site.stack[0] for _, site in total.parts}
        samples = [it for place in places for it in profile.line(place).under]
        lines = {it[:2] for it in places}
        samples += (it for it in profile.compiling if any(at[:2] in lines for at in it.stack))
        if finding.rule == "session-in-loop":
            # A helper that opens a session each time also builds and prepares its graph each time.
            helpers = {it[::2] for it in places if not self._sources.loop_around(it)}
            samples += (it for it in profile.samples if it.stack and it.stack[0][::2] in helpers)
        phase = _PHASE_OF_KIND.get(total.kind)
        samples = [it for it in samples if profile.phases.of(it) is phase] or samples
        is_wait = total.kind == kinds.DATA
        if is_wait:
            samples += (it for it in profile.samples if it.is_helper)
        if phase and (option := trainers.option_for(profile, phase, total.stack)):
            remedy = events.with_caution(option[0], total)
            finding = replace(finding, help=remedy, chain=(*finding.chain, *option[1]))
        own = list(dict.fromkeys(samples))
        if phase is Phase.SAVING and finding.measured and seconds_of(own) > 1.2 * total.seconds:
            # A trainer's checkpoint is also files that no hook sees.
            whole = replace(finding.measured, seconds=seconds_of(own), share=profile.share(own))
            finding = replace(finding, measured=whole)
        preparing = heaviest_stack(it for it in own if it.line not in lines)
        # The first wait can be a spawned worker's imports, beside which every line is small.
        waited = min(events.steady_wait(total)[0] * total.calls, total.seconds) or total.seconds
        if is_wait and preparing and seconds_of(profile.line(preparing[0]).samples) > waited / 5:
            origin = self._sources.origin(preparing[0], "the costliest line that prepares a batch")
            finding = replace(finding, chain=(*finding.chain, *origin))
        return Found(finding, own, is_a_symptom=is_wait)

    def _with_first_batches(self, total: Total) -> Total:
        """A spawned worker is still importing when it is asked for its first batch."""
        if total.kind != kinds.WORKER_START:
            return total
        workers = [it for it in self._trace.processes if it.worker]
        count = sum(it.count for it in workers)
        each = sum(it.import_seconds for it in workers) / count if count else 0.0
        waits = totals.by_line(totals.sites_of(self._trace, [kinds.DATA]))
        waited = waits[total.place[:2]].seconds if total.place[:2] in waits else 0.0
        extra = min(each, waited / total.calls)
        return Total(
            tuple(
                (process, replace_fields(it, seconds=it.seconds + extra * it.calls))
                for process, it in total.parts
            )
        )

    def unforeseen(self) -> Iterator[Found]:
        for total in totals.events(self._trace).values():
            parts = tuple(part for part in total.parts if id(part[1]) not in self._claimed)
            whole = self._with_first_batches(Total(parts)) if parts else None
            verdict = events.judge(whole, self._sources) if whole else None
            if whole is None or verdict is None:
                continue
            audible = [it for it in whole.parts if not self._is_silenced(it[1], verdict.rule)]
            rest = Total(tuple(audible))
            if audible and (verdict := events.judge(rest, self._sources)):
                yield self._found(self._from_trace(rest, verdict), rest)

    def _is_silenced(self, site: Site, rule: str) -> bool:
        return any(self._sources.silences(place, rule) for place in site.stack)

    def _from_trace(self, total: Total, verdict: events.Judgement) -> Finding:
        span = self._sources.span(total.place, total.detail.name)
        is_free_here = verdict.rule == "sync-in-loop" and events.is_on_cpu(total)
        return Finding(
            verdict.rule,
            verdict.impact,
            self._sources.shown(total.place.path),
            span.line,
            span.column,
            span.end_line,
            verdict.message + (_CPU_CAVEAT if is_free_here else ""),
            verdict.help,
            end_column=span.end_column,
            chain=self._sources.chain(total.stack),
            also=self._other_callers(total),
            measured=_measured(total),
            scope=span.scope,
            cause=verdict.cause,
        )

    def _other_callers(self, total: Total) -> tuple[Hop, ...]:
        callers = list(dict.fromkeys(stack[1] for stack in total.stacks if len(stack) > 1))
        shown = self._sources.shown
        return tuple(Hop("call", shown(it.path), it.line, it.line) for it in callers[1:])

    def _events_of(self, finding: Finding) -> list[_Part]:
        parts = list(totals.sites_of(self._trace, _KINDS_FOR_RULE.get(finding.rule, ())))
        if direct := self._passing_through(finding, parts):
            return direct
        # These happen where the function or loader is used, not where it is made.
        if finding.rule in ("compile-in-loop", "loader-config", "embedded-data"):
            path, function = self._function_of(finding)
            return [
                (process, site)
                for process, site in parts
                if _happens_on_use(site)
                and (site.stack[0][::2] == (path, function) or self._is_in_its_loop(finding, site))
            ]
        return []

    def _is_in_its_loop(self, finding: Finding, site: Site) -> bool:
        hops = (it for it in finding.chain if it.role == "loop" and site.kind == kinds.WORKER_START)
        loops = (
            self._sources.loop_at(Place(_trace_path(self._profile, it.path), it.line, ""))
            for it in hops
        )
        return any(loop.holds(place) for loop in loops if loop for place in site.stack)

    def _by_events(self, finding: Finding, total: Total) -> Finding:
        verdict = events.judge(total, self._sources)
        impact, message = finding.impact, finding.message
        if total.kind in (*_COMPILES, *totals.SERIALISED) and verdict is not None:
            message = verdict.message
        if total.kind == kinds.READ and events.is_on_cpu(total):
            is_free = total.share < events.NOTICEABLE_SHARE
            message += _CPU_CAVEAT if is_free else ""
            costs_nothing = is_free and events.is_lone_on_cpu(total)
        elif total.kind in totals.SERIALISED:
            costs_nothing = total.bytes < events.BIG_BYTES
        else:
            ran_once = total.calls_per_process <= 1
            is_read = total.kind in (kinds.READ, kinds.WAIT)
            least = events.NEGLIGIBLE_SHARE if is_read else events.NOTICEABLE_SHARE
            costs_nothing = ran_once or total.share < least
        if costs_nothing:
            impact = "low"
        elif verdict is not None:
            impact = _higher(impact, verdict.impact)
        return replace(
            finding,
            impact=impact,
            message=message,
            cause=(verdict and verdict.cause) or finding.cause,
            chain=self._observed_chain(finding, total.stack),
            measured=_measured(total),
        )

    def _by_samples(self, finding: Finding) -> Found:
        profile = self._profile
        origins = [hop for hop in finding.chain if hop.role == "origin"]
        spans = [finding, *(origins if finding.rule == "dense-before-sparse" else ())]
        samples = list(
            dict.fromkeys(
                sample
                for span in spans
                for sample in profile.between(
                    _trace_path(self._profile, span.path), span.line, span.end_line
                )
                if span is not finding or self._may_be_in(finding, sample)
            )
        )
        if not samples:
            return Found(_not_seen(finding))
        seconds, share = seconds_of(samples), profile.share(samples)
        impact = finding.impact
        if finding.rule in _WAITS_FOR_A_DEVICE:
            # No hook sees a read by a mask or by `.to("cpu")`, and on a CPU it takes no time.
            impact = impact if profile.uses_accelerator else "low"
        elif share < events.NOTICEABLE_SHARE or seconds < _SAMPLING_NOISE:
            impact = impact if makes_the_peak(self._profile, spans) else "low"
        elif impact == "low" and share >= CLEAR_SHARE and _is_convicted_by_time(finding):
            impact = "medium" if seconds >= verdicts.FEWEST_SECONDS else "low"
        measured = replace(
            finding,
            impact=impact,
            chain=self._observed_chain(finding, heaviest_stack(samples)),
            measured=Measured(seconds=seconds, share=share),
        )
        return Found(measured, samples)

    def _may_be_in(self, finding: Finding, sample: Sample) -> bool:
        """Not if Python has placed it in another expression of the same line."""
        if (
            not sample.span
            or not _covers(self._profile, finding, sample.stack[0])
            or not finding.end_column
        ):
            return True
        line, end_line, column, end_column = sample.span
        is_before = (end_line, end_column) < (finding.line, finding.column)
        is_after = (line, column) >= (finding.end_line, finding.end_column)
        return not (is_before or is_after) or finding.rule == "linear-lookup"

    def _by_memory(self, finding: Finding) -> Finding:
        """These cost an accelerator's memory, which the probe does not read, or else the host's."""
        if self._function_of(finding) not in self._seen:
            return _not_seen(finding)
        if self._profile.uses_accelerator or finding.rule == "late-device-config":
            return finding
        place = Place(_trace_path(self._profile, finding.path), finding.line, "")
        first, last = self._sources.loop_around(place) or (finding.line, finding.end_line)
        if makes_the_peak(self._profile, [Hop("loop", finding.path, first, last)]):
            return replace(finding, impact=_higher(finding.impact, "medium"))
        message = f"{finding.message}; in this run it added little memory"
        return replace(finding, impact="low", message=message)

    def _by_data_waits(self, finding: Finding) -> Finding:
        waits = Total(tuple(totals.sites_of(self._trace, [kinds.DATA])))
        if not waits.parts:
            return finding  # The pipeline is consumed inside a graph, out of the probe's sight.
        impact = "low" if waits.share < events.NOTICEABLE_SHARE else finding.impact
        if waits.share >= events.STARVED_SHARE and waits.seconds >= verdicts.FEWEST_SECONDS:
            impact = _higher(impact, "medium")
        return replace(finding, impact=impact, measured=_measured(waits))

    def _observed_chain(self, finding: Finding, stack: Stack) -> tuple[Hop, ...]:
        depth = next(
            (n for n, place in enumerate(stack) if _covers(self._profile, finding, place)), 0
        )
        observed = self._sources.chain(stack[depth:])
        if not any(hop.role == "loop" for hop in observed) and finding.chain:
            return finding.chain  # A framework's loop has no line; the hook that it calls has.
        return (*(hop for hop in finding.chain if hop.role == "origin"), *observed)

    def _passing_through(self, span: Finding | Hop, parts: Sequence[_Part]) -> list[_Part]:
        path, lines = _trace_path(self._profile, span.path), range(span.line, span.end_line + 1)
        return [
            (process, site)
            for process, site in parts
            if any(place.path == path and place.line in lines for place in site.stack)
        ]

    def _function_of(self, finding: Finding) -> tuple[str, str]:
        return _trace_path(self._profile, finding.path), finding.scope.rpartition(".")[
            2
        ] or "<module>"


def _is_convicted_by_time(finding: Finding) -> bool:
    """A doubted suspect may be honest work, however long it takes."""
    is_doubted = finding.rule in SUSPECT_RULE_NAMES and "is_doubted" in finding._facts
    return not is_doubted and finding.rule not in _KINDS_FOR_RULE


def _covers(profile: Profile, span: Finding | Hop, place: Place) -> bool:
    is_within = span.line <= place.line <= span.end_line
    return is_within and place.path == _trace_path(profile, span.path)


def _trace_path(profile: Profile, shown: str) -> str:
    return Path(os.path.relpath(shown, profile.sources.root)).as_posix()


def _happens_on_use(site: Site) -> bool:
    if site.kind in _COMPILES:
        return site.detail.again == kinds.FRESH
    return site.kind == kinds.WORKER_START or site.detail.on_use


def _not_seen(finding: Finding) -> Finding:
    message = f"{finding.message}; this run spent no measurable time there"
    return replace(finding, impact="low", message=message, measured=Measured(share=0.0))


def _higher(first: Impact, second: Impact) -> Impact:
    return max(first, second, key=IMPACT_RANK.__getitem__)


def _measured(total: Total) -> Measured:
    was_timed = total.seconds > 0
    return Measured(
        calls=total.calls,
        seconds=total.seconds if was_timed else None,
        share=total.share if was_timed else None,
        bytes=total.bytes or None,
        per_step=total.every_step or None,
    )
