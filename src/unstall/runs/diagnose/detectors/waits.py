"""Time in which the program has nothing to run: it waits for a disk, a peer or its workers."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.causes import Cause
from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.render.wording import percent
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import BROAD_SHARE, LIKELY_SHARE, Diagnosis, brief
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample, seconds_of

FEWEST_RUNS = 4
MANY_POOLS = 20
BRIEF_POOL = 0.05
"""Seconds. joblib sleeps for 10 ms between its looks at the workers."""
MOSTLY_IDLE = 0.5
COMMIT_SHARE = 0.1
_POOLS = ("multiprocessing.*", "concurrent.futures.*", "joblib.*")
_QUEUES = ("queue.*", "threading.*")
_WRITES = ("commit", "flush", "write", "execute", "executemany", "dump", "save", "savez", "to_csv")


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.heavy_lines:
        own = [it for it in line.samples if not it.is_queued]
        if not own or any(it.site.detail.name == kinds.COLLECTIVE for it in own):
            continue
        if line.share_in(["*.dataloader*", "tensorflow.python.data.*", "*keras*.fit"]) > 0.5:
            continue  # The hooks on loaders count these waits.
        found = _for_workers(line, own) if line.share_in(_POOLS) > 0.5 else _in_a_loop(line, own)
        if found is not None:
            yield found


def _for_workers(line: Line, samples: list[Sample]) -> Diagnosis | None:
    helpers = [it for it in line.profile.samples if it.is_helper]
    working = sum(it.seconds / it.weight for it in helpers if it.weight)
    waited = sum(it.seconds for it in line.profile.main_samples if it.is_in(_POOLS))
    is_seen = any(it.worker for it in line.profile.trace.processes) or bool(helpers)
    is_library_work = any(it.is_in(["sklearn.*", "datasets.*"]) for it in samples)
    each = seconds_of(samples) / line.runs
    if (
        line.runs >= MANY_POOLS
        and each < BRIEF_POOL
        and line.share_in(["joblib.*._retrieve", "joblib.*._terminate*"]) > 0.5
    ):
        return Diagnosis(
            "contention",
            line.stack,
            samples,
            f"each small call starts workers and polls them, for {brief(each)}, {line.how_often}",
            "set `n_jobs=1` for these calls, or pass more at once",
            line.heaviest,
            BROAD_SHARE,
            line.profile.sources.setting(line.profile.trace.paths, ["n_jobs"], unless=(1,)),
        )
    if not is_seen or is_library_work or working > 0.5 * waited or _workers_are_busy(line, waited):
        return None
    return Diagnosis(
        "contention",
        line.stack,
        samples,
        f"{percent(1 - working / waited)} of this time goes into starting workers and handing "
        "work over, not into the tasks",
        "send larger tasks (`chunksize`) and less data, keep one pool, or do the work in place",
        line.heaviest,
        BROAD_SHARE,
    )


def _workers_are_busy(line: Line, waited: float) -> bool:
    """A library's function that is given to a pool leaves no line of the user's in the workers."""
    sites = (
        it for process in line.profile.trace.processes if process.worker for it in process.sites
    )
    plumbing = ("", kinds.IMPORTING, "multiprocessing", "concurrent", "joblib", "queue")
    return (
        sum(it.seconds - it.asleep for it in sites if it.detail.name not in plumbing) > waited / 2
    )


def _is_in_a_loaders_worker(line: Line, samples: list[Sample]) -> bool:
    waits = (it for process in line.profile.trace.leaders for it in process.sites)
    has_workers = any(it.kind == kinds.DATA and it.detail.workers for it in waits)
    return has_workers and all(it.is_helper for it in samples)


def _in_a_loop(line: Line, samples: list[Sample]) -> Diagnosis | None:
    is_repeated = line.profile.sources.nearest_loop(line.stack) or line.is_called_by_a_library
    is_write = any(syntax.callee_of(it) in _WRITES for it in line.calls)
    commits = isinstance(line.statement, ast.With) and _commits(line)
    is_recording = line.phase is Phase.LOGGING and line.share_in(["*lightning*"]) > 0.5
    is_output = (line.phase in (Phase.SAVING, Phase.LOGGING) and not is_recording) or is_write
    if line.runs < FEWEST_RUNS or not is_repeated:
        return None
    if line.idle_share < MOSTLY_IDLE and not commits and not (is_output and line.runs >= 20):
        return None
    each = f"{brief(seconds_of(samples) / line.runs)}, {line.how_often}"
    cause: Cause = "blocking-io"
    least_share = LIKELY_SHARE
    if commits or any(syntax.callee_of(it) == "commit" for it in line.calls):
        evidence, least_share = f"each commit waits for the disk: {each}", COMMIT_SHARE
        remedy = "commit many rows at once, on an interval or at the end"
    elif line.idle_share < MOSTLY_IDLE:
        evidence, least_share = f"the loop stops to write, for {each}", BROAD_SHARE
        remedy = "gather the records and write them together, or write less often"
    elif _polls(line):
        cause, evidence = "contention", f"the loop polls, and sleeps for {each}"
        remedy = "block on the queue, event or future itself, which wakes as soon as it is ready"
    elif line.phase is Phase.INPUT and _is_in_a_loaders_worker(line, samples):
        return None  # It is in the background already, and the loader's own finding leads here.
    elif line.phase is Phase.INPUT or line.share_in(_QUEUES) > 0.5:
        cause, evidence = "input-wait", f"the loop has nothing to do until its data comes: {each}"
        remedy = "fetch the next ones in the background, several at once, while this one is used"
    elif line.share_in(["subprocess.*"]) > 0.5 or line.has_call_of(["os.system", "os.popen"]):
        cause, evidence = "contention", f"a process is started and awaited for each item: {each}"
        remedy = "give one process many items, run several at once, or use a library in this one"
    elif line.has_call_of(["time.sleep"]):
        evidence = f"the loop sleeps here for {each}"
        remedy = "remove the pause, take it once for many items, or overlap it with other work"
    else:
        evidence = f"the loop waits here with nothing to run, for {each}"
        remedy = "ask for many items at once, or overlap the waits with a pool of threads"
    return Diagnosis(cause, line.stack, samples, evidence, remedy, line.heaviest, least_share)


def _commits(line: Line) -> bool:
    return any(it.value.type == "sqlite3.Connection" for it in line.names.values())


def _polls(line: Line) -> bool:
    loop = next(iter(line.tree.loops(line.place.line)), None)
    if not isinstance(loop, ast.While) or not line.has_call_of(["time.sleep"]):
        return False
    is_guarded = isinstance(line.tree.parent(line.statement or loop), ast.If | ast.ExceptHandler)
    return is_guarded or len(loop.body) <= 2
