"""Waste that shows in what a model is given: padding, and a prefix that is run again."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.frameworks import trainers
from unstall.frameworks.phases import Phase
from unstall.render.wording import percent
from unstall.runs.diagnose.diagnosis import BROAD_SHARE, Diagnosis, described
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample
from unstall.runs.traces.looks import ModelInput

FEWEST_LOOKS = 3
MOSTLY = 0.5
RAGGED = 0.75
"""Batches of mixed lengths are often half padding, so that takes more to be worth a change."""
_MODEL_WORK = (Phase.FORWARD, Phase.EVALUATION)


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for record in (it for process in profile.trace.leaders for it in process.looks.inputs):
        if record.seen >= FEWEST_LOOKS and record.stack:
            yield from _prefix_again(profile, record)
            yield from _padding(profile, record)


def _work_on(profile: Profile, record: ModelInput) -> list[Sample]:
    depth = len(record.stack)
    under = (it for it in profile.main_samples if it.stack[-depth:] == record.stack)
    samples = [it for it in under if profile.phases.of(it) in _MODEL_WORK]
    is_trained = record.with_gradients > record.seen / 2
    return samples + (profile.in_phase(Phase.BACKWARD) if is_trained else [])


def _prefix_again(profile: Profile, record: ModelInput) -> Iterator[Diagnosis]:
    # Training batches of varied lengths shrink as often as they grow.
    samples = _work_on(profile, record)
    trains = record.with_gradients and profile.in_phase(Phase.BACKWARD)
    if record.grew < max(FEWEST_LOOKS, 1.5 * record.shrank, record.seen / 2) or trains:
        return
    is_generated = any(it.is_in(["transformers.generation.*"]) for it in samples)
    loop = profile.sources.nearest_loop(record.stack)
    if not is_generated and (loop is None or not profile.line(record.stack[0]).feeds_itself(loop)):
        return
    yield Diagnosis(
        "quadratic-growth",
        record.stack,
        samples,
        "the model runs over the whole sequence so far for each new position; its last input was "
        + described(record.value),
        "pass `use_cache=True`"
        if is_generated
        else "keep the keys and values, or the hidden state, and feed only the newest position",
        origins=profile.sources.setting(profile.trace.paths, trainers.CACHE_OPTIONS),
    )


def _padding(profile: Profile, record: ModelInput) -> Iterator[Diagnosis]:
    beyond_longest, of_any = record.padding / record.seen, record.any_padding / record.seen
    if beyond_longest < MOSTLY and of_any < RAGGED:
        return
    remedy = "group sequences of like length into a batch (`LengthGroupedSampler`), or pack them"
    if beyond_longest >= MOSTLY:
        remedy = (
            'pad each batch only to its longest sequence (`padding="longest"`, in the collator)'
        )
    yield Diagnosis(
        "slow-path",
        record.stack,
        _work_on(profile, record),
        f"{percent(of_any)} of what the model is given is padding: a batch is "
        + described(record.value),
        remedy,
        least_share=BROAD_SHARE,
        origins=profile.sources.setting(profile.trace.paths, trainers.PADDING_OPTIONS),
    )
