"""One module per kind of evidence. Each proposes diagnoses, and `verdicts` weighs them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from unstall.runs.diagnose.detectors import (
    constants,
    copies,
    discarded,
    frozen,
    growth,
    memory,
    model_inputs,
    model_search,
    per_item,
    repeats,
    searches,
    slow_paths,
    threads,
    trainers,
    twins,
    unused,
    waits,
)
from unstall.runs.diagnose.diagnosis import Diagnosis
from unstall.runs.diagnose.profile import Profile

Detector = Callable[[Profile], Iterable[Diagnosis]]
DETECTORS: tuple[Detector, ...] = (
    trainers.wasteful_options,
    constants.detect,
    model_inputs.detect,
    growth.self_joins,
    searches.detect,
    growth.rising_costs,
    unused.unread_results,
    repeats.detect,
    frozen.detect,
    model_search.detect,
    memory.detect,
    slow_paths.detect,
    twins.detect,
    discarded.detect,
    copies.detect,
    waits.detect,
    per_item.detect,
    threads.detect,
    trainers.own_evaluation,
    trainers.starved_inputs,
)
"""The more particular the evidence, the earlier: the first to explain some time keeps it."""
