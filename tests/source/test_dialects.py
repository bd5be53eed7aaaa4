"""Code that `ast` refuses gives the tree of its modern twin, with the original's positions."""

import ast
import subprocess
import sys

import pytest

from unstall.source.read import decode, parse

PYTHON_2 = [
    ("print f(x)", "print(f(x))"),
    ("print 'a', f(x),", "print('a', f(x))"),
    ("print'a';g(y)", "print('a'); g(y)"),
    ("print 'a %s' % \\\n  f(x)  # note", "print('a %s' % f(x))"),
    ("print 1\nprint >>log, f(x)", "print(1)\nprint(log, f(x))"),
    ("print 1\nprint (a, b)\nprint", "print(1)\nprint(a, b)\nprint"),
    ("if a: print f(x)\nelse: print g(y)", "if a: print(f(x))\nelse: print(g(y))"),
    ("exec code in f(x), b", "exec(code, f(x), b)"),
    ("exec f(x) in a, b", "exec, f(x) in a, b"),
    ("def g():\n    '\\u'\n    `f(x)`", "def g():\n    r'\\u'\n    repr(f(x))"),
    ("y = `f(1L)` + g(x)", "y = repr(f(1)) + g(x)"),
    ("try: f()\nexcept (A, B), e: print e", "try: f()\nexcept (A, B) as e: print(e)"),
    ("raise Error, f(x)", "raise Error(f(x))"),
    ("y = [0777, 10L, 0xFFl, 00, 0L], f(x)", "y = [511, 10, 255, 0, 0], f(x)"),
    ("y = ur'\\d', f(x)", "y = r'\\d', f(x)"),
    ("y = 'C:\\Users', f(x)", "y = r'C:\\Users', f(x)"),
    ("y = b'a' 'b', f(x)", "y = 'ab', f(x)"),
    ("y = a <> f(x)", "y = a != f(x)"),
    ("def g(a, (b, (c, d)), e=f(x)): pass", "def g(a, b, c, d, e=f(x)): pass"),
    ("def g((a, b)=f(x)): pass", "def g(_=f(x)): pass"),
    ("y = lambda (k, v): f(v)", "y = lambda k, v: f(v)"),
    ("y = [f(x) for x in 1, 2]", "y = [f(x) for x in (1, 2)]"),
    ("if a:\n\tf(x)\n        g(y)", "if a:\n  f(x)\n  g(y)"),
    ("y = x.cuda(async=True).sum()", "y = x.cuda(async_=True).sum()"),
    ("def g(async=False): return f(async)", "def g(async_=False): return f(async_)"),
    ("async = f(x)\nself.await(1)", "async_ = f(x)\nself.await_(1)"),
    ("print 'é', 名前(x)", "print('é', 名前(x))"),
]
NEWER_PYTHON = [
    "def g[T: int, *Ts, **P](a: T = f(x)): pass",
    "def g[T = int](a=f(x)): pass",
    "class Box[\n    T,\n](f(x)): pass",
    "class Box[T = int]: y = f(x)",
    "type Pair[T] = f(x)\ntype(a).b = 1",
    'y = f"{f(x["k"])!r:>{g("w")}} and {h(z)=}", k(1)',
    'y = ("a" f"{f("b")}"\n     "c"), g(x)',
    "y = f'{\n    f(x)  # note\n}', g(x)",
    "y = f\"{'\\n'.join(f(x))}\"",
    'y = f"{f"{f("a")}"}"',
    "y = t'{f(x)}', t'', g(x)",
    "try: f(x)\nexcept A, B: g(y)",
    "try: f(x)\nexcept A, b.C, D: g(y)",
    "try: f(x)\nexcept* A as e: g(y)",
    "def g(*a: *Ts) -> tuple[*Ts]: return b[*f(x)]",
    "lazy import torch\nf(x)",
]


def parsed(code):
    source = decode("old.py", f"{code}\n".encode())
    return source, parse(source)


def calls_as_written(source, tree):
    return [
        (ast.get_source_segment(source.text, node), ast.unparse(node))
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("f", "g", "h", "k", "名前")
    ]


@pytest.mark.parametrize(("old", "modern"), PYTHON_2)
def test_python_2_reads_as_its_modern_twin(old, modern):
    source, tree = parsed(old)
    assert ast.unparse(tree) == ast.unparse(ast.parse(modern))
    assert source.broken_lines == []
    for written, understood in calls_as_written(source, tree):
        assert written.replace("1L", "1").replace("async", "async_") == understood


@pytest.mark.parametrize("code", NEWER_PYTHON)
def test_newer_syntax_keeps_every_call_in_its_place(code):
    source, tree = parsed(code)
    calls = calls_as_written(source, tree)
    assert source.broken_lines == []
    assert len(calls) == sum(code.count(f"{name}(") for name in "fghk") - code.count("def g(")
    for written, understood in calls:
        assert written.replace('"', "'") == understood


def test_a_repaired_f_string_is_still_an_f_string():
    source, tree = parsed('y = f"loss {losses["total"].item()}"')
    string = tree.body[0].value
    assert isinstance(string, ast.JoinedStr)
    assert ast.get_source_segment(source.text, string) == 'f"loss {losses["total"].item()}"'
    assert ast.unparse(string.values[-1].value) == "losses['total'].item()"


def test_a_print_statement_spans_what_the_user_wrote():
    source, tree = parsed("for x in y:\n\tprint 'a', x  # note")
    assert ast.get_source_segment(source.text, tree.body[0].body[0]) == "print 'a', x"


def test_modern_code_loads_no_repair_and_gives_no_warning():
    program = (
        "import sys\n"
        "from unstall.source.read import decode, parse\n"
        "parse(decode('a.py', rb'''x = '\\d' if 1else 2'''))\n"
        "print([name for name in sys.modules if 'tree_sitter' in name or 'repair' in name])"
    )
    result = subprocess.run(
        [sys.executable, "-Wall", "-c", program], capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("[]\n", "")
