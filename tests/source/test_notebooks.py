import ast
import json

import pytest

from unstall.source.read import Unreadable, decode, parse

LOOP = "for x in y:\n    f(x)"


def code(source, **fields):
    return {"cell_type": "code", "source": source, **fields}


def read(document):
    source = decode("a.ipynb", json.dumps(document).encode())
    return source, parse(source)


def calls(*cells, **document):
    """Each call of `f` as (cell, line, column)."""
    source, tree = read(document or {"cells": cells})
    return sorted(
        (*source.locate(node.lineno), source.column(node.lineno, node.col_offset))
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "f"
    )


def test_cells_count_from_one_with_markdown_included():
    markdown = {"cell_type": "markdown", "source": "f(x)"}
    cells = [markdown, code("f(1)\n"), code(""), markdown, code(LOOP), code([]), code("\n\nf(2)")]
    assert calls(*cells) == [(2, 1, 1), (5, 2, 5), (7, 3, 1)]


@pytest.mark.parametrize(
    "source",
    [LOOP, LOOP.splitlines(keepends=True), LOOP.splitlines(), LOOP.replace("\n", "\r\n")],
)
def test_sources_as_strings_or_lists(source):
    assert calls(code(source)) == [(1, 2, 5)]


def test_format_3():
    cells = [{"cell_type": "heading", "source": ["Title"]}, {"cell_type": "code", "input": [LOOP]}]
    assert calls(nbformat=3, worksheets=[{"cells": cells}]) == [(2, 2, 5)]


def test_outputs_may_exceed_the_limit_for_code():
    outputs = [{"data": {"image/png": "A" * (8 << 20)}, "score": float("nan")}]
    assert calls(code(LOOP, outputs=outputs)) == [(1, 2, 5)]


@pytest.mark.parametrize(
    "line",
    [
        "%matplotlib inline",
        "!echo it's (",
        "!pip install \\\n  torch",
        "files = !ls",
        "a, b = %sx ls",
        "f?",
        "??f",
        "np.*load*?",
        "pip install torch",
        "cd ../data",
        "%timeit f(x)",
        "%%time",
        "%%capture --no-stderr out",
        "await g()",
        "if a:\n    !ls",
        "print 'old'",
        "x = '\ud83d'",
    ],
)
def test_ipython_lines_leave_the_rest_of_the_cell(line):
    cell = code(f"{line}\n{LOOP}")
    assert calls(cell) == [(1, line.count("\n") + 3, 5)]
    assert read({"cells": [cell]})[0].broken_lines == []


def test_a_magic_that_runs_its_argument_once_keeps_it():
    assert calls(code("%time f(x)\ny = %time f(x)")) == [(1, 1, 7), (1, 2, 11)]


def test_percent_and_bang_inside_python_are_not_magics():
    cell = code("%pwd\ny = ('%d'\n%f(x))\nz = '''\n!ls\n''', (a\n!=f(x))")
    assert calls(cell) == [(1, 3, 2), (1, 7, 3)]


@pytest.mark.parametrize(
    "cell",
    [
        code("%%bash\nf(x)"),
        code("\n%%writefile a.py\nf(x)"),
        code("%%time\n%%sql\nf(x)"),
        code("f(x)", metadata={"vscode": {"languageId": "javascript"}}),
        {"cell_type": "raw", "source": "f(x)"},
    ],
)
def test_cells_in_other_languages_are_passed_over(cell):
    assert calls(cell, code("f(x)")) == [(2, 1, 1)]


def test_an_indented_cell_does_not_join_the_loop_above():
    cells = [code(LOOP), code("    f(1)\n    f(2)")]
    assert len(read({"cells": cells})[1].body) == 3
    assert calls(*cells) == [(1, 2, 5), (2, 1, 5), (2, 2, 5)]


def test_a_broken_cell_spares_the_next():
    cells = [code("x = 1"), code('text = """'), code("f(x)"), code('"""')]
    source, _ = read({"cells": cells})
    assert calls(*cells) == [(3, 1, 1)]
    assert [source.locate(line) for line in source.broken_lines] == [(2, 1), (4, 1)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"cells": [\n{"cell_type": ', "bad JSON at line 2"),
        ('{\n<<<<<<< HEAD\n"cells": []}', "merge conflict"),
        ("[]", "not a JSON object"),
        ("{}", "no list of cells"),
        ('{"cells": [1]}', "cell 1 is not an object"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1 is not text"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "language is R"),
        pytest.param("[" * 200_000, "too deep", id="deep"),
    ],
)
def test_a_bad_notebook_is_refused_with_the_cause(text, reason):
    with pytest.raises(Unreadable, match=reason):
        decode("a.ipynb", text.encode())
