"""Damaged input gives a tree whose positions lie in the text, or `Unreadable`. Nothing else.

UNSTALL_FUZZ_ROUNDS makes the seeded runs longer.
"""

import ast
import json
import os
import random

import pytest

from unstall.source.read import Unreadable, decode, parse

ROUNDS = int(os.environ.get("UNSTALL_FUZZ_ROUNDS", "150"))
PROGRAM = '''\
# coding: utf-8
import torch
%matplotlib inline
type Pair[T] = tuple[T, *Ts]
@decorated(1)
class Trainer[T](Base):
    """Trains, with 'quotes'."""
    def step(self, (x, y), async=0777):
\ttry:
\t\tprint >>log, "é %s" % `x`, 10L, ur'\\d'
        except (A, B), error:
            raise Error, f"{x["k"]!r:>{width}} 名" "tail"
        finally:
            exec code in scope
        for batch in [b for b in 1, 2]:
            total += model(batch,
                           y <> x).item() \\
                + 1  # a comment (
        return lambda (a, b): t'{a}'
files = !ls
'''
FRAGMENTS = [
    *"()[]{}'\"`\\\n\t\f\r:;,=%!?@#*. 0é",
    '"""',
    "f'{",
    "print ",
    "\n  ",
    "except ",
    "\\\n",
]
JSON_VALUES = [None, 0, 1.5, True, "", "code", "\ud800\0", [], [None], ["a", "b"], {}, {"a": []}]


def damaged(text, generator):
    for _ in range(generator.randint(1, 5)):
        start = generator.randrange(len(text) + 1)
        end = start + generator.choice([0, 0, 1, 1, 3, 20, 200])
        moved = text[(other := generator.randrange(len(text) + 1)) : other + 15]
        text = (
            text[:start] + generator.choice(["", moved, generator.choice(FRAGMENTS)]) + text[end:]
        )
    return text


def is_read(name, data):
    try:
        source = decode(name, data)
        tree = parse(source)
    except Unreadable as reason:
        assert str(reason)
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Call | ast.stmt):
            assert 1 <= node.lineno <= node.end_lineno <= len(source.lines), data
            assert source.locate(node.lineno)[1] >= 1, data
        if isinstance(node, ast.Name) and node.id in ("model", "total", "files"):
            written = source.lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset]
            assert written.decode(errors="replace") == node.id or in_f_string(tree, node), data
    return True


def in_f_string(tree, name):
    """Before Python 3.12, the parser's own positions are unreliable there."""
    strings = (node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr))
    return any(name in ast.walk(string) for string in strings)


def test_the_program_itself_is_read_whole():
    source = decode("a.py", PROGRAM.encode())
    assert parse(source).body
    assert source.broken_lines == []


@pytest.mark.parametrize("seed", range(3))
def test_damaged_scripts(seed):
    generator = random.Random(seed)
    read = sum(is_read("a.py", damaged(PROGRAM, generator).encode()) for _ in range(ROUNDS))
    assert read > 0.8 * ROUNDS


def test_damaged_bytes():
    generator = random.Random(0)
    read = 0
    for _ in range(ROUNDS):
        codec = generator.choice(
            ["utf-8", "gbk", "utf-7", "unicode_escape", "idna", "hex", "cp037"]
        )
        data = bytearray(PROGRAM.replace("utf-8", codec).encode())
        for _ in range(3):
            data[generator.randrange(len(data))] = generator.randrange(256)
        read += is_read("a.py", bytes(data))
    assert read > 0.5 * ROUNDS


def test_damaged_notebooks():
    generator = random.Random(0)
    read = 0
    for _ in range(ROUNDS):
        cells = [{"cell_type": "code", "source": damaged(PROGRAM, generator)} for _ in range(2)]
        notebook = {"cells": cells, "metadata": {"kernelspec": {"language": "python"}}}
        holder = generator.choice([notebook, notebook["metadata"], *cells])
        key = generator.choice([*holder, "worksheets", "metadata", "input"])
        holder[key] = generator.choice(JSON_VALUES)
        text = json.dumps(notebook)
        text = damaged(text, generator) if generator.random() < 0.2 else text
        read += is_read("a.ipynb", text.encode())
    assert read > 0.4 * ROUNDS
