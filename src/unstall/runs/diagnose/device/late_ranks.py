"""Find the rank that the others wait for.

A collective ends on all its ranks at once, so it is shortest on the last to arrive. That needs no
common clock.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from unstall.frameworks import profiler_events as facts
from unstall.runs.diagnose.device.summary import Summary

MOSTLY = 0.6


class Lateness(NamedTuple):
    rank: Summary | None
    """None where they take turns."""
    seconds: float
    """What a rank loses, on average, with no other kernel to run."""
    share: float


def lateness(ranks: Sequence[Summary]) -> Lateness | None:
    members = defaultdict(list)
    for number, rank in enumerate(ranks):
        for group, collectives in rank.collectives.items():
            if not facts.POINT_TO_POINT.search(group):
                members[group].append((number, collectives))
    caused = defaultdict[int, float](float)
    for group_members in members.values():
        numbers, lists = zip(*group_members, strict=True)
        # Where a recording began or ended between two ranks' arrivals, they cannot be paired.
        if len(numbers) > 1 and len(set(map(len, lists))) == 1:
            for same in zip(*lists, strict=True):
                least = min(same)
                lost = sum(min(it.seconds - least.seconds, it.exposed_seconds) for it in same)
                caused[numbers[same.index(least)]] += lost
    whole = sum(caused.values())
    if not whole:
        return None
    latest, most = max(caused.items(), key=lambda it: it[1])
    is_one = most >= (MOSTLY if len(ranks) > 2 else (1 + MOSTLY) / 2) * whole
    seconds = most / (len(ranks) - 1) if is_one else whole / len(ranks)
    share = min(seconds / max(it.seconds for it in ranks), 1.0)
    return Lateness(ranks[latest] if is_one else None, seconds, share)
