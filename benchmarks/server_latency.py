"""How long `unstall server` takes from an edit to its diagnostics, through a protocol client.

Needs the `server` extra.
"""

import argparse
import asyncio
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import corpus
from check_speed import edit_a_function, mark
from lsprotocol import types
from pygls.lsp.client import LanguageClient


async def delays(root, count):
    """In milliseconds. Each file is opened, edited without being saved, and closed."""
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda it: published.put_nowait(it))
    await client.start_io(sys.executable, "-m", "unstall", "server", cwd=root)
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))

    async def delay(send, params, uri, version):
        start = time.perf_counter()
        send(params)
        while (it := await published.get()).uri != uri or it.version != version:
            pass
        return 1000 * (time.perf_counter() - start)

    files, rng = sorted(root.rglob("*.py")), random.Random(0)
    openings, edits = [], []
    for path in rng.choices(files, [it.stat().st_size for it in files], k=count):
        uri, saved = path.as_uri(), path.read_text()
        edit_a_function(path, rng)
        change = types.TextDocumentContentChangeWholeDocument(path.read_text())
        path.write_text(saved)
        opened = types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "python", 1, saved))
        openings.append(await delay(client.text_document_did_open, opened, uri, 1))
        changed = types.DidChangeTextDocumentParams(
            types.VersionedTextDocumentIdentifier(2, uri), [change]
        )
        edits.append(await delay(client.text_document_did_change, changed, uri, 2))
        closed = types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
        client.text_document_did_close(closed)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return openings[0], edits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=40)
    corpus.add_option(parser)
    args = parser.parse_args()
    packages = {package.name: package for package in corpus.packages(args.corpus)}
    results = []
    for name in ("timm", "gluoncv", "ultralytics"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(shutil.copytree(packages[name], Path(scratch, "copy")))
            (root / "pyproject.toml").touch()
            first, edits = asyncio.run(delays(root, args.edits))
        print(
            f"       {name}: the first file after {first:.0f} ms; {sum(it > 200 for it in edits)} "
            f"of {len(edits)} edits over 200 ms, the slowest {max(edits):.0f} ms"
        )
        results.append(mark(f"median ms for {name}", statistics.median(edits), at_most=200))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
