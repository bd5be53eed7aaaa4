"""From a trace to its report."""

from __future__ import annotations

from dataclasses import replace

from unstall import checking
from unstall.errors import UsageError
from unstall.finding import IMPACT_RANK, Finding, Measured
from unstall.report import Note, Report, Section
from unstall.runs.diagnose import as_data, notes, stand_in
from unstall.runs.diagnose.claims import Claims
from unstall.runs.diagnose.joining import join
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.sections import Sections
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.diagnose.verdicts import with_diagnoses
from unstall.runs.traces.model import Trace
from unstall.settings.files import SettingsResolver


def diagnose(trace: Trace, settings: SettingsResolver, command: str = "run") -> Report:
    """The findings of every impact, with the sections that say where the time went."""
    sources = SourceLines(trace)
    static = _check(trace, sources, settings)
    if trace.stood_in and trace.processes:
        report = _of_stand_in(trace, sources, static, settings, command)
    else:
        report = _of_measurements(trace, sources, static, settings, command)
    findings = tuple(map(sources.in_cells, report.findings))
    report = replace(report, findings=findings, facts=notes.facts(trace), contents=sources.contents)
    return _with_device(report, trace, settings) if trace.device_traces else report


def _of_stand_in(
    trace: Trace, sources: SourceLines, static: Report, settings: SettingsResolver, command: str
) -> Report:
    found = stand_in.findings(trace, sources, static.findings)
    selected = (it for it in found if checking.is_selected(it, settings))
    endings = "\n".join(notes.endings(trace, sources))
    events = as_data.events(trace, sources)
    return Report(
        command,
        tuple(
            sorted(
                selected, key=lambda it: (-IMPACT_RANK[it.impact], -_calls(it), it.path, it.line)
            )
        ),
        trace.skipped,
        _stats(trace),
        warnings=(*notes.warnings(trace, sources), *stand_in.warnings(trace), *static.warnings),
        sections=(*([Note(endings)] if endings else ()), *stand_in.sections(trace, sources)),
        data={
            "launches": as_data.launches(trace),
            "events": [{**it, "seconds": None, "share": None} for it in events],
            "stand_in": stand_in.data(trace),
        },
    )


def _calls(finding: Finding) -> int:
    return (finding.measured and finding.measured.calls) or 0


def _with_device(report: Report, trace: Trace, settings: SettingsResolver) -> Report:
    """What idles the device comes first, as the host's time matters only as far as it does that."""
    from unstall.runs.diagnose.device.reporting import diagnose_device

    device = diagnose_device(trace.device_traces, settings, run=trace)
    known = {(it.path, it.line, it.cause) for it in device.findings if it.impact != "low"}
    others = (it for it in report.findings if (it.path, it.line, it.cause) not in known)
    return replace(
        report,
        findings=tuple(sorted((*device.findings, *others), key=lambda it: it.impact == "low")),
        skipped=(*report.skipped, *device.skipped),
        warnings=(*report.warnings, *device.warnings),
        sections=(*report.sections, *device.sections),
        data={**report.data, **device.data},
    )


def _of_measurements(
    trace: Trace, sources: SourceLines, static: Report, settings: SettingsResolver, command: str
) -> Report:
    profile = Profile(trace, sources)
    found = join(profile, static.findings) if trace.processes else []
    found = [it for it in found if checking.is_selected(it.finding, settings)]
    found = with_diagnoses(profile, found, lambda it: checking.is_selected(it, settings))
    findings = tuple(sorted((it.finding for it in found), key=lambda it: _cost_order(it, profile)))
    warnings = (*notes.warnings(trace, sources), *static.warnings, *profile.failures)
    report = Report(command, findings, trace.skipped, warnings=warnings)
    endings = list(notes.endings(trace, sources))
    opening: list[Section] = [Note("\n".join(endings))] if endings else []
    if not trace.processes:
        return replace(report, sections=tuple(opening))
    claims = Claims(it.without_helpers() if it.is_a_symptom else it for it in found)
    sections = Sections(profile, claims)
    return replace(
        report,
        stats=_stats(trace),
        verdict=notes.verdict(profile, claims),
        sections=(*opening, Note(notes.overview(profile)), *sections),
        data=as_data.of_run(profile, claims),
    )


def _stats(trace: Trace) -> dict[str, int | float]:
    leader = trace.leaders[0]
    return {
        "seconds": leader.seconds,
        "steps": leader.steps.count if leader.steps else 0,
        "processes": sum(process.count for process in trace.processes),
    }


def _check(trace: Trace, sources: SourceLines, settings: SettingsResolver) -> Report:
    """What `check` says of the files that ran. Its failure must not cost the measurements."""
    scripts = (path for path in trace.paths if path.endswith((".py", ".ipynb")))
    files = [sources.root / path for path in scripts if sources.is_readable(path)]
    if not files:
        return Report("check")
    try:
        plan = checking.plan(files, settings, force_exclude=True, contents=sources.contents)
        report = checking.analyse(plan)
    except UsageError:
        raise
    except Exception as error:
        warning = f"the code could not be checked ({error!r}), so these findings rest on the trace"
        return Report("check", warnings=(warning,))
    lost = {sources.shown(it) for it in sources.changed if not sources.is_readable(it)}
    found = (it for it in report.findings if it.path not in lost)
    return Report("check", tuple(map(sources.through_cells, found)))


def _cost_order(finding: Finding, profile: Profile) -> tuple[bool, float, int, str, int]:
    """A share of the memory weighs as much as that share of the time."""
    measured = finding.measured or Measured()
    cost = measured.seconds or (measured.share or 0.0) * profile.seconds
    return finding.impact == "low", -cost, -IMPACT_RANK[finding.impact], finding.path, finding.line
