"""Encode the ledger and the steps as the JSON of a trace file."""

from __future__ import annotations

import json

from . import frames, kinds, ledger, places, steps
from .looks import records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Encoder:
    def __init__(self, origin: float) -> None:
        self._origin = origin
        self._sequence = 0
        self._sites: dict[ledger.Counter, tuple[str, object, str]] = {}
        """Each counter's fixed text, and its whole text as of some count, to encode only news."""
        self._baseline: list[tuple[int, float, int]] | None = None

    def encode(self, fields: dict[str, Any]) -> bytes:
        self._sequence += 1
        clock = steps.main_clock()
        warm = clock.baseline if clock is not None and clock.baseline else None
        if warm is not self._baseline:
            self._baseline = warm
            self._sites.clear()
        baseline = warm or []
        sites = ",".join(
            self._site(counter, baseline[index] if index < len(baseline) else (0, 0.0, 0))
            for index, counter in enumerate(list(ledger.counters.values()))
            if counter.calls or counter.seconds
        )
        head = {
            "version": kinds.FORMAT_VERSION,
            "sequence": self._sequence,
            **fields,
            "faults": dict(ledger.faults),
            "steps": self._steps(clock) if clock is not None else None,
            "functions": list(frames.functions),
        }
        # A write that was cut short leaves an older sequence number at the end of the line.
        body = f'"sites":[{sites}],"looks":{_looks()}'
        return f'{_dumps(head)[:-1]},{body},"written":{self._sequence}}}'.encode()

    def _site(self, counter: ledger.Counter, warmup: tuple[int, float, int]) -> str:
        samples = counter if isinstance(counter, ledger.Samples) else None
        memory = samples and (samples.added, samples.kept, samples.at_peak)
        state = (counter.calls, counter.seconds, counter.quiet_steps, memory)
        fixed, encoded_state, text = self._sites.get(counter) or ("", None, "")
        if state != encoded_state:
            fixed = fixed or (
                f'{{"kind":"{counter.kind}","detail":{_dumps(_detail(counter))},'
                f'"stack":{_dumps(absolute(counter.stack))},'
                f'"first":{counter.first - self._origin:.6f},"warmup_calls":{warmup[0]},'
                f'"warmup_seconds":{warmup[1]:.6f},"warmup_bytes":{warmup[2]}'
            )
            text = (
                f'{fixed},"calls":{counter.calls},"repeats":{counter.repeats},'
                f'"seconds":{counter.seconds:.6f},"bytes":{counter.bytes},'
                f'"last":{counter.last - self._origin:.6f},"quiet_steps":{counter.quiet_steps}'
                f"{_sampled(samples) if samples else ''}}}"
            )
            self._sites[counter] = (fixed, state, text)
        return text

    def _steps(self, clock: steps.Clock) -> dict[str, Any]:
        marks = dict([*clock.marks, (clock.ticks, clock.last)])
        return {
            "source": clock.source,
            "stack": absolute(clock.stack),
            "ticks": clock.ticks,
            "warmup": clock.warmup,
            "cut_short": clock is steps.stopped_by,
            "marks": [(tick, round(at - self._origin, 6)) for tick, at in marks.items()],
        }


def _detail(counter: ledger.Counter) -> dict[str, Any]:
    detail = counter.detail
    return (
        {**detail, "queued_at": absolute(detail["queued_at"])} if "queued_at" in detail else detail
    )


def _sampled(samples: ledger.Samples) -> str:
    stretches = [(*key, round(seconds, 6)) for key, seconds in list(samples.stretches.items())]
    return (
        f',"asleep":{samples.asleep:.6f},"elsewhere":{samples.elsewhere:.6f},'
        f'"added":{samples.added},"kept":{samples.kept},"at_peak":{samples.at_peak},'
        f'"entries":{samples.entries},"stretches":{_dumps(stretches)}'
    )


def _looks() -> str:
    tables: dict[str, list[str]] = {}
    for record in list(records.records.values()):
        if not record._encoded:
            record._encoded = _dumps({**_public(record), "stack": absolute(record.stack)})
        tables.setdefault(record.table, []).append(record._encoded)
    return "{" + ",".join(f'"{name}":[{",".join(it)}]' for name, it in tables.items()) + "}"


def _public(record: object) -> dict[str, Any]:
    return {name: value for name, value in list(vars(record).items()) if value and name[0] != "_"}


def absolute(stack: places.Stack) -> list[tuple[str, int, str]]:
    return [(places.owners.absolute(path), line, function) for path, line, function in stack]


_dumps = json.JSONEncoder(separators=(",", ":"), default=_public).encode
