"""Weigh the detectors' diagnoses, so that each stretch of time gets at most one cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from unstall.finding import Finding, Hop, Impact, Measured
from unstall.fixing.catalog import may_be_fixable
from unstall.render.wording import percent, size
from unstall.rules.catalog import MEASURED_RULE_NAMES, SUSPECT_RULE_NAMES
from unstall.runs.diagnose.claims import Claims, Found
from unstall.runs.diagnose.detectors import DETECTORS, Detector
from unstall.runs.diagnose.diagnosis import Diagnosis
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import seconds_of

FEWEST_SECONDS = 0.2
"""Twenty samples. Fewer give a share that is mostly chance."""
HIGH_SHARE = 0.35
WORTH_A_MENTION = 0.08
_RULE_OF_CAUSE = {"linear-search": "linear-lookup"}


def with_diagnoses(
    profile: Profile, found: Sequence[Found], is_wanted: Callable[[Finding], bool]
) -> list[Found]:
    if not profile.samples:
        return list(found)
    suspects = [it for it in found if it.finding.rule in SUSPECT_RULE_NAMES]
    found = [it for it in found if it.finding.rule not in SUSPECT_RULE_NAMES]
    claims = Claims(it for it in found if not it.is_a_symptom)
    diagnosed: list[Found] = []
    for detect in DETECTORS:
        for group in _by_function(it for it in _proposed(detect, profile) if it.stack):
            fresh = [
                it for it in group if it.memory_share or not claims.explain_most_of(it.samples)
            ]
            new = _found(profile, fresh) if fresh else None
            if (
                new is not None
                and is_wanted(new.finding)
                and not _is_known(new, (*found, *diagnosed))
            ):
                claims.add(new)
                diagnosed.append(new)
    return _with_suspects(list(_without_overlap(found, diagnosed)), suspects)


def _with_suspects(found: list[Found], suspects: Iterable[Found]) -> list[Found]:
    """A suspect stands for the time that nothing else explains.

    One that has a fix takes the place of a diagnosis that says the same, and keeps its evidence.
    """
    claims = Claims(it for it in found if not it.is_a_symptom)
    for suspect in sorted(suspects, key=lambda it: seconds_of(it.samples)):
        own = suspect.finding
        same = next((it for it in found if _says_the_same(it.finding, own)), None)
        if same and same.finding.rule in MEASURED_RULE_NAMES and may_be_fixable(own):
            told = same.finding
            merged = replace(own, impact=told.impact, message=told.message, measured=told.measured)
            found[found.index(same)] = replace(same, finding=merged)
        elif not (same and same.is_shown):
            if claims.explain_most_of(suspect.samples):
                suspect = replace(suspect, finding=replace(own, impact="low"))
            claims.add(suspect)
            found.append(suspect)
    return found


def _proposed(detect: Detector, profile: Profile) -> list[Diagnosis]:
    """One detector's failure must not cost the measurements of a long job."""
    try:
        return list(detect(profile))
    except Exception as error:
        name = detect.__module__.rpartition(".")[2]
        profile.failures.append(
            f"the diagnosis of {name} failed ({error!r}); this is a bug in unstall"
        )
        return []


def _by_function(diagnoses: Iterable[Diagnosis]) -> Iterable[list[Diagnosis]]:
    """Cost that is spread over a function's lines is one finding."""
    groups: defaultdict[object, list[Diagnosis]] = defaultdict(list)
    for it in diagnoses:
        groups[it.cause, it.remedy, it.stack[0][::2]].append(it)
    return groups.values()


def _is_known(new: Found, earlier: Iterable[Found]) -> bool:
    """A pattern's finding on the same line and of the same cause already says it."""
    return any(it.is_shown and _says_the_same(it.finding, new.finding) for it in earlier)


def _says_the_same(first: Finding, second: Finding) -> bool:
    overlaps = first.line <= second.end_line and second.line <= first.end_line
    return overlaps and (first.path, first.cause) == (second.path, second.cause)


def _without_overlap(found: Sequence[Found], diagnosed: Sequence[Found]) -> Iterator[Found]:
    shown = [it for it in diagnosed if it.is_shown]
    specific = Claims(it for it in (*found, *shown) if it.finding.cause != "input-wait")
    for it in found:
        if it.is_a_symptom and specific.explain_most_of(it.samples):
            yield replace(it, finding=replace(it.finding, impact="low"))
        elif it.is_shown or not any(_says_the_same(it.finding, new.finding) for new in shown):
            yield it
    symptoms = Claims(it for it in found if it.is_a_symptom)
    claims = Claims((*found, *shown))
    for it in diagnosed:
        if it.is_shown:
            if it.finding.cause != "input-wait" or not symptoms.explain_most_of(it.samples):
                yield it
        elif not claims.explain_most_of(it.samples):
            claims.add(replace(it, finding=replace(it.finding, impact="medium")))
            yield it


def _found(profile: Profile, group: list[Diagnosis]) -> Found | None:
    sources = profile.sources
    main = max(group, key=lambda it: round(profile.share(it.samples), 2))
    rule = _RULE_OF_CAUSE.get(main.cause, main.cause)
    samples = list(dict.fromkeys(sample for it in group for sample in it.samples))
    share, seconds = profile.share(samples), seconds_of(samples)
    is_noticeable = share >= WORTH_A_MENTION and seconds >= FEWEST_SECONDS
    if not (main.memory_share or is_noticeable):
        return None
    impact: Impact = "high" if (main.memory_share or share) >= HIGH_SHARE else "medium"
    if not main.memory_share and share < main.least_share:
        impact = "low"
    cost = f"{percent(share)} of the run"
    measured = Measured(seconds=seconds, share=share)
    if main.memory_share:
        cost = f"{percent(main.memory_share)} of the peak of {size(main.bytes / main.memory_share)}"
        measured = Measured(bytes=main.bytes, share=main.memory_share)
    place = main.stack[0]
    span = sources.span(place, node=main.node)
    others = dict.fromkeys(it.stack[0] for it in group if it.stack[0][:2] != place[:2])
    finding = Finding(
        rule,
        impact,
        sources.shown(place.path),
        span.line,
        span.column,
        span.end_line,
        f"{main.evidence}: {cost}",
        main.remedy,
        end_column=span.end_column,
        chain=(*sources.chain(main.stack), *main.origins),
        also=tuple(Hop("call", sources.shown(it.path), it.line, it.line) for it in others),
        measured=measured,
        scope=span.scope,
        cause=main.cause,
    )
    is_silenced = any(sources.silences(it, rule) for it in main.stack)
    return None if is_silenced else Found(finding, samples)
