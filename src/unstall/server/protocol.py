"""The Language Server Protocol, on pygls: diagnostics, code actions and inlay hints."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from unstall import checking
from unstall._version import __version__
from unstall.errors import UsageError
from unstall.finding import Finding, Hop
from unstall.server import costs
from unstall.server.session import Action, Session
from unstall.settings.files import FILE_NAMES

RUNS_CHECKED_EVERY = 2.0
_STACK_BYTES = 256 << 20
_SEVERITIES = {
    "high": types.DiagnosticSeverity.Warning,
    "medium": types.DiagnosticSeverity.Warning,
    "low": types.DiagnosticSeverity.Information,
}
_ROLES = {"loop": "repeated by this loop", "hook": "called again and again", "call": "called here"}
_T = TypeVar("_T")


class Server(LanguageServer):
    """The analysis has a thread of its own. Edits that come while it works are taken together."""

    def __init__(self) -> None:
        super().__init__("unstall", __version__)
        self.session = Session()
        self.uris: dict[Path, str] = {}
        self._analyst = ThreadPoolExecutor(1)
        self._changes: dict[Path, str | None] = {}
        self._turn = asyncio.Lock()
        self._last_error = ""

    async def analyse(self, work: Callable[..., _T], *args: Any) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._analyst, work, *args)

    async def change(self, changes: dict[Path, str | None]) -> None:
        self._changes |= changes
        async with self._turn:
            taken, self._changes = self._changes, {}
            if not taken:
                return
            versions = {
                it: self.workspace.get_text_document(it).version for it in self.uris.values()
            }
            try:
                findings = await self.analyse(self.session.update, taken)
            except UsageError as error:
                if str(error) != self._last_error:
                    self._last_error = str(error)
                    shown = types.ShowMessageParams(types.MessageType.Error, f"unstall: {error}")
                    self.window_show_message(shown)
                return
            self._last_error = ""
            for path, found in findings.items():
                if path in self.uris and path not in self._changes:
                    uri = self.uris[path]
                    self.publish(uri, [self.diagnostic(it, uri) for it in found], versions.get(uri))

    async def settled(self) -> None:
        async with self._turn:
            pass

    def publish(self, uri: str, diagnostics: list[types.Diagnostic], version: int | None) -> None:
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri, diagnostics, version)
        )

    def lines_of(self, uri: str) -> list[str]:
        return [it.rstrip("\r\n") for it in _split(self.workspace.get_text_document(uri).source)]

    def position(self, lines: list[str], line: int, column: int | None) -> types.Position:
        """Of a line and a column that count from 1. None is the line's end."""
        text = "".join(lines[line - 1 : line])
        before = text if column is None else text[: column - 1]
        return types.Position(line - 1, self.workspace.position_codec.client_num_units(before))

    def uri_of(self, path: Path) -> str:
        return self.uris.get(path) or from_fs_path(str(path)) or ""

    def diagnostic(self, finding: Finding, uri: str) -> types.Diagnostic:
        lines = self.lines_of(uri)
        # A finding on a whole loop would underline all of it.
        end = finding.end_column if finding.end_line == finding.line else None
        start, stop = (self.position(lines, finding.line, it) for it in (finding.column, end))
        return types.Diagnostic(
            types.Range(start, stop),
            f"{finding.message}\n{finding.help}",
            _SEVERITIES[finding.impact],
            finding.rule,
            source="unstall",
            related_information=[self._related(it) for it in (*finding.chain, *finding.also)],
        )

    def _related(self, hop: Hop) -> types.DiagnosticRelatedInformation:
        start = types.Position(0 if hop.cell else hop.line - 1, 0)
        place = types.Location(self.uri_of(checking.absolute(hop.path)), types.Range(start, start))
        return types.DiagnosticRelatedInformation(place, hop.note or _ROLES.get(hop.role, hop.role))

    def code_action(self, action: Action, uri: str) -> types.CodeAction:
        return types.CodeAction(
            action.title,
            types.CodeActionKind.QuickFix,
            [self.diagnostic(action.finding, uri)],
            action.is_preferred,
            edit=types.WorkspaceEdit({self.uri_of(action.path): list(self._edits(action))}),
        )

    def _edits(self, action: Action) -> Iterator[types.TextEdit]:
        before, after = _split(action.before), _split(action.after)

        def start_of(line: int) -> types.Position:
            is_unended = line == len(before) and before and before[-1][-1] not in "\r\n"
            return self.position(before, line, None) if is_unended else types.Position(line, 0)

        for tag, first, last, start, end in SequenceMatcher(None, before, after).get_opcodes():
            if tag != "equal":
                span = types.Range(start_of(first), start_of(last))
                yield types.TextEdit(span, "".join(after[start:end]))


def _split(text: str) -> list[str]:
    """At the line ends that Python and the protocol know, which are fewer than a string's."""
    return [it.decode() for it in text.encode(errors="replace").splitlines(keepends=True)]


def _path_of(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return checking.absolute(path) if path else None


async def _opened_or_changed(
    server: Server, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams
) -> None:
    uri = params.text_document.uri
    path = _path_of(uri)
    if path and path.suffix in (".py", ""):
        server.uris[path] = uri
        await server.change({path: server.workspace.get_text_document(uri).source})


async def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    path = _path_of(params.text_document.uri)
    if path and server.uris.pop(path, None):
        server.publish(params.text_document.uri, [], None)
        await server.change({path: None})


async def _changed_on_disk(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    paths = filter(None, (_path_of(it.uri) for it in params.changes))
    await server.change({it: None for it in paths if it not in server.uris})


async def _actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, span = params.text_document.uri, params.range
    await server.settled()
    path = _path_of(uri)
    lines = (span.start.line + 1, span.end.line + 1)
    actions = await server.analyse(server.session.actions, path, *lines) if path else []
    return [server.code_action(it, uri) for it in actions]


async def _hints(server: Server, params: types.InlayHintParams) -> list[types.InlayHint]:
    path = _path_of(params.text_document.uri)
    lines = server.lines_of(params.text_document.uri) if path in server.uris else []
    found = await asyncio.to_thread(costs.costs_of, path, lines) if path else {}
    return [
        types.InlayHint(
            server.position(lines, line, None),
            cost,
            tooltip="In the newest run of unstall, with all that the line calls",
            padding_left=True,
        )
        for line, cost in found.items()
        if params.range.start.line < line <= params.range.end.line + 1
    ]


async def _initialized(server: Server, params: types.InitializedParams) -> None:
    able = server.client_capabilities.workspace or types.WorkspaceClientCapabilities()
    if able.did_change_watched_files and able.did_change_watched_files.dynamic_registration:
        watchers = [types.FileSystemWatcher(f"**/{it}") for it in ("*.py", *FILE_NAMES)]
        options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
        wanted = types.Registration("unstall", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([wanted]))
    seen: set[costs.Run | None] = set()
    while able.inlay_hint and able.inlay_hint.refresh_support:
        await asyncio.sleep(RUNS_CHECKED_EVERY)
        if not (runs := set(map(costs.newest_run_for, server.uris))) <= seen | {None}:
            server.workspace_inlay_hint_refresh(None)
        seen = runs


def serve() -> None:
    # The analysis recurses as deeply as it does on a main thread.
    threading.stack_size(_STACK_BYTES)
    server = Server()
    handlers: dict[str, Callable[..., Any]] = {
        types.INITIALIZED: _initialized,
        types.TEXT_DOCUMENT_DID_OPEN: _opened_or_changed,
        types.TEXT_DOCUMENT_DID_CHANGE: _opened_or_changed,
        types.TEXT_DOCUMENT_DID_CLOSE: _closed,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES: _changed_on_disk,
        types.TEXT_DOCUMENT_CODE_ACTION: _actions,
        types.TEXT_DOCUMENT_INLAY_HINT: _hints,
    }
    for method, handler in handlers.items():
        server.feature(method)(handler)
    server.start_io()
