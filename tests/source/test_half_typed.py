"""A statement that no Python accepts is left out, and the code around it is still read."""

import ast

import pytest

from unstall.source.limits import MAX_BROKEN_STATEMENTS, MAX_CODE_BYTES
from unstall.source.read import Unreadable, decode, parse

BEFORE = "import torch\ndef train(loader):\n    for batch in loader:\n        first(batch)\n"
AFTER = "        last(batch)\n    return 1\n"


def parsed(code):
    source = decode("train.py", code.encode())
    return source, parse(source)


@pytest.mark.parametrize(
    "typed",
    [
        "loss = ",
        "loss = model(",
        "loss = model(batch,\n            other",
        "loss = model(batch))",
        "loss = [1, 2)",
        "loss.",
        "name = 'unfinished",
        'text = """unfinished',
        "if batch",
        "if batch:",
        "for x in",
        "else:",
        "try:\n            inner()",
        "@decorator",
        "  shifted()",
        "x = \u201cquoted\u201d",
        "x = 1 \\ 2",
    ],
)
def test_the_loop_around_a_broken_line_survives(typed):
    source, tree = parsed(f"{BEFORE}        {typed}\n{AFTER}")
    loop = tree.body[1].body[0]
    assert [ast.get_source_segment(source.text, it) for it in (loop.body[0], loop.body[-1])] == [
        "first(batch)",
        "last(batch)",
    ]
    assert source.broken_lines == [5]


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("def train(loader", ast.FunctionDef),
        ("def train(:", ast.FunctionDef),
        ("class Net(nn.:", ast.ClassDef),
        ("for batch in enumerate(:", ast.While),
        ("with open(name) as", ast.If),
    ],
)
def test_a_broken_header_keeps_its_body(header, kind):
    _, tree = parsed(f"import torch\n{header}\n    first()\n    last()\nafter()\n")
    assert isinstance(tree.body[1], kind)
    assert ast.unparse(tree.body[1].body) == "first()\nlast()"
    assert ast.unparse(tree.body[2]) == "after()"


def test_a_broken_line_in_python_2():
    source, tree = parsed("print 1\nx = f(\nprint 2\nprint 3\n")
    assert ast.unparse(tree) == "print(1)\npass\nprint(2)\nprint(3)"
    assert source.broken_lines == [2]


def test_magics_in_an_exported_notebook_are_not_errors():
    source, tree = parsed("%matplotlib inline\n!pip install 'x\nf(x)\n")
    assert ast.unparse(tree.body[-1]) == "f(x)"
    assert source.broken_lines == []


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("def broken(:\n    pass\n", 1),
        ("import os\nThis is prose, and no program at all.\nSo is this line here.\n", 2),
        ("x = 1\nx = 2\nx = = 3\n" * (MAX_BROKEN_STATEMENTS + 1), 3),
    ],
)
def test_a_mostly_broken_file_is_refused_with_its_first_error(code, line):
    with pytest.raises(Unreadable, match=f"^syntax error at line {line}$"):
        parsed(code)


@pytest.mark.parametrize(
    "code",
    [
        "x = " + "(" * 5000 + ")" * 5000,
        "x = " + "-" * 50_000 + "1",
        "x = a" + ".b" * 200_000,
        "x = a" + " + a" * 200_000,
        "".join(" " * depth + "if a:\n" for depth in range(150)) + " " * 150 + "pass",
    ],
    ids=["brackets", "unary", "attributes", "sums", "blocks"],
)
def test_endless_nesting_is_refused(code):
    with pytest.raises(Unreadable, match="nested too deeply"):
        parsed(code)


def test_a_huge_file_is_refused_with_the_limit():
    with pytest.raises(Unreadable, match="over the limit of 5 MiB"):
        decode("data.py", b"#" * (MAX_CODE_BYTES + 1))


def test_a_docstring_that_lost_its_indentation_keeps_its_function():
    source, tree = parsed('def main():\n"""Usage."""\n    first()\n    last()\n')
    assert ast.unparse(tree.body[0].body[1:]) == "first()\nlast()"
    assert source.broken_lines == [2]
