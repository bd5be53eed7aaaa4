"""After an edit, a slice runs again only if it read what changed, and never goes stale."""

import random

import pytest
from markdown_cases import check_files

from unstall.analysis.link import index
from unstall.engine import scheduling

PARTS = {
    "imports": "from helper import tidy\n",
    "base": "class Base:\n    size = 1\n",
    "step": "\n    def step(self):\n        self.finish()\n",
    "finish": "\n    def finish(self):\n        tidy()\n",
    "train": "\ndef train(base: Base, loader):\n    for batch in loader:\n        base.step()\n",
    "idle": "\ndef idle(x):\n    return x\n",
}
HELPER = "import gc\n\n\ndef tidy():\n    gc.collect()\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Checks with and without the cache. Gives the findings, and whether the helper's slice ran."""
    monkeypatch.setattr(index, "_FILES_PER_SLICE", 1)
    ran, run = [], scheduling.run

    def recording_run(job, slices):
        ran.extend(module.name for own in slices for module in own)
        return run(job, slices)

    monkeypatch.setattr(scheduling, "run", recording_run)

    def check(parts):
        files = {"helper.py": HELPER, "trainer.py": "".join(parts.values())}
        fresh = check_files(tmp_path, files)
        ran.clear()
        assert check_files(tmp_path, files, cache_dir=tmp_path / "cache") == fresh
        return fresh.findings, "helper" in ran

    check(PARTS)
    return check


@pytest.mark.parametrize(
    "change",
    [
        {"idle": "\ndef idle(x):\n    return x.sum() + 1\n"},
        {"idle": ""},
        {"added": "\ndef added(x):\n    return x.item()\n"},
        {"step": "\n    def other(self):\n        return lambda: 1\n" + PARTS["step"]},
    ],
    ids=["another function", "a removal", "a new function", "a new method"],
)
def test_code_that_a_slice_did_not_read_can_change(project, change):
    findings, has_run = project(PARTS | change)
    assert findings
    assert not has_run


def test_a_chain_follows_lines_that_moved_twice(project):
    for blank_lines in (3, 7):
        (finding,), has_run = project(PARTS | {"imports": PARTS["imports"] + "\n" * blank_lines})
        assert [hop.line - blank_lines for hop in finding.chain] == [12, 13, 6, 9]
        assert not has_run


@pytest.mark.parametrize(
    "change",
    [
        {"step": "\n    def step(self):\n        pass\n"},
        {"finish": PARTS["finish"] + "\n    def finish(self):\n        pass\n"},
        {"idle": "\ndef tidy():\n    pass\n"},
        {"finish": PARTS["finish"].replace("()\n", "()  # unstall: ignore\n")},
        {
            "step": "\n    @functools.cache" + PARTS["step"],
            "base": "import functools\nclass Base:\n",
        },
    ],
    ids=["a caller", "a method replaced", "an import hidden", "a suppression", "a decorator"],
)
def test_a_change_to_what_it_read_ends_the_finding(project, change):
    assert project(PARTS | change) == ((), True)


def test_random_edits_never_meet_a_stale_result(project):
    additions = {
        "imports": ["", "\n\n", "import os\n", "from helper import tidy as clean\n"],
        "step": ["", "        tidy()\n", "\n    def finish(self):\n        pass\n"],
        "finish": ["", "\n", "\n    def step(self):\n        tidy()\n"],
        "train": ["", "        tidy()\n", "        idle(batch)\n", "    idle(base)\n"],
        "idle": ["", "\ndef idle(x):\n    tidy()\n", "\ndef tidy():\n    pass\n", "\nidle(1)\n"],
    }
    rng, parts, seen = random.Random(0), dict(PARTS), set()
    for _ in range(150):
        name = rng.choice(list(additions))
        parts[name] = PARTS[name] + rng.choice(additions[name])
        seen.add(project(parts))
    assert len(seen) > 30
    assert {has_run for _, has_run in seen} == {True, False}
