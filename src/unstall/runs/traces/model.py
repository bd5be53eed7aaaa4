"""What a trace holds. `docs/traces.md` describes the files.

Times are seconds since the process started. Once read, paths are relative to the folder in which
the job was launched, so that the traces of two copies of a project compare.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from unstall.probe import details, kinds
from unstall.report import Skipped
from unstall.runs.traces.looks import Looks
from unstall.runs.traces.places import Stack

LAUNCH_FILE = "launch.json"
SOURCES_FOLDER = "sources"
"""It holds the user's files as they ran, each named for its checksum."""
SESSION = "session.ipynb"
"""The name for cells that belong to no known file, numbered as they were executed."""


class Detail(Struct, frozen=True):
    """What sets an event apart from others of its kind on the same line."""

    name: str = ""
    """The function, method or thing concerned. For samples, the activity."""
    device: str = ""
    has_grad: bool = False
    workers: int | None = None
    batch_size: int | None = None
    is_stream: bool = False
    """The loader's dataset is an `IterableDataset`."""
    again: Literal["", "fresh", "changed", "guard"] = ""
    """Why a function was compiled again."""
    what: str = ""
    """What was fresh, or which property changed. Under the stand-in, the library that called."""
    names: tuple[str, ...] = ()
    """The argument that changed, or the variables that a fresh function closes over."""
    on_use: bool = False
    """The data is embedded where a function is called, not where it is made."""
    queued_at: Stack = ()

    @property
    def reason(self) -> str:
        return details.reason(asdict(self))

    def __str__(self) -> str:
        return details.phrase(asdict(self))


class Stretch(NamedTuple):
    """The sampled time of one way through libraries."""

    path: tuple[int, ...]
    """Innermost first, positions in the process's `functions`, with -1 for each of the stack."""
    span: tuple[int, ...]
    """The first and last line and column of the user's expression, if Python knew them."""
    seconds: float


class Usage(Struct, frozen=True):
    """Of all a process's threads."""

    cores: int = 0
    cpu_seconds: float = 0.0
    queued_seconds: float = 0.0
    """Spent ready to run, waiting for a core."""


class Site(Struct, frozen=True):
    """The totals of one kind of event, reached by one chain of calls, in one process."""

    kind: str
    detail: Detail
    stack: Stack
    calls: int
    repeats: int
    seconds: float
    bytes: int
    first: float
    last: float
    warmup_calls: int
    warmup_seconds: float
    warmup_bytes: int
    quiet_steps: int = 0
    """Steps known to have passed without the event, between two that had it."""
    asleep: float = 0.0
    """Of the sampled seconds, those in which the thread neither ran nor was ready to."""
    elsewhere: float = 0.0
    """The CPU seconds of the process's other threads meanwhile."""
    entries: int = 0
    """Samples that found the line in a new call of the function that it was last seen in."""
    added: int = 0
    kept: int = 0
    at_peak: int = 0
    """Resident bytes: all that the line added, what was left at the end, and at the peak."""
    stretches: tuple[Stretch, ...] = ()


class Steps(Struct, frozen=True):
    """A clock that ticks as each step begins."""

    source: str
    stack: Stack
    ticks: int
    warmup: int
    """The tick that ended warm-up; 0 if the run ended first."""
    cut_short: bool
    marks: tuple[tuple[int, float], ...]

    @property
    def count(self) -> int:
        return self.ticks - self.cut_short

    @property
    def steady_count(self) -> int:
        """The whole steps between the end of warm-up and the last tick."""
        return self.ticks - self.warmup if self.warmup else 0

    @property
    def steady_start(self) -> float:
        return dict(self.marks).get(self.warmup, self.end)

    @property
    def end(self) -> float:
        return self.marks[-1][1]

    def count_between(self, start: float, end: float) -> float:
        """The steps in a stretch of time, taken to be evenly spaced between marks."""
        return sum(
            (tick - earlier_tick) * max(min(end, time) - max(start, earlier), 0) / (time - earlier)
            for (earlier_tick, earlier), (tick, time) in pairwise(self.marks)
            if time > earlier
        )

    @property
    def steady_seconds_per_step(self) -> float | None:
        return (self.end - self.steady_start) / self.steady_count if self.steady_count else None


class Process(Struct, frozen=True):
    version: int
    sequence: int
    written: int
    pid: int
    parent: int
    program: str
    rank: int | None
    worker: bool
    started: float
    seconds: float
    ending: Literal["running", "exit", "error", "steps"]
    """Still `running` if the process was killed."""
    error: str
    position: Stack
    main_thread: int
    sampler_thread: int
    folder: str
    libraries: tuple[str, ...]
    included: tuple[str, ...]
    reached: tuple[tuple[str, int], ...]
    peak_memory: int
    memory: tuple[tuple[float, int], ...]
    faults: dict[str, str]
    steps: Steps | None
    sites: tuple[Site, ...]
    functions: tuple[str, ...] = ()
    """The library functions that stretches name, each as `module:name`."""
    looks: Looks = Looks()
    usage: Usage = Usage()
    count: int = 1
    """How many short-lived processes were folded into this record."""
    folded: tuple[str, ...] = ()
    """The files last folded in, which a crash may have left behind."""
    stalled: float = 0.0
    """How long a native call had held the GIL when the process was last seen."""
    host: str = ""
    device_trace: Literal["", "recorded", "too-few-steps", "profiles-itself"] = ""
    profiled_seconds: float = 0.0
    """Spent under `torch.profiler`, and not sampled."""
    versions: dict[str, str] = {}

    @property
    def import_seconds(self) -> float:
        return self.import_seconds_before(math.inf)

    def import_seconds_before(self, moment: float) -> float:
        samples = (it for it in self.sites if it.kind == kinds.TIME and it.first <= moment)
        return sum(site.seconds for site in samples if site.detail.name == kinds.IMPORTING)

    @property
    def working_seconds(self) -> float:
        """What shares are taken of. Imports would drown everything else in a short run."""
        return max(self.seconds - self.import_seconds - self.profiled_seconds, 1e-9)

    def is_periodic(self, site: Site) -> bool:
        """Whether it happens on few of the steps, however often it happens then."""
        steps = self.steps.count_between(site.first, site.last) if self.steps else 0.0
        return site.quiet_steps > max(steps / 2, 1)

    def per_step(self, site: Site, amount: float, warmup_amount: float) -> float | None:
        """An amount at a site, per step once warm-up is over."""
        steps = self.steps
        if steps is None or not steps.count:
            return None
        if site.first > steps.end or site.last < steps.marks[0][1]:
            return 0.0
        if not steps.steady_count:
            return amount / steps.count
        # A site that comes after the tick within a step ran once more in the last one.
        return (amount - warmup_amount) / (steps.steady_count + (site.last > steps.end))


class Launch(Struct, frozen=True):
    """One `unstall run` on one machine."""

    version: int
    host: str
    root: str
    started: float
    pid: int = 0
    ended: float | None = None
    returncode: int | None = None
    timed_out: bool = False
    checksums: dict[str, int] = {}
    """Of the source files that the trace names, to notice that they have since changed."""
    stand_in: bool = False
    attached: bool = False
    """The job was only watched for a while, from outside."""
    command: tuple[str, ...] = ()
    commit: str = ""
    cells: dict[str, tuple[str, int]] = {}
    """By IPython's name for a cell: its notebook, and the lines of code before it there."""


@dataclass(frozen=True, slots=True)
class Trace:
    launches: tuple[Launch, ...]
    processes: tuple[Process, ...]
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()
    device_traces: tuple[Path, ...] = ()
    """What `--device-trace` had `torch.profiler` write."""
    sources: Mapping[str, Path] = field(default_factory=dict)
    """Where the copy of each of the user's files is."""

    @property
    def stood_in(self) -> bool:
        return any(it.stand_in for it in self.launches)

    @property
    def root(self) -> Path:
        """Where the job's files are on this machine: where it ran, or else the current folder."""
        roots = [root for root in (Path(it.root) for it in self.launches) if root.is_dir()]
        return roots[0] if roots and Path.cwd() not in roots else Path.cwd()

    @property
    def paths(self) -> list[str]:
        """The user's files that were seen running."""
        stacks = (site.stack for process in self.processes for site in process.sites)
        return sorted({place.path for stack in stacks for place in stack})

    @property
    def leaders(self) -> list[Process]:
        """The processes that do the job's steps: one per rank, or else the busiest one."""
        candidates = (
            [it for it in self.processes if _takes_steps(it)]
            or [it for it in self.processes if not it.worker]
            or self.processes
        )
        by_rank = {it.rank: it for it in sorted(candidates, key=_weight)}
        if len(by_rank) > 1:
            by_rank.pop(None, None)
        return sorted(by_rank.values(), key=lambda process: process.rank or 0)


def _takes_steps(process: Process) -> bool:
    steps = process.steps
    return steps is not None and (not process.worker or steps.source == kinds.BY_OPTIMIZER)


def _weight(process: Process) -> tuple[int, bool, float]:
    strength = kinds.STEP_SOURCES.index(process.steps.source) if process.steps else -1
    in_user_code = sum(site.seconds for site in process.sites if site.stack) / process.count
    return strength, any(site.stack for site in process.sites), in_user_code
