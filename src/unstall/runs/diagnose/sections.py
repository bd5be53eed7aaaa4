"""The tables and charts of a run's report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.render.wording import duration, fine_duration, percent, size
from unstall.report import Note, Section, Table
from unstall.runs.diagnose import breakdown, events, memory_use, pictures, step_time
from unstall.runs.diagnose.claims import Claims
from unstall.runs.diagnose.profile import Profile
from unstall.runs.traces import totals
from unstall.runs.traces.model import Process
from unstall.runs.traces.places import Place
from unstall.runs.traces.totals import Total

MOST_EVENTS = 15
FEWEST_SAMPLES = 5
EVENT_NAMES = {
    kinds.READ: "blocking read",
    kinds.LIBRARY_READ: "read in a library",
    kinds.WAIT: "explicit wait",
    kinds.SESSION: "session",
    kinds.GRAPH_GROWTH: "op added to a graph",
    kinds.LOAD: "load",
    kinds.SAVE: "save",
    kinds.COMPILE: "compile",
    kinds.OP_COMPILE: "library compile",
    kinds.PREDICT: "one-batch predict",
    kinds.EMBEDDED: "embedded data",
    kinds.PICKLED: "pickled data",
    kinds.DATA: "wait for data",
    kinds.WORKER_START: "worker start",
    kinds.ROUND: "trainer's round",
    kinds.DEVICE_WAIT: "wait for the stand-in",
    kinds.UPLOAD: "upload",
    kinds.DOWNLOAD: "download",
}
_NOTHING = "-"


class Sections:
    def __init__(self, profile: Profile, claims: Claims) -> None:
        self._profile = profile
        self._trace = profile.trace
        self._sources = profile.sources
        self._claims = claims

    def __iter__(self) -> Iterator[Section]:
        yield from self._ranks()
        tables = (self._phases(), self._step(), self._unexplained(), self._memory())
        yield from (table for table in tables if table.rows)
        yield from pictures.flames(self._profile)
        if (chart := pictures.over_time(self._trace)).series:
            yield chart
        yield from pictures.listings(self._profile)
        if (counted := self._events()).rows:
            yield counted

    def _phases(self) -> Table:
        phases = [it for it in breakdown.by_phase(self._profile) if it.share >= 0.005]
        if all(it.phase in (Phase.IMPORTS, Phase.OTHER) for it in phases):
            phases = []
        return Table(
            "Where the run went",
            ("phase", "heaviest line", "code", "time", "share"),
            tuple(
                (it.phase.value, *self._cells(it.place), duration(it.seconds), percent(it.share))
                for it in phases
            ),
            tuple(it.share for it in phases),
        )

    def _cells(self, place: Place | None) -> tuple[str, str]:
        return (self._sources.name(place), self._sources.quote(place)) if place else ("", "")

    def _part(self, line: breakdown.LineTime) -> tuple[str, str]:
        name, code = self._cells(line.place)
        return name, f"({line.phase.value}, in the trainer)" if line.phase else code

    def _step(self) -> Table:
        leaders = [it for it in self._trace.leaders if _steady_sample_count(it) >= FEWEST_SAMPLES]
        step = breakdown.of_a_step(self._profile, leaders, splits_trainers=True)
        rows = [
            (*self._part(it), self._claims.rule_for(it.samples), it.seconds)
            for it in step.lines[: breakdown.MOST_LINES]
        ]
        rest = step.seconds - sum(row[-1] for row in rows)
        if rest > 0.005 * step.seconds:
            rows.append(("everything else", "", "", rest))
        return Table(
            "Where a step's time goes" + (", as a mean over the ranks" if leaders[1:] else ""),
            ("line", "code", "finding", "per step", "share"),
            tuple((*cells, fine_duration(it), percent(it / step.seconds)) for *cells, it in rows),
            tuple(row[-1] / step.seconds for row in rows),
        )

    def _unexplained(self) -> Table:
        lines = breakdown.unexplained(self._profile, self._claims)
        return Table(
            "Heaviest lines that no finding explains, over the whole run",
            ("line", "code", "in", "time", "share"),
            tuple(
                (*self._cells(it.place), self._inside(it), duration(it.seconds), percent(it.share))
                for it in lines
            ),
            tuple(it.share for it in lines),
        )

    def _inside(self, line: breakdown.LineTime) -> str:
        """Its main phases, or else its library."""
        seconds: defaultdict[str, float] = defaultdict(float)
        for sample in line.samples:
            phase = self._profile.phases.of(sample)
            what = sample.site.detail.name if phase is Phase.OTHER else phase.value
            where = "workers" if sample.process.worker else "a thread" * sample.is_helper
            seconds[", ".join(filter(None, (what, where)))] += self._claims.unexplained(sample)
        heaviest = sorted(seconds, key=seconds.__getitem__, reverse=True)
        others = (it for it in heaviest[1:3] if it and seconds[it] >= line.seconds / 5)
        return ", ".join(filter(None, (heaviest[0], *others)))

    def _memory(self) -> Table:
        process = memory_use.largest_process(self._trace)
        lines = memory_use.worth_showing(process)
        holders = memory_use.holders_by_line(self._profile, process)
        return Table(
            f"Memory by line, of a peak of {size(process.peak_memory)}",
            ("line", "code", "grows in", "added", "at the peak", "at the end"),
            tuple(
                (
                    *self._cells(it.place),
                    holders.get(it.place[:2], ""),
                    *(
                        size(n) if n >= 1 << 20 else _NOTHING
                        for n in (it.added, it.at_peak, it.kept)
                    ),
                )
                for it in lines
            ),
            tuple(min(it.at_peak / process.peak_memory, 1.0) for it in lines),
        )

    def _events(self) -> Table:
        counted = sorted(totals.events(self._trace).values(), key=lambda total: -total.seconds)
        rows = tuple(
            (
                self._sources.name(total.place),
                EVENT_NAMES.get(total.kind, total.kind),
                _particulars(total),
                f"{total.calls:,}",
                rate(total.every_step or None),
                duration(total.seconds) if total.seconds else _NOTHING,
                size(total.bytes) if total.bytes else _NOTHING,
            )
            for total in counted[:MOST_EVENTS]
        )
        cut = f" (the costliest {MOST_EVENTS} of {len(counted)})" if counted[MOST_EVENTS:] else ""
        columns = ("line", "event", "detail", "count", "per step", "time", "bytes")
        return Table(f"Counted events{cut}", columns, rows)

    def _ranks(self) -> Iterator[Section]:
        ranks = self._trace.leaders
        if len(ranks) < 2:
            return
        if slow := step_time.straggler(ranks):
            yield Note(
                f"Rank {slow.rank} is a straggler: it spends {duration(slow.extra_seconds)} more "
                f"per step than the others at {self._sources.name(slow.place)}."
            )
        columns = ("rank", "host", "steps", "per step", "own work", "backward and waiting")
        rows = [self._rank_row(process) for process in ranks]
        yield Table(
            "Ranks",
            (*columns, "peak memory", "heaviest own line"),
            tuple(cells for cells, _ in rows),
            tuple(share for _, share in rows),
        )

    def _rank_row(self, process: Process) -> tuple[tuple[str, ...], float]:
        work = step_time.steady_lines(process, waiting=False)
        own = sum(work.values())
        waiting = sum(step_time.steady_lines(process, waiting=True).values())
        per_step = process.steps.steady_seconds_per_step if process.steps else None
        cells = (
            str(process.rank),
            process.host,
            f"{process.steps.count:,}" if process.steps else _NOTHING,
            *(fine_duration(it) if it else _NOTHING for it in (per_step, own, waiting)),
            size(process.peak_memory),
            self._sources.name(max(work, key=work.__getitem__)) if work else _NOTHING,
        )
        return cells, own / per_step if per_step else 0.0


def rate(per_step: float | None) -> str:
    if per_step is None:
        return _NOTHING
    if 0 < per_step < 0.01:
        return "<0.01"
    return f"{per_step:,.0f}" if per_step >= 100 else f"{per_step:.2f}".rstrip("0").rstrip(".")


def _steady_sample_count(process: Process) -> int:
    end = process.steps.end if process.steps else 0.0
    sampled = (site for site in process.sites if site.kind == kinds.TIME and site.first <= end)
    return sum(site.calls - site.warmup_calls for site in sampled)


def _particulars(total: Total) -> str:
    if total.kind in (kinds.COMPILE, kinds.OP_COMPILE):
        return str(events.recompiled(total))
    if total.kind in (kinds.READ, kinds.LIBRARY_READ, kinds.WAIT):
        return " on ".join(filter(None, (total.detail.name, total.detail.device)))
    return str(total.detail)
