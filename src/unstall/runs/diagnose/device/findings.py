"""A finding for each reason that keeps the device idle for long enough."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from unstall.causes import Cause
from unstall.finding import Finding, Impact, Measured
from unstall.frameworks import profiler_events as facts
from unstall.render.wording import fine_duration, percent, plural
from unstall.runs.diagnose.device.idle import Reason
from unstall.runs.diagnose.device.late_ranks import lateness
from unstall.runs.diagnose.device.placing import Placer, Spot, common_start, heavy_ways
from unstall.runs.diagnose.device.stacks import Stack
from unstall.runs.diagnose.device.summary import Summary
from unstall.runs.diagnose.source_lines import Span

BUSY = 0.15
"""A device that idles less than this share of the time gets no finding."""
LOW, MEDIUM, HIGH = 0.05, 0.1, 0.3
_ANOTHER_PLACE = 0.15


class _Advice(NamedTuple):
    cause: Cause
    during: str
    remedy: str
    least: float = 0.5
    """The share of its time that one place must have, for the finding to stand there."""
    discount: float = 1.0
    """Recording slows a launch more than it does other work, so those gaps count for less."""


_ADVICE: Mapping[Reason, _Advice] = {
    Reason.INPUT: _Advice(
        "input-wait",
        "while the host prepares input",
        "prepare batches in parallel and ahead of time, or make each cheaper to prepare",
    ),
    Reason.LAUNCHING: _Advice(
        "per-item-work",
        "because the host cannot launch its kernels fast enough",
        'use larger batches, or fewer launches: `torch.compile(mode="reduce-overhead")`, CUDA '
        "graphs, a fused optimiser",
        least=0.8,
        discount=0.5,
    ),
    Reason.REFILLING: _Advice(
        "device-wait",
        "while the host refills its queue after waiting for it",
        "keep values on the device and read them seldom; upload from pinned memory with "
        "`non_blocking=True`",
        least=0.2,
    ),
    Reason.COMPILING: _Advice(
        "recompilation",
        "while the host compiles",
        "if this is warm-up, record later steps; if not, `unstall run` says what changed",
    ),
    Reason.HOST_WORK: _Advice(
        "slow-path",
        "while the host does work of its own",
        "do that work on the device, on another thread or process, or less often",
    ),
    Reason.SAVING: _Advice(
        "blocking-io", "while the host saves", "save less often, or write a copy in the background"
    ),
    Reason.LOGGING: _Advice("blocking-io", "while the host logs", "log on an interval"),
    Reason.ALLOCATING: _Advice(
        "device-wait",
        "while the driver allocates or frees memory",
        "do not call `empty_cache`; if sizes vary, or memory is nearly full, set "
        "`PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`",
    ),
    Reason.RANKS: _Advice(
        "contention",
        "while the host waits for other ranks",
        "drop the step's needless barriers and object exchanges, and even out the ranks' work",
    ),
}


def stacks_of(ranks: Sequence[Summary], reason: Reason) -> list[Stack]:
    return [it.stack for rank in ranks for it in rank.moments if it.reason is reason]


def spot_of(ranks: Sequence[Summary], reason: Reason, placer: Placer) -> Spot | None:
    if reason not in _ADVICE:
        return None
    return placer.spot(common_start(stacks_of(ranks, reason), _ADVICE[reason].least))


def findings(ranks: Sequence[Summary], placer: Placer) -> list[Finding]:
    found = [*_late_rank(ranks, placer)]
    found += (it for reason in _ADVICE for it in _of_reason(ranks, reason, placer))
    return sorted(found, key=_order)


def _order(finding: Finding) -> tuple[bool, float]:
    share = (finding.measured and finding.measured.share) or 0.0
    # A late rank costs the others just what it loses itself, and is the news.
    return finding.impact == "low", -share * (1.2 if "is_lateness" in finding._facts else 1)


def _impact(share: float) -> Impact:
    return "high" if share >= HIGH else "medium" if share >= MEDIUM else "low"


def _of_reason(ranks: Sequence[Summary], reason: Reason, placer: Placer) -> Iterator[Finding]:
    advice, worst = _ADVICE[reason], max(it.share_of(reason) for it in ranks)
    idle = [it for it in ranks if it.share_of(reason) >= worst / 2 and it.idle_share >= BUSY]
    share = fmean(it.share_of(reason) for it in idle) if idle else 0.0
    if share * advice.discount < LOW:
        return
    stacks = stacks_of(idle, reason)
    way = common_start(stacks, advice.least)
    spot = placer.spot(way)
    whose = (
        "the device idles" if len(idle) == len(ranks) else f"on {_named(idle)}, the device idles"
    )
    message = f"{whose} {percent(share)} of the time {advice.during}{_evidence(idle, reason, spot)}"
    remedy = advice.remedy
    if reason is Reason.INPUT and any(facts.LOADER_WITHOUT_WORKERS in it.name for it in way):
        remedy = f"give the loader `num_workers`, and split a stream among them; {remedy}"
    others = [] if reason is Reason.LAUNCHING else heavy_ways(stacks, _ANOTHER_PLACE)
    places = (it.place for it in map(placer.spot, others) if it.place and it.place != spot.place)
    also = map(placer.hop, dict.fromkeys(places))
    measured = Measured(seconds=fmean(it.seconds_of(reason) for it in idle), share=share)
    finding = _at(spot, idle[0], placer, advice.cause, message, remedy, measured)
    if not (spot.place and placer.sources.silences(spot.place, advice.cause)):
        impact = _impact(share * advice.discount)
        yield replace(finding, impact=impact, also=tuple(dict.fromkeys((*finding.also, *also))))


def _evidence(ranks: Sequence[Summary], reason: Reason, spot: Spot) -> str:
    if reason is Reason.LAUNCHING:
        rank = ranks[0]
        return (
            f": {plural(rank.kernels, 'kernel')}, half of them shorter than "
            f"{fine_duration(rank.median_kernel_seconds)}"
        )
    names = [f"`{it}`" for it in (spot.activity, spot.place and spot.place.function) if it]
    where = " from ".join(names if not spot.node else names[:1])
    if reason is Reason.REFILLING:
        count = plural(ranks[0].waits, "wait")
        return f": {count} in all, the costliest in {where}" if where else f": {count} in all"
    return f", mostly in {where}" if where else ""


def _named(ranks: Sequence[Summary]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(str(it.rank) for it in ranks)}"


def _late_rank(ranks: Sequence[Summary], placer: Placer) -> Iterator[Finding]:
    late = lateness(ranks)
    if late is None or late.share < MEDIUM:
        return
    cost = f"wait in collectives for {percent(late.share)} of the time"
    message = f"the ranks take turns to be late, and {cost}"
    remedy = "give them equal work in each step, such as batches of like lengths"
    spot = Spot(None, "")
    if rank := late.rank:
        message = f"rank {rank.rank} is late, and the others {cost}"
        remedy = "its kernels take longer: look at its share of the data, and at its device"
        reason = max(_ADVICE, key=rank.seconds_of)
        others = fmean(it.seconds_of(reason) for it in ranks if it is not rank)
        if rank.seconds_of(reason) - others >= late.seconds / 2:
            message += f"; its own device idles {_ADVICE[reason].during}"
            remedy = f"on that rank, {_ADVICE[reason].remedy}"
            spot = spot_of([rank], reason, placer) or spot
    measured = Measured(seconds=late.seconds, share=late.share)
    finding = _at(spot, late.rank or ranks[0], placer, "contention", message, remedy, measured)
    yield replace(finding, impact=_impact(late.share), _facts={"is_lateness": "yes"})


def _at(
    spot: Spot,
    rank: Summary,
    placer: Placer,
    cause: Cause,
    message: str,
    remedy: str,
    measured: Measured,
) -> Finding:
    """With no stacks, it stands on the trace itself."""
    place = spot.place
    path, span = os.path.relpath(rank.path), Span(1, 1, 1, None, "")
    if place:
        path, span = placer.shown(place), Span(place.line, 1, place.line, None, place.function)
        if spot.node:
            span = placer.sources.span(place, node=spot.node)
    return Finding(
        cause,
        "low",
        path,
        span.line,
        span.column,
        span.end_line,
        message,
        remedy,
        end_column=span.end_column,
        chain=spot.chain,
        also=spot.alternatives,
        measured=measured,
        scope=span.scope,
    )
