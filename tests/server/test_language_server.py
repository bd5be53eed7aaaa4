"""`unstall server`, through pygls' protocol client."""

import asyncio
import subprocess
import sys
from collections import defaultdict
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.workspace import TextDocument

HELPER = """\
import torch


def score(batch):
    name = "🙂"; model = torch.load("model.pt")
    return model(batch), name
"""
TRAIN = """\
from torch.utils.data import DataLoader
from helper import score

for batch in DataLoader(data):
    score(batch)
"""
SEARCH = """\
known = list(range(7000))
found = 0
for it in range(7000):
    if it in known:
        found += 1
print(found)"""
UNREADABLE = "def score(:"
EVERYWHERE = types.Range(types.Position(0, 0), types.Position(99, 0))


class Editor:
    def __init__(self, folder):
        self.folder = folder
        self.client = LanguageClient("editor", "1")
        self.messages = asyncio.Queue()
        self.documents = {}
        self._published = defaultdict(asyncio.Queue)
        self._version = 0

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self._published[params.uri].put_nowait(params)

        @self.client.feature(types.WINDOW_SHOW_MESSAGE)
        def shown(params):
            self.messages.put_nowait(params.message)

    def uri(self, name):
        return (self.folder / name).as_uri()

    def send(self, name, text):
        self._version += 1
        self._published.clear()
        if name in self.documents:
            document = types.VersionedTextDocumentIdentifier(self._version, self.uri(name))
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = types.TextDocumentItem(self.uri(name), "python", self._version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.documents[name] = text

    async def write(self, name, text):
        self.send(name, text)
        return await self.diagnostics(name, self._version)

    async def diagnostics(self, name, version=None):
        while True:
            params = await asyncio.wait_for(self._published[self.uri(name)].get(), 120)
            if version in (None, params.version):
                return list(params.diagnostics)

    async def actions(self, name):
        document, context = (
            types.TextDocumentIdentifier(self.uri(name)),
            types.CodeActionContext([]),
        )
        params = types.CodeActionParams(document, EVERYWHERE, context)
        return await self.client.text_document_code_action_async(params)

    def after(self, name, action):
        document = TextDocument(self.uri(name), self.documents[name])
        for edit in reversed(action.edit.changes[self.uri(name)]):
            document.apply_change(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        return document.source

    async def hints(self, name):
        params = types.InlayHintParams(types.TextDocumentIdentifier(self.uri(name)), EVERYWHERE)
        hints = await self.client.text_document_inlay_hint_async(params)
        return {it.position.line + 1: it.label for it in hints}


@asynccontextmanager
async def editing(folder):
    editor = Editor(folder)
    client = editor.client
    await client.start_io(sys.executable, "-m", "unstall", "server", cwd=folder)
    await client.initialize_async(
        types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri())
    )
    client.initialized(types.InitializedParams())
    try:
        yield editor
    finally:
        await asyncio.wait_for(client.shutdown_async(None), 60)
        client.exit(None)
        await client.stop()


def in_an_editor(test):
    async def session(folder):
        async with editing(folder) as editor:
            await test(editor)

    return lambda tmp_path: asyncio.run(session(tmp_path))


@in_an_editor
async def test_diagnostics_follow_unsaved_text_across_files(editor):
    (editor.folder / "train.py").write_text(TRAIN)
    (editor.folder / "helper.py").write_text("def score(batch): ...\n")
    (found,) = await editor.write("helper.py", HELPER)
    assert found.code == "model-load-in-loop"
    before = HELPER.splitlines()[4].partition("torch.load")[0]
    assert found.range.start == types.Position(4, len(before.encode("utf-16-le")) // 2)
    related = [(it.location.uri, it.location.range.start.line) for it in found.related_information]
    assert related == [(editor.uri("train.py"), 3), (editor.uri("train.py"), 4)]

    await editor.write("train.py", "from helper import score\nscore(1)\n")
    assert await editor.diagnostics("helper.py") == []

    closed = types.TextDocumentIdentifier(editor.uri("train.py"))
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(closed))
    assert await editor.diagnostics("helper.py") == [found]
    assert await editor.write("helper.py", UNREADABLE) == []
    assert await editor.write("helper.py", HELPER) == [found]


@in_an_editor
async def test_a_broken_file_counts_as_its_last_whole_version(editor):
    (editor.folder / "train.py").write_text("")
    assert await editor.write("helper.py", HELPER) == []
    await editor.write("train.py", TRAIN)
    (found,) = await editor.diagnostics("helper.py")

    assert await editor.write("train.py", UNREADABLE) == []
    assert await editor.diagnostics("helper.py") == [found]
    assert await editor.write("helper.py", UNREADABLE) == []
    assert not await editor.actions("helper.py")
    assert await editor.write("helper.py", HELPER) == [found]

    await editor.write("train.py", "print()\n")
    assert await editor.diagnostics("helper.py") == []


@in_an_editor
async def test_a_file_that_is_opened_broken_is_checked_once_it_is_whole(editor):
    (editor.folder / "train.py").write_text(TRAIN)
    assert await editor.write("helper.py", UNREADABLE) == []
    (found,) = await editor.write("helper.py", HELPER)
    assert found.code == "model-load-in-loop"


@in_an_editor
async def test_a_fix_and_a_suppression_each_clear_the_finding(editor):
    for text in (SEARCH, SEARCH.replace("\n", "\r\n")):
        assert [it.code for it in await editor.write("new.py", text)] == ["linear-lookup"]
        fix, suppression = await editor.actions("new.py")
        assert (fix.title.endswith("(unsafe)"), fix.is_preferred) == (True, False)
        fixed, suppressed = (editor.after("new.py", it) for it in (fix, suppression))
        assert subprocess.check_output([sys.executable, "-c", fixed]) == b"7000\n"
        assert "# unstall: ignore[linear-lookup]" in suppressed
        for it in (fixed, suppressed):
            assert await editor.write("new.py", it) == []
            assert it.count("\r") == (it.count("\n") if "\r" in text else 0)
    assert not (editor.folder / "new.py").exists()


@in_an_editor
async def test_measured_costs_stay_with_their_lines(editor):
    (editor.folder / "job.py").write_text(SEARCH)
    await editor.write("job.py", SEARCH)
    assert await editor.hints("job.py") == {}
    command = [sys.executable, "-m", "unstall", "run", "--", sys.executable, "job.py"]
    subprocess.run(command, cwd=editor.folder, check=True, capture_output=True)
    cost = (await editor.hints("job.py"))[4]
    assert cost.endswith("%")
    await editor.write("job.py", f"\n\n{SEARCH}")
    assert (await editor.hints("job.py"))[6] == cost
    await editor.write("job.py", SEARCH.replace("in known", "in {1}"))
    assert 4 not in await editor.hints("job.py")


@in_an_editor
async def test_settings_are_obeyed_and_a_mistake_in_them_is_shown(editor):
    settings = editor.folder / "pyproject.toml"
    changed = [types.FileEvent(settings.as_uri(), types.FileChangeType.Changed)]
    settings.write_text('[tool.unstall]\nignore = ["no-such-rule"]\n')
    editor.send("job.py", SEARCH)
    assert "no-such-rule" in await asyncio.wait_for(editor.messages.get(), 120)
    for ignored, count in (("retrace", 1), ("linear-lookup", 0)):
        settings.write_text(f'[tool.unstall]\nignore = ["{ignored}"]\n')
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams(changed))
        assert len(await editor.diagnostics("job.py")) == count
