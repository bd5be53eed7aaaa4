"""Decide from the trace alone whether a line's events are a stall.

Each test asks for evidence that the work is repeated, avoidable and noticeable, because a false
alarm costs more than a miss.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unstall.causes import Cause
from unstall.finding import Impact
from unstall.probe import kinds
from unstall.render.wording import duration, percent, size
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.model import Detail, Process, Site
from unstall.runs.traces.totals import Total

NEGLIGIBLE_SHARE = 0.01
NOTICEABLE_SHARE = 0.05
DOMINANT_SHARE = 0.2
EVERY_STEP = 0.5
"""Events per step from which they are paid on most steps."""
MANY = 8
"""More repeats than folds or shards usually account for."""
A_FEW_VALUES = 4
BIG_BYTES = 1 << 20
HUGE_BYTES = 16 << 20
BIG_TASK_BYTES = 256 << 10
SLOW_BATCH_SECONDS = 0.005
STARVED_SHARE = 0.3
SEVERAL_READS = 3
SEVERAL_STARTS = 3
ELEMENTWISE_READS = 64
_SCALAR_READS = ("item", "asscalar", "__float__", "__int__", "__index__", "__bool__")
_TRAINING = (kinds.BY_OPTIMIZER, kinds.BY_SESSION)


@dataclass(frozen=True, slots=True)
class Judgement:
    rule: str
    impact: Impact
    message: str
    help: str
    cause: Cause | None = None


def judge(total: Total, sources: SourceLines) -> Judgement | None:
    if total.kind == kinds.READ:
        return _reads(total, sources)
    test = _TESTS.get(total.kind)
    return test(total) if test else None


def is_on_cpu(reads: Total) -> bool:
    return all(site.detail.device == "cpu" for _, site in reads.parts)


def is_lone_on_cpu(reads: Total) -> bool:
    """A read or two per step is how every loop reports its loss, and on a CPU it is free."""
    in_phases = (_per_step_of_its_phase(*part) for part in reads.parts)
    is_lone = max(reads.every_step or 0.0, sum(in_phases) / len(reads.processes)) < SEVERAL_READS
    return is_on_cpu(reads) and is_lone


def _per_step_of_its_phase(process: Process, site: Site) -> float:
    if process.steps is None or not _fills_a_phase(process, site):
        return 0.0
    return site.calls / process.steps.count_between(site.first, site.last)


def is_every_step(total: Total) -> bool:
    per_step = total.per_step
    if per_step is None:
        return total.calls_per_process >= MANY
    return bool(total.every_step) or any(_fills_a_phase(*part) for part in total.parts)


def _fills_a_phase(process: Process, site: Site) -> bool:
    """A job of several phases can pay on every step of one, and on none of the others."""
    steps = process.steps.count_between(site.first, site.last) if process.steps else 0
    is_frequent = site.calls >= EVERY_STEP * steps and not process.is_periodic(site)
    return steps >= 2 * MANY and is_frequent


def recompiled(compiles: Total) -> Detail:
    """The function that was most often compiled again, and why."""
    again = tuple(part for part in compiles.parts if part[1].detail.again)
    return Total(again or compiles.parts).detail


def _by_share(total: Total) -> Impact:
    return "high" if total.share >= DOMINANT_SHARE else "medium"


def _is_costly_every_step(total: Total) -> bool:
    is_repeated = total.calls_per_process >= MANY and is_every_step(total)
    return is_repeated and total.share >= NOTICEABLE_SHARE


def _is_costly_in_a_loop(total: Total) -> bool:
    """Also in a loop of its own, before or after the steps."""
    is_dominant = total.calls_per_process >= MANY and total.share >= DOMINANT_SHARE
    return is_dominant or _is_costly_every_step(total)


def _sessions(total: Total) -> Judgement | None:
    if not _is_costly_in_a_loop(total):
        return None
    message = "a Session is opened again and again"
    remedy = "build the graph and the Session once and reuse them"
    return Judgement("session-in-loop", _by_share(total), message, remedy)


def _graph_growth(total: Total) -> Judgement | None:
    if total.repeats <= A_FEW_VALUES or total.share < NOTICEABLE_SHARE:
        return None
    message = f"the graph grew here between {total.repeats:,} of the session's runs"
    remedy = "build these ops once, before the loop, and feed what changes through a placeholder"
    return Judgement("graph-growth-in-loop", _by_share(total), message, remedy)


def _loads(total: Total) -> Judgement | None:
    is_mostly_repeats = total.repeats >= max(A_FEW_VALUES, total.calls / 2)
    if not is_mostly_repeats or total.share < NOTICEABLE_SHARE:
        return None
    message = f"`{total.detail}` read the same, unchanged file again {total.repeats:,} times"
    is_costly = is_every_step(total) or total.share >= DOMINANT_SHARE
    impact = _by_share(total) if is_costly else "low"
    return Judgement("model-load-in-loop", impact, message, "load it once and keep the result")


def _saves(total: Total) -> Judgement | None:
    is_training = any(it.steps and it.steps.source in _TRAINING for it in total.processes)
    if not is_training or not _is_costly_every_step(total):
        return None
    how_often = "every step" if (total.per_step or 1.0) > 0.9 else "every few steps"
    message = f"`{total.detail}` writes a checkpoint {how_often}"
    return Judgement("save-every-step", _by_share(total), message, "save every so many steps")


def _predictions(total: Total) -> Judgement | None:
    if not _is_costly_in_a_loop(total):
        return None
    message = "`predict` sets up a whole input pipeline for a single batch, again and again"
    remedy = "call `predict_on_batch`, or gather the inputs and call `predict` once"
    return Judgement("predict-in-loop", _by_share(total), message, remedy)


def _compiles(total: Total) -> Judgement | None:
    again = [(it, site) for it, site in total.parts if site.detail.again]
    processes = sum(process.count for process in total.processes)
    if total.kind == kinds.OP_COMPILE and _is_rebuilt(total):
        message = f"functions are built and compiled again, {total.calls:,} times"
        remedy = "build and compile the model once, and change its settings in place"
        return Judgement("compile-in-loop", _by_share(total), message, remedy)
    share = total.share * sum(site.seconds for _, site in again) / (total.seconds or 1.0)
    fewest = SEVERAL_STARTS if share >= 2 * DOMINANT_SHARE else A_FEW_VALUES
    if sum(site.calls for _, site in again) < fewest * processes:
        return None
    # Building a model compiles many things on one line, but only before the steps settle.
    if total.per_step == 0 and not any(site.calls > MANY for _, site in again):
        return None
    if total.share < NOTICEABLE_SHARE or (
        total.kind == kinds.OP_COMPILE and not _never_settles(total)
    ):
        return None
    detail = recompiled(total)
    name, cause = detail.name, detail.reason
    impact = _by_share(total) if is_every_step(total) else "medium"
    if detail.again == kinds.FRESH:
        message = f"`{name}` is compiled again each time, because it is {cause}"
        remedy = "compile one function once, outside the loop, and pass what changes as arguments"
        return Judgement("compile-in-loop", impact, message, remedy)
    remedy = "pass it as a tensor, not as a Python value"
    if detail.what in ("shape", "length"):
        remedy = "pad or bucket it to a few fixed shapes"
    return Judgement("retrace", impact, f"`{name}` is compiled again because {cause}", remedy)


def _is_rebuilt(total: Total) -> bool:
    """A trainer that is set up again compiles a few large functions, long after warm-up."""
    fresh = [site for _, site in total.parts if site.detail.again == kinds.FRESH]
    share = total.share * sum(it.seconds for it in fresh) / (total.seconds or 1.0)
    return share >= DOMINANT_SHARE and max(it.calls for it in fresh) >= SEVERAL_STARTS


def _never_settles(total: Total) -> bool:
    per_step = total.per_step
    is_after_warmup = per_step is not None and per_step >= EVERY_STEP
    return total.calls_per_process >= 4 * MANY or (is_after_warmup and total.calls >= 2 * MANY)


def _embedded(total: Total) -> Judgement | None:
    each = total.bytes / max(total.calls, 1)
    if each < BIG_BYTES:
        return None
    impact: Impact = "medium" if total.share >= NOTICEABLE_SHARE else "low"
    message = f"{size(each)} of data is embedded in {total.detail}"
    remedy = "feed the data, pass it as an argument, or pass the name of the file that holds it"
    return Judgement("embedded-data", "high" if each >= HUGE_BYTES else impact, message, remedy)


def _pickled(total: Total) -> Judgement | None:
    each = total.bytes / max(total.calls, 1)
    if total.repeats < max(A_FEW_VALUES, total.calls / 2) or each < BIG_TASK_BYTES:
        return None
    message = f"the same {size(each)} of data is pickled into every task"
    remedy = "send it once per worker, through the pool's `initializer`, or pass its file's name"
    impact = _by_share(total) if total.share >= NOTICEABLE_SHARE else "low"
    return Judgement("embedded-data", impact, message, remedy)


def steady_wait(waits: Total) -> tuple[float, float]:
    """Once warm, the mean wait for a batch, and the share of the steps' time that waits take."""
    stepping = [(it, site) for it, site in waits.parts if it.steps and it.steps.steady_count]
    steady = [site for it, site in stepping if it.per_step(site, site.calls, site.warmup_calls)]
    seconds = sum(site.seconds - site.warmup_seconds for site in steady)
    batches = sum(site.calls - site.warmup_calls for site in steady)
    whole = sum(it.steps.end - it.steps.steady_start for it in waits.processes if it.steps)
    return (seconds / batches, min(seconds / whole, 1.0)) if batches and whole else (0.0, 0.0)


def _data_waits(total: Total) -> Judgement | None:
    wait, share = steady_wait(total)
    if total.calls_per_process < MANY or wait < SLOW_BATCH_SECONDS or share < STARVED_SHARE:
        return None
    if total.share < 2 * NOTICEABLE_SHARE:
        return None  # The steps are starved, but they are a small part of this job.
    message = f"each batch is awaited for {duration(wait)}, {percent(share)} of the steps' time"
    remedy = "prepare batches in parallel and ahead of time, or make each cheaper to prepare"
    if total.detail.workers is not None:
        remedy = f"raise `num_workers` (the loader has {total.detail}), or make a sample cheaper"
    remedy = with_caution(remedy, total)
    return Judgement("loader-config", "high" if share >= 0.5 else "medium", message, remedy)


def with_caution(remedy: str, waits: Total) -> str:
    """A second worker on a stream that is not split repeats the data, and nothing says so."""
    if waits.detail.is_stream and (waits.detail.workers or 0) < 2:
        return (
            f"{remedy}. The dataset is a stream: unless it splits itself among the workers, as "
            "with `get_worker_info()`, each worker gives every sample"
        )
    return remedy


def _worker_starts(total: Total) -> Judgement | None:
    if total.calls_per_process < SEVERAL_STARTS or total.share < 2 * NOTICEABLE_SHARE:
        return None
    message = "the loader's workers are started again for every pass"
    remedy = "set `persistent_workers=True`"
    return Judgement("loader-config", _by_share(total), message, remedy, "contention")


def _reads(total: Total, sources: SourceLines) -> Judgement | None:
    if total.calls_per_process < MANY or not is_every_step(total):
        return None
    if all(process.worker and process.steps is None for process in total.processes):
        return None
    method = total.detail.name
    # An event that is the only clock there is happens once per step by definition.
    per_step = total.per_step or 1.0
    if (
        method in _SCALAR_READS
        and per_step >= ELEMENTWISE_READS
        and total.share >= NOTICEABLE_SHARE
    ):
        message = f"a tensor is read an element at a time, {per_step:,.0f} times per step"
        remedy = "call `tolist()` once, before the loop"
        return Judgement("elementwise-read", _by_share(total), message, remedy)
    # On a CPU nothing marks a device's tensors, so gradients or sheer repetition must stand in.
    on_cpu = is_on_cpu(total)
    is_device_work = total.detail.has_grad or per_step >= SEVERAL_READS
    if not (is_device_work if on_cpu else total.share >= NEGLIGIBLE_SHARE):
        return None
    if not sources.only_collects(total.place):
        return None
    message = f"`{method.strip('_')}` makes the host wait for the tensor in every step"
    impact: Impact = "low" if is_lone_on_cpu(total) else "medium"
    return Judgement(
        "sync-in-loop",
        impact,
        message,
        "sum on the device (detached, in float32), and read the sum once",
    )


_TESTS: Mapping[str, Callable[[Total], Judgement | None]] = {
    kinds.SESSION: _sessions,
    kinds.GRAPH_GROWTH: _graph_growth,
    kinds.LOAD: _loads,
    kinds.SAVE: _saves,
    kinds.PREDICT: _predictions,
    kinds.COMPILE: _compiles,
    kinds.OP_COMPILE: _compiles,
    kinds.EMBEDDED: _embedded,
    kinds.PICKLED: _pickled,
    kinds.DATA: _data_waits,
    kinds.WORKER_START: _worker_starts,
}
