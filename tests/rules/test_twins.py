"""Every spelling in the table of twins is found, and both sides of each pair give the same."""

import ast
import re
import runpy
import sys
from pathlib import Path

import pytest
from markdown_cases import check_files

from unstall.frameworks import patterns
from unstall.frameworks.twins import TWINS

ROOT = Path(__file__).parents[2]
IMPORTS = """\
import collections, cv2, numpy, pandas, PIL.Image, scipy, sklearn, statistics, torch
DATA = numpy.loadtxt("data.txt")
"""
MAKERS = {
    "ARRAY": "numpy.exp(DATA)",
    "TENSOR": "torch.as_tensor(DATA)",
    "SPARSE": "scipy.sparse.lil_matrix(DATA)",
    "LIST": "DATA.tolist()",
    "NUMBER": "len(item)",
    "N": "len(DATA)",
    "VECTORIZER": "sklearn.feature_extraction.text.CountVectorizer()",
}


def program_with(spelling):
    given = sorted(patterns.placeholders(spelling))
    lines = [f"{name} = {MAKERS.get(name, 'DATA.copy()')}" for name in given]
    *earlier, last = re.sub(r"(, )?\.\.\.(?=\)|, \w+=)", "", spelling).split("; ")
    lines += [*earlier, last if " = " in last else f"keep({last})"]
    return IMPORTS + "for item in DATA:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("twin", TWINS, ids=lambda it: it.slow)
def test_every_spelling_is_found(tmp_path, twin):
    files = {f"form{number}.py": program_with(it) for number, it in enumerate(twin.spellings)}
    found = {it.path for it in check_files(tmp_path, files, ["slow-call"]).findings}
    assert [text for name, text in files.items() if name not in found] == []


@pytest.mark.parametrize("twin", [it for it in TWINS if it.fix], ids=lambda it: it.slow)
def test_a_twin_with_a_fix_can_stand_in_its_place(twin):
    patterns.check_pair(twin.slow, twin.fast)
    assert ast.unparse(ast.parse(twin.slow)) != ast.unparse(ast.parse(twin.fast))


def test_both_sides_give_the_same_on_the_real_libraries(frameworks_python, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    measure = runpy.run_path(str(ROOT / "benchmarks" / "twin_gains.py"))["measure"]
    results = measure(frameworks_python, TWINS, 0)
    assert [twin.slow for twin, it in zip(TWINS, results, strict=True) if not it["is_same"]] == []


def test_the_manual_lists_every_pair():
    rows = re.findall(r"^\| `(.*?)` \| `(.*?)` \|", (ROOT / "docs" / "twins.md").read_text(), re.M)
    assert rows == [(twin.slow, twin.fast) for twin in TWINS]
