"""However a file was saved, its calls are found at the same line and column."""

import ast
import codecs
import os

import pytest

from unstall.source.read import Unreadable, decode, parse, read_bytes

PROGRAM = "# {coding}\nfor x in y:\n    label = '{word}'; total += x.item()\n"


def place_of_call(data):
    source = decode("train.py", data)
    (call,) = (node for node in ast.walk(parse(source)) if isinstance(node, ast.Call))
    return call.lineno, source.column(call.lineno, call.col_offset)


def program(word="ab", coding=""):
    return PROGRAM.format(word=word, coding=coding)


@pytest.mark.parametrize(
    "data",
    [
        program().encode(),
        program("é😀").encode(),
        program().replace("\n", "\r\n").encode(),
        program().replace("\n", "\r").encode(),
        program().rstrip().encode(),
        program().encode() + b"\x1a",
        program().replace("for", "\ffor").encode(),
        program(coding="\f \u2028 \x85").encode(),
        codecs.BOM_UTF8 + program("éé").encode(),
        codecs.BOM_UTF8 + program("éé", "coding: latin-1").encode(),
        program("éé", "-*- coding: latin-1 -*-").encode("latin-1"),
        program("中文", "vim: set fileencoding=gbk :").encode("gbk"),
        program("éé", "coding: ascii").encode("latin-1"),
        program("éé", "coding: no-such-codec").encode(),
        program("éé", "coding: rot13").encode(),
        program("éé", "coding: utf-16").encode(),
        program(coding="café ÿ").encode("latin-1"),
        program(coding="a stray \0 in a comment").encode(),
        program("中文").encode("utf-16"),
        program("中文").encode("utf-16-le"),
        program("中文").encode("utf-32"),
    ],
)
def test_same_place_as_the_clean_twin(data):
    assert place_of_call(data) == (3, 28)


def test_a_coding_line_counts_only_in_the_first_two_lines():
    assert decode("a.py", b"#!/bin/python\n# coding: gbk\n").encoding == "gbk"
    assert decode("a.py", b"#\n#\n# coding: gbk\n").encoding == "utf-8"
    assert decode("a.py", b"x = 1\n# coding: gbk\n").encoding == "utf-8"


def test_an_empty_file_is_an_empty_module():
    assert parse(decode("a.py", b"")).body == []


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x7fELF\x02\x01\x00\x00\x01", "binary"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
    ],
)
def test_what_is_not_text_is_named(data, reason):
    with pytest.raises(Unreadable, match=reason):
        decode("a.py", data)


def test_reading_refuses_what_would_block_or_fill_memory(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with (tmp_path / "huge.py").open("wb") as file:
        file.truncate(1 << 32)
    for name, reason in [("pipe", "not a regular"), ("huge", "4096.0 MiB"), ("gone", "no such")]:
        with pytest.raises(Unreadable, match=reason):
            read_bytes(tmp_path / f"{name}.py")
