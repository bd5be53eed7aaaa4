"""After any edits, a long-lived engine reports what a new one would."""

import random
from pathlib import Path

import pytest
from markdown_cases import cases

from unstall.engine.project import Engine
from unstall.engine.running import Searcher

HELPER = "import torch\ndef score(x):\n    return torch.jit.load('a.pt')(x)\n"
HOT = "import torch\nfrom helper import score\nfor x in torch.utils.data.DataLoader(d): score(x)\n"
PROJECTS = [
    it.values[0]
    for folder in ("analysis", "rules")
    for it in cases(Path(__file__).parents[1] / folder)
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def engine_on(root, files):
    contents = {root / name: text.encode() for name, text in files.items()}
    return Engine(root, sorted(contents), contents=contents)


def places(engine):
    return [(it.path, it.line, it.impact) for it in engine.report(list(engine.modules)).findings]


def test_unsaved_text_moves_heats_and_cools_a_finding_in_another_file(root):
    engine = engine_on(root, {"helper.py": HELPER, "main.py": "x = 1\n"})
    engine.edit(root / "main.py", HOT.encode())
    assert places(engine) == [("helper.py", 3, "high")]
    engine.edit(root / "helper.py", b"\n\n" + HELPER.encode())
    assert places(engine) == [("helper.py", 5, "high")]
    engine.edit(root / "main.py", b"from helper import score\nscore(1)\n")
    assert places(engine) == []


def test_files_come_and_go(root):
    engine = engine_on(root, {"helper.py": HELPER, "once.py": "from helper import *\nscore(1)\n"})
    engine.edit(root / "main.py", HOT.encode())
    assert places(engine) == [("helper.py", 3, "high")]
    engine.remove(root / "main.py")
    assert places(engine) == []


def test_an_edit_searches_only_where_it_can_matter(root, monkeypatch):
    engine = engine_on(root, {"helper.py": HELPER, "main.py": HOT, "other.py": "x = 1\n"})
    engine.edit(root / "other.py", b"x = 2\n")
    before, searched, search = places(engine), set(), Searcher.search

    def recording_search(searcher, own):
        searched.update(module.name for module in own)
        return search(searcher, own)

    monkeypatch.setattr(Searcher, "search", recording_search)
    engine.edit(root / "other.py", b"x = 3\n")
    assert (places(engine), searched) == (before, {"other"})


@pytest.mark.parametrize("part", range(4))
def test_random_edits_never_leave_a_stale_finding(root, part):
    rng, changes = random.Random(part), 0
    for original in PROJECTS[part::4]:
        files = dict(original)
        engine, earlier = engine_on(root, files), None
        for _ in range(5):
            name = rng.choice(sorted(files))
            lines = original[name].splitlines(keepends=True) or [""]
            at = rng.randrange(len(lines))
            lines[at] = rng.choice(["", "\n" + lines[at], lines[at] * 2, lines[at]])
            files[name] = "".join(lines)
            engine.edit(root / name, files[name].encode())
            paths = [root / it for it in files]
            report = engine.report(paths)
            assert report == engine_on(root, files).report(paths), files
            changes, earlier = changes + (report != earlier), report
    assert changes > len(PROJECTS) // 2
