"""The projects that an editor has open, with their unsaved text. One thread uses it at a time."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from unstall import checking
from unstall.engine.project import Engine, tuned_interpreter
from unstall.finding import Finding
from unstall.fixing.api import apply_fixes, plan_fixes
from unstall.rewrite.known import Known
from unstall.runs.diagnose import syntax
from unstall.settings.files import FILE_NAMES, SettingsResolver
from unstall.source import read


class Action(NamedTuple):
    title: str
    finding: Finding
    path: Path
    before: str
    after: str
    is_preferred: bool = False


class Session:
    def __init__(self) -> None:
        self._texts: dict[Path, str] = {}
        self._findings: dict[Path, list[Finding]] = {}
        self._broken: set[Path] = set()
        """The open files that do not parse. Their engines hold their last version that did."""
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._settings = SettingsResolver()
        self._engines: dict[Path, Engine] = {}
        """By the project's root."""
        self._homes: dict[Path, Engine | None] = {}
        """For each open file; None for one that the settings exclude."""

    def update(self, changes: Mapping[Path, str | None]) -> dict[Path, list[Finding]]:
        """Take each file's text, or for None what is on disk. Gives the open files' findings."""
        for path, text in changes.items():
            self._texts.pop(path, None)
            self._broken.discard(path)
            if text is not None:
                self._texts[path] = text
        if any(path.name in FILE_NAMES for path in changes):
            self._close()
        touched = {it for path in changes for it in self._take(path)}
        for path in self._texts.keys() - self._homes.keys():
            self._homes[path] = self._open(path)
            touched.add(self._homes[path])
        for engine in filter(None, touched):
            self._check(engine)
        self._findings = {
            path: [] if path in self._broken else self._findings.get(path, [])
            for path in self._texts
        }
        return self._findings

    def _close(self) -> None:
        for engine in self._engines.values():
            engine.close()
        self._findings.clear()
        self._start_afresh()

    def _take(self, path: Path) -> Iterator[Engine | None]:
        """An edit to a file that no engine has yet is taken when it is opened."""
        content = _encoded(self._texts[path]) if path in self._texts else None
        for root, engine in self._engines.items():
            is_known = path in engine.files
            is_new = path.suffix == ".py" and path.is_relative_to(root)
            if content is None and not path.is_file():
                if is_known:
                    engine.remove(path)
                    yield engine
            elif content is not None:
                if is_known and self._draft(engine, path, content):
                    yield engine
            elif is_known or (is_new and self._is_wanted(path)):
                engine.edit(path, None)
                yield engine
        if content is None:
            self._homes.pop(path, None)

    def _draft(self, engine: Engine, path: Path, content: bytes) -> bool:
        if not (parses := engine.draft(path, content)):
            self._broken.add(path)
        return parses

    def _is_wanted(self, path: Path) -> bool:
        return not checking.is_excluded(path, self._settings)

    def _open(self, path: Path) -> Engine | None:
        contents = {it: _encoded(text) for it, text in self._texts.items()}
        plan = checking.plan([path], self._settings, force_exclude=True, contents=contents)
        if not plan.projects:
            return None
        root = plan.projects[0].root
        if root not in self._engines:
            self._engines[root] = checking.Checker(plan, jobs=1).engine_for(path)
        self._draft(self._engines[root], path, contents[path])
        return self._engines[root]

    def _check(self, engine: Engine) -> None:
        if not engine.is_live:
            # What was frozen below is now garbage, and this report is slow in any case.
            gc.unfreeze()
            gc.collect()
        own = [path for path, home in self._homes.items() if home is engine]
        report = checking.hide_minor(engine.report(own), self._settings)
        self._findings.update({path: [] for path in own})
        for finding in report.findings:
            path = checking.absolute(finding.path)
            if path in own and checking.is_selected(finding, self._settings):
                self._findings[path].append(finding)
        # A full collection would walk millions of objects, in the middle of some later edit.
        gc.freeze()

    def actions(self, path: Path, first: int, last: int) -> list[Action]:
        """For the findings on these lines."""
        engine = self._homes.get(path)
        found = [
            it for it in self._findings.get(path, ()) if it.line <= last and first <= it.end_line
        ]
        if engine is None or not found:
            return []
        with tuned_interpreter():
            return [*self._fixes(engine, found), *(self._suppression(path, it) for it in found)]

    def _fixes(self, engine: Engine, found: Sequence[Finding]) -> Iterator[Action]:
        contents = {it: _encoded(text) for it, text in self._texts.items()}
        for finding in found:
            for fix in plan_fixes(
                [finding], lambda it: Known(engine.analysis, engine.modules[it]), contents
            ):
                applied, offer = apply_fixes([fix]), fix.finding.fix
                is_safe = offer is not None and offer.safety == "safe"
                what = (offer and offer.description) or finding.help
                before, after = (
                    it[fix.path].decode(fix.document.source.encoding, "replace")
                    for it in (applied.originals, applied.contents)
                )
                title = f"unstall: {what}" + ("" if is_safe else " (unsafe)")
                yield Action(title, finding, fix.path, before, after, is_safe)

    def _suppression(self, path: Path, finding: Finding) -> Action:
        """Above the statement, where no string or continued line can swallow it."""
        text = self._texts[path]
        tree = syntax.Tree(read.parse(read.decode(path.name, _encoded(text))))
        statement = tree.statement(finding.line)
        lines = text.encode(errors="replace").splitlines(keepends=True)
        number = (statement.lineno if statement else finding.line) - 1
        line = lines[number]
        indent, end = line[: len(line) - len(line.lstrip())], b"\r\n" if "\r\n" in text else b"\n"
        lines.insert(number, indent + f"# unstall: ignore[{finding.rule}]".encode() + end)
        title = f"unstall: ignore {finding.rule} here"
        return Action(title, finding, path, text, b"".join(lines).decode())


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
