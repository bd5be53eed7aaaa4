"""The sentences of a run's report: how it ended, what a step is, and what went unmeasured."""

from __future__ import annotations

import re
import shlex
import signal
import time
from collections.abc import Container, Iterator

from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.render.wording import duration, percent, plural, size
from unstall.runs.diagnose import breakdown, memory_use
from unstall.runs.diagnose.claims import Claims
from unstall.runs.diagnose.events import NOTICEABLE_SHARE
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import seconds_of
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.model import Launch, Process, Trace
from unstall.runs.traces.places import Place

_STEP_MEANINGS = {
    kinds.BY_OPTIMIZER: "an optimiser's update",
    kinds.BY_BATCH: "a batch",
    kinds.BY_SESSION: "a session's run",
    kinds.BY_MODEL: "a call of the model",
    kinds.BY_EVENT: "a pass through the code",
}
_MOST_POSITIONS = 8
_RECENT_SECONDS = 5.0
_OLDEST_TESTED = {
    "torch": "2.1",
    "jax": "0.4.30",
    "tensorflow": "1.15",
    "mxnet": "1.9",
    "paddle": "3.3",
}


def interrupted(trace: Trace) -> list[Process]:
    """The processes that did not reach their end, where the job as a whole did not."""
    if all(it.attached or (it.returncode == 0 and not it.timed_out) for it in trace.launches):
        return []
    stopped = [it for it in trace.processes if it.ending in ("running", "error") and it.position]
    return [it for it in stopped if not it.worker or it.stalled] or stopped


def is_going(trace: Trace) -> bool:
    """A live process rewrites its trace several times a second."""
    written = (it.started + it.seconds for it in trace.processes if it.ending == "running")
    is_fresh = time.time() - max(written, default=0.0) < _RECENT_SECONDS
    return is_fresh and any(it.ended is None for it in trace.launches)


def _recent_state(trace: Trace, sources: SourceLines) -> Iterator[str]:
    yield "The job is still going, and this report covers it so far."
    for process in trace.leaders[:_MOST_POSITIONS]:
        state = [f"is now at {_quoted(process.position[0], sources)}"] if process.position else []
        if steps := process.steps:
            since = max(steps.end - 2 * _RECENT_SECONDS, steps.marks[0][1])
            if count := steps.count_between(since, steps.end):
                state.append(f"lately takes {duration((steps.end - since) / count)} per step")
            if (pause := process.seconds - steps.end) > _RECENT_SECONDS:
                state.append(f"began its last step {duration(pause)} ago")
        if process.memory:
            state.append(f"holds {size(process.memory[-1][1])}")
        if state:
            yield f"{_name(process, trace)} {', '.join(state)}."


def endings(trace: Trace, sources: SourceLines) -> Iterator[str]:
    if is_going(trace):
        yield from _recent_state(trace, sources)
        return
    for launch in trace.launches:
        if ending := _ending(launch):
            yield f"On {launch.host}: {ending}" if len(trace.launches) > 1 else ending
    for process in interrupted(trace)[:_MOST_POSITIONS]:
        where = _quoted(process.position[0], sources)
        who = _name(process, trace)
        if process.error:
            yield f"{who} raised {process.error} at {where}."
        elif process.stalled:
            held = f"a native call that had held the GIL for {duration(process.stalled)}"
            yield f"{who} was at {where}, inside {held}."
        else:
            yield f"{who} was last seen at {where}."
    if trace.processes and memory_use.was_killed(trace):
        peak = size(memory_use.largest_process(trace).peak_memory)
        yield f"Its resident memory had reached {peak}."
    if any(process.ending == "steps" for process in trace.processes):
        yield "The program was stopped by --steps."


def _ending(launch: Launch) -> str:
    code = launch.returncode
    if launch.timed_out:
        return "The program was stopped by --timeout."
    if launch.attached:
        return f"Process {launch.pid} was watched from outside, which counts no steps or events."
    if code is None:
        return "The run has no recorded end: it is stuck, or unstall was killed with it."
    if code < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"The program was ended by {names.get(-code, f'signal {-code}')}."
    return f"The program exited with status {code}." if code else ""


def _name(process: Process, trace: Trace) -> str:
    if len(trace.processes) == 1:
        return "It"
    if process.worker:
        return f"Worker {process.pid}"
    return f"Process {process.pid}" if process.rank is None else f"Rank {process.rank}"


def _quoted(place: Place, sources: SourceLines) -> str:
    code = sources.quote(place)
    return f"{sources.name(place)} (`{code}`)" if code else sources.name(place)


def verdict(profile: Profile, claims: Claims) -> str:
    """What a reader should know first."""
    leader = profile.trace.leaders[0]
    ran = f"Ran for {duration(leader.seconds)}, at a peak of {size(_peak(profile.trace))}."
    own = profile.main_samples
    wasted = 1 - sum(map(claims.unexplained, own)) / (seconds_of(own) or 1.0) if own else 0.0
    if wasted >= NOTICEABLE_SHARE:
        return f"{ran} The findings account for {percent(wasted)} of the time after imports."
    phases = [it for it in breakdown.by_phase(profile) if it.phase is not Phase.OTHER]
    main = max(phases, key=lambda it: it.share, default=None)
    most = (
        f" Most of it is {main.phase.value}: {percent(main.share)}."
        if main and main.share > 0.5
        else ""
    )
    return f"{ran} No finding accounts for much of that time.{most}"


def _peak(trace: Trace) -> int:
    return memory_use.largest_process(trace).peak_memory


def facts(trace: Trace) -> tuple[tuple[str, str], ...]:
    """What was measured, when, and with what."""
    first = min(trace.launches, key=lambda it: it.started)
    versions = {name: it for process in trace.processes for name, it in process.versions.items()}
    hosts = sorted({it.host for it in trace.launches} | {it.host for it in trace.processes})
    found = {
        "Command": shlex.join(first.command),
        "Date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(min(max(first.started, 0), 1e11))),
        "Host": ", ".join(filter(None, hosts[:_MOST_POSITIONS]))
        + ", ..." * bool(hosts[_MOST_POSITIONS:]),
        "Commit": first.commit,
        "Versions": ", ".join(f"{name} {it}" for name, it in versions.items()),
    }
    return tuple(it for it in found.items() if it[1])


def of_steps(trace: Trace, sources: SourceLines) -> str:
    steps = trace.leaders[0].steps
    if steps is None:
        return "No steps were found."
    meaning = f"{_STEP_MEANINGS[steps.source]} at {sources.name(steps.stack[0])}"
    return f"{plural(steps.count, 'step')}, each {meaning}."


def overview(profile: Profile) -> str:
    trace, sources = profile.trace, profile.sources
    leader = trace.leaders[0]
    count = sum(process.count for process in trace.processes)
    processes = f" in {count:,} processes" if count > 1 else ""
    text = f"Ran for {duration(leader.seconds)}{processes}."
    if leader.import_seconds:
        text += f" Imports took {duration(leader.import_seconds)}, which lines' shares leave out."
    text, steps = f"{text}\n{of_steps(trace, sources)}", leader.steps
    if steps is None:
        return text
    if (steady := steps.steady_seconds_per_step) is None:
        return f"{text} Too few to tell warm-up from steady state."
    set_up = max(steps.marks[0][1] - leader.import_seconds_before(steps.marks[0][1]), 0.0)
    warmup = (
        f"{plural(steps.warmup - 1, 'step')} in {duration(steps.steady_start - steps.marks[0][1])}"
    )
    step = breakdown.of_a_step(profile, [leader])
    then = f"{duration(steady)} per step"
    if step.between_seconds >= NOTICEABLE_SHARE * steady * steps.steady_count and step.seconds:
        between = duration(step.between_seconds)
        then = f"{duration(step.seconds)} per step, and {between} in all between them"
    return f"{text}\nSet-up: {duration(set_up)}. Warm-up: {warmup}. Then {then}."


def _release(version: str) -> list[int]:
    return [int(it) for it in re.findall(r"\d{1,9}", version)[:3]]


def warnings(
    trace: Trace, sources: SourceLines, unused_frameworks: Container[str] = ()
) -> Iterator[str]:
    yield from trace.warnings
    if not trace.processes:
        yield (
            "nothing was measured: the command started no Python 3.7 or newer, or started it with "
            "-I, -E or -S, or with a PYTHONPATH of its own"
        )
    elif max(it.seconds for it in trace.processes) > 1 and not trace.paths:
        yield "no code of yours was seen running; for an installed package, use --include NAME"
    for name in sorted({it for process in trace.processes for it in process.included}):
        is_package = name.replace(".", "").isidentifier()
        if is_package and not any(name.replace(".", "/") in path for path in trace.paths):
            yield f"--include {name}: no such folder, and no package of that name was seen running"
    faults = {hook: error for it in trace.processes for hook, error in it.faults.items()}
    for hook, error in sorted(faults.items()):
        if hook.partition(".")[0] not in unused_frameworks:
            yield f"the probe's hook for {hook} failed ({error}), so its events may be missing"
    for name, version in sorted({it for each in trace.processes for it in each.versions.items()}):
        if name in _OLDEST_TESTED and _release(version) < _release(_OLDEST_TESTED[name]):
            yield (
                f"{name} {version} is older than any that the probe was tested with "
                f"({_OLDEST_TESTED[name]}), so its steps and events may be wrong"
            )
    states = {it.device_trace for it in trace.processes}
    if kinds.PROFILES_ITSELF in states and not trace.device_traces:
        yield (
            "--device-trace stepped aside, because the program runs a profiler itself; "
            "`unstall report` reads the trace that torch.profiler writes"
        )
    elif kinds.TOO_FEW_STEPS in states and not trace.device_traces:
        yield "--device-trace recorded nothing: it needs PyTorch, and a step or more after warm-up"
    for is_kept, remark in (
        (True, "and shown as they ran"),
        (False, "so their lines may have moved"),
    ):
        if changed := [it for it in sources.changed if sources.is_readable(it) == is_kept]:
            files = ", ".join(map(sources.shown, changed))
            yield f"changed or missing since the run, {remark}: {files}"
