"""The notes, tables and timeline of a report on a device, and the same as data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from unstall.render.wording import fine_duration, percent, plural, size
from unstall.report import Lane, Note, Section, Table, Timeline
from unstall.runs.diagnose.device.findings import BUSY, spot_of
from unstall.runs.diagnose.device.idle import Reason
from unstall.runs.diagnose.device.placing import Placer
from unstall.runs.diagnose.device.summary import COMMUNICATION, COPIES, KERNELS, Amount, Summary

MOST_ROWS = 8
MOST_LANES = 16
MOST_REASONS_DRAWN = 4
_LONGEST_NAME = 64
_LEAST_SHARE = 0.002
_NOISE_IN_NAME = re.compile(r"^void |(?:\w+::)*\(anonymous namespace\)::|(?:at|c10)::(?:native::)?")


def sections(ranks: Sequence[Summary], placer: Placer) -> Iterator[Section]:
    yield Note("\n".join(_overview(ranks)))
    yield _timeline(ranks)
    tables = (_reasons(ranks, placer), _ranks(ranks), *_amounts(ranks))
    yield from (it for it in tables if it.rows)


def data(ranks: Sequence[Summary]) -> dict[str, object]:
    """Figures are sums over the ranks."""
    seconds = sum(it.seconds for it in ranks)
    return {
        **_figures(ranks),
        "idle": [
            {"reason": reason.name.lower().replace("_", "-"), "seconds": it, "share": it / seconds}
            for reason, it in _idle_seconds(ranks).items()
        ],
        "heaviest_kernels": _listed(ranks, KERNELS, "calls", "seconds")[: 3 * MOST_ROWS],
        "copies": _listed(ranks, COPIES, "calls", "seconds", "bytes"),
        "communication": _listed(ranks, COMMUNICATION, "calls", "seconds", "exposed_seconds"),
        "ranks": [{"rank": it.rank, **_figures([it])} for it in ranks],
    }


def _figures(ranks: Sequence[Summary]) -> dict[str, object]:
    seconds = sum(it.seconds for it in ranks)
    return {
        "kernels": sum(it.kernels for it in ranks),
        "seconds": seconds,
        "busy_seconds": sum(it.busy_seconds for it in ranks),
        "idle_share": sum(it.idle_seconds for it in ranks) / seconds if seconds else None,
    }


def _listed(ranks: Sequence[Summary], kind: str, *fields: str) -> list[dict[str, object]]:
    return [
        {"name": name, **{it: getattr(amount, it) for it in fields}}
        for name, amount in _totals(ranks, kind).items()
    ]


def _totals(ranks: Sequence[Summary], kind: str) -> dict[str, Amount]:
    totals = defaultdict[str, Amount](Amount)
    for rank in ranks:
        for name, amount in rank.amounts.get(kind, {}).items():
            totals[name] = totals[name].plus(amount)
    return dict(sorted(totals.items(), key=lambda it: (-it[1].seconds, it[0])))


def _idle_seconds(ranks: Sequence[Summary]) -> dict[Reason, float]:
    seconds = {reason: sum(it.seconds_of(reason) for it in ranks) for reason in Reason}
    return {it: seconds[it] for it in sorted(seconds, key=lambda it: -seconds[it]) if seconds[it]}


def _overview(ranks: Sequence[Summary]) -> Iterator[str]:
    seconds, idle = fmean(it.seconds for it in ranks), fmean(it.idle_share for it in ranks)
    whose = f"Each of {len(ranks)} devices" if ranks[1:] else "The device"
    steps = f" of {plural(ranks[0].steps, 'step')}" if ranks[0].steps else ""
    yield (
        f"{whose} ran {plural(fmean(it.kernels for it in ranks), 'kernel')}{steps} in "
        f"{fine_duration(seconds)}, and was idle for {percent(idle)} of that."
    )
    if all(it.idle_share < BUSY for it in ranks):
        yield "It is busy, so a faster host would gain little: look at what it runs."
    if (before := fmean(it.seconds_before for it in ranks)) > seconds / 4:
        yield (
            f"That leaves out {fine_duration(before)} before the first kernel. "
            "Record several steps, to see what comes between them."
        )
    if idle >= BUSY and all(it.share_of(Reason.QUEUED) > it.idle_share / 2 for it in ranks):
        yield (
            "It had work queued then, so it waited for another stream or process, or ran work that "
            "was launched before recording began."
        )
    if idle >= BUSY and any(it.share_of(Reason.UNKNOWN) > it.idle_share / 2 for it in ranks):
        yield "To see what the host was doing, record `ProfilerActivity.CPU` too."
    elif not any(it.has_stacks for it in ranks):
        yield (
            "The trace has no stacks, so it names operators. For your own functions, record with "
            "`profile(with_stack=True)`, or with `unstall run --device-trace`."
        )
    elif any(it.share_of(Reason.LAUNCHING) >= BUSY for it in ranks):
        yield "Recording stacks slows the host, so a plain run idles less between launches."


def _reasons(ranks: Sequence[Summary], placer: Placer) -> Table:
    whole = sum(it.seconds for it in ranks)
    seconds = {it: n for it, n in _idle_seconds(ranks).items() if n >= _LEAST_SHARE * whole}
    rows = []
    for reason, amount in seconds.items():
        spot = spot_of(
            [it for it in ranks if it.seconds_of(reason) >= amount / 2 / len(ranks)], reason, placer
        )
        place = spot and spot.place
        where = f"{_end_of(placer.shown(place))}:{place.line}" if place else ""
        inside = (spot and spot.activity) or (place.function if place else "")
        figures = (fine_duration(amount / len(ranks)), percent(amount / whole))
        rows.append((reason.value, where, _short(inside), *figures))
    return Table(
        "Why the device was idle" + (", as a mean over the ranks" if ranks[1:] else ""),
        ("reason", "where", "in", "time", "share"),
        tuple(rows),
        tuple(it / whole for it in seconds.values()),
    )


def _ranks(ranks: Sequence[Summary]) -> Table:
    def row(rank: Summary) -> tuple[str, ...]:
        exposed = sum(it.exposed_seconds for it in rank.amounts[COMMUNICATION].values())
        reason = max(Reason, key=rank.seconds_of).value if rank.idle_share >= BUSY else ""
        figures = (f"{rank.kernels:,}", fine_duration(exposed), percent(rank.idle_share))
        return str(rank.rank), reason, *figures

    columns = ("rank", "main reason to idle", "kernels", "communicating alone", "idle")
    shown = ranks if ranks[1:] else ()
    return Table("Ranks", columns, tuple(map(row, shown)), tuple(it.idle_share for it in shown))


def _amounts(ranks: Sequence[Summary]) -> Iterator[Table]:
    whole = sum(it.seconds for it in ranks) or 1.0
    layouts = (
        ("Heaviest kernels", KERNELS, ()),
        ("Copies", COPIES, ("bytes",)),
        ("Communication, and the share in which nothing overlaps it", COMMUNICATION, ("alone",)),
    )
    for title, kind, extra in layouts:
        heaviest = list(_totals(ranks, kind).items())[:MOST_ROWS]
        is_shared = kind == COMMUNICATION
        shares = [(it.exposed_seconds if is_shared else it.seconds) / whole for _, it in heaviest]
        rows = (
            (
                _short(name),
                f"{it.calls:,}",
                fine_duration(it.seconds),
                *(
                    fine_duration(it.exposed_seconds) if is_shared else size(it.bytes)
                    for _ in extra
                ),
                percent(share),
            )
            for (name, it), share in zip(heaviest, shares, strict=True)
        )
        yield Table(title, ("name", "count", "time", *extra, "share"), tuple(rows), tuple(shares))


def _end_of(path: str) -> str:
    return path if len(path) <= _LONGEST_NAME // 2 else f".../{path.rpartition('/')[2]}"


def _short(name: str) -> str:
    name = _NOISE_IN_NAME.sub("", name[: 20 * _LONGEST_NAME])
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def _timeline(ranks: Sequence[Summary]) -> Timeline:
    drawn = sorted(ranks, key=lambda it: -it.idle_share)[:MOST_LANES]
    drawn = [it for it in ranks if any(it is each for each in drawn)]
    reasons = [it.value for it in _idle_seconds(drawn)][:MOST_REASONS_DRAWN]
    work = [it for it in (KERNELS, COMMUNICATION, COPIES) if any(r.amounts[it] for r in drawn)]
    latest = max(it.first_meeting for it in drawn)
    lanes = (
        Lane(
            f"rank {rank.rank}" if ranks[1:] else "",
            latest - rank.first_meeting if rank.first_meeting else 0.0,
            rank.seconds,
            tuple(tuple(map(float, rank.timeline.get(it, ()))) for it in (*work, *reasons)),
        )
        for rank in drawn
    )
    cut = f" (the {len(drawn)} idlest of {len(ranks)} ranks)" if ranks[MOST_LANES:] else ""
    idle = tuple(f"idle: {it}" for it in reasons)
    return Timeline(f"The device over time{cut}", tuple(work), idle, tuple(lanes))
