"""Edits leave every other byte of a script or a notebook alone."""

import codecs
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unstall.rewrite.document import Document
from unstall.rewrite.edits import Batch, Edit, apply_edits
from unstall.source.encoding import plain_newlines
from unstall.source.read import Unreadable


def replaced(name, data, old, new, **options):
    document = Document(Path(name), data)
    start = document.source.text.index(old)
    return document.edited([Edit(start, start + len(old), new, **options)])


def test_insertions_at_one_place_follow_their_rank():
    edits = [Edit(1, 2, "B"), Edit(1, 1, "late ", rank=2), Edit(1, 1, " early ", rank=-1)]
    assert apply_edits("abc", edits) == "a early late Bc"


def test_only_a_shared_edit_is_made_once():
    assert apply_edits("", [Edit(0, 0, "x", is_shared=True)] * 2) == "x"
    assert apply_edits("", [Edit(0, 0, "x")] * 2) == "xx"


@pytest.mark.parametrize(
    ("start", "end", "collides"),
    [(0, 2, False), (2, 2, False), (5, 5, False), (3, 3, True), (4, 9, True), (2, 5, True)],
)
def test_edits_collide_unless_they_only_touch(start, end, collides):
    batch = Batch()
    assert batch.take([Edit(2, 5, "")])
    assert batch.take([Edit(start, end, "")]) != collides


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        apply_edits("abcdef", [Edit(0, 3, ""), Edit(2, 4, "")])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a = 1\r\nb = 2\r\n", b"a = 1\r\nc = 3\r\nd = 4\r\n"),
        (b"a = 1\rb = 2\r", b"a = 1\rc = 3\rd = 4\r"),
        (b"a = 1\r\nb = 2\ne = 5\r\n", b"a = 1\r\nc = 3\nd = 4\ne = 5\r\n"),
        (b"a = 1\r\nb = 2", b"a = 1\r\nc = 3\r\nd = 4"),
        (codecs.BOM_UTF8 + b"b = 2\n", codecs.BOM_UTF8 + b"c = 3\nd = 4\n"),
        (b"# coding: latin-1\n# \xe9\nb = 2\n", b"# coding: latin-1\n# \xe9\nc = 3\nd = 4\n"),
        (b"# stray \xff\nb = 2\n", b"# stray \xff\nc = 3\nd = 4\n"),
    ],
)
def test_line_ends_and_encodings_are_kept(before, after):
    assert replaced("a.py", before, "b = 2", "c = 3\nd = 4") == after


def test_a_line_is_added_after_a_last_line_that_has_no_end():
    document = Document(Path("a.py"), b"a = 1")
    assert document.edited([Edit(6, 6, "b = 2\n")]) == b"a = 1\nb = 2"


def test_bytes_that_cannot_be_written_back_stop_the_edit():
    with pytest.raises(Unreadable, match="not valid utf-8"):
        Document(Path("a.py"), b"# \xe2\x82 cut short\nb = 2\n")
    with pytest.raises(ValueError, match="moves bytes"):
        replaced("a.py", b"b = 2  # \xff\n", "b = 2  # \ufffd", "  b = 2  # \ufffd")


@given(st.lists(st.sampled_from(["a", "é", "\n", "\r\n", "😀"])), st.data())
def test_an_edit_means_the_same_whatever_the_line_ends(pieces, data):
    document = Document(Path("a.py"), "".join([*pieces, "z\n"]).encode())
    text = document.source.text
    start, end = sorted(data.draw(st.integers(0, len(text) - 1)) for _ in range(2))
    edits = [Edit(start, end, "x\ny")]
    assert plain_newlines(document.edited(edits).decode()) == apply_edits(text, edits)


def notebook(*sources, **options):
    cells = [{"cell_type": "markdown", "source": ["b = 2 é"]}]
    cells += [
        {"cell_type": "code", "outputs": [{"source": "b = 2", "n": 1.50}], "source": it}
        for it in sources
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, **options).encode()


@pytest.mark.parametrize(
    "options", [{"indent": 1, "ensure_ascii": False}, {"indent": "\t"}, {"separators": (",", ":")}]
)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["# é\n", "b = 2"], ["# é\n", "c = 3\n", "d = 4"]),
        (["b = 2"], ["c = 3\n", "d = 4"]),
        (["a = 1", "b = 2"], ["a = 1", "c = 3", "d = 4"]),
        ("a = 1\r\nb = 2\r\n", "a = 1\r\nc = 3\r\nd = 4\r\n"),
    ],
)
def test_a_notebook_keeps_its_layout(options, before, after):
    edited = replaced("a.ipynb", notebook([], before, ["e"], **options), "b = 2", "c = 3\nd = 4")
    assert edited == notebook([], after, ["e"], **options)


def test_the_rank_picks_the_cell_at_a_border():
    document = Document(Path("a.ipynb"), notebook("a", "b"))
    edits = [Edit(2, 2, "after\n", rank=-1), Edit(2, 2, "before\n", rank=1)]
    assert document.edited(edits) == notebook("a\nafter", "before\nb")
    with pytest.raises(ValueError, match="border of a cell"):
        document.edited([Edit(0, 3, "")])


def test_a_notebook_in_format_3():
    def old(source):
        cells = [{"cell_type": "code", "input": source}]
        return json.dumps({"worksheets": [{"cells": cells}]}).encode()

    assert replaced("a.ipynb", old(["b = 2"]), "2", "3") == old(["b = 3"])
