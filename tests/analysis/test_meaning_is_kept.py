"""A finding must survive any rewriting of the program that keeps its meaning."""

import ast
import json
import random
import re
import string
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_cases import cases, check_files
from renaming import renamed


class Bug(NamedTuple):
    """In the texts, `$m` is the module, `$item` the loop's variable and `$a` made before it."""

    rule: str
    module: str
    before: str
    costly: str
    step: str = "$a($item)"
    """What else each round does, to show that it is a step."""


def printed(read):
    return f"print({', '.join(map(read.format, ('mean', 'min', 'max')))})"


TORCH_MODEL = "$m.nn.Linear(1, 1).cuda()"
BUGS = [
    Bug("session-in-loop", "tensorflow", "$m.no_op()", "$m.Session().run($a, $item)", "0"),
    Bug("graph-growth-in-loop", "tensorflow", "$m.Session()", "$a.run($m.abs($item))", "0"),
    Bug("model-load-in-loop", "torch", "'model.pt'", "$m.jit.load($a)($item).shape", "0"),
    Bug("model-load-in-loop", "paddle", "'model'", "$m.jit.load($a)($item).shape", "0"),
    Bug("compile-in-loop", "jax", "2", "$m.jit(lambda v: v * $a)($item)", "0"),
    Bug("predict-in-loop", "keras", "$m.Sequential()", "$a.predict($item)", "0"),
    Bug("sync-in-loop", "torch", TORCH_MODEL, printed("$a($item).{}().item()")),
    Bug("sync-in-loop", "mxnet", "$m.gluon.nn.Dense(1)", printed("$a($item).{}().asscalar()")),
    Bug("sync-in-loop", "paddle", "$m.nn.Linear(1, 1)", printed("float($a($item).{}())")),
    Bug("sync-in-loop", "jax", "$m.jit(update)", printed("float($a($item).{}())")),
    Bug("cache-flush-in-loop", "torch", TORCH_MODEL, "$m.cuda.empty_cache()"),
    Bug("save-every-step", "torch", TORCH_MODEL, "$m.save($a.state_dict(), 'a')"),
    Bug("host-then-device", "torch", TORCH_MODEL, "$m.ones($item.shape).cuda()"),
    Bug("linear-lookup", "numpy", "open('words').readlines()", "$a.index($item)", "0"),
    Bug("quadratic-growth", "numpy", "$m.empty(0)", "$m.append($a, $item)", "0"),
    Bug("quadratic-growth", "torch", "$m.empty(0)", "$m.cat([$a, $item])", "0"),
    Bug("dense-before-sparse", "torch", "$m.eye(nodes)", "$a.to_sparse()", "0"),
    Bug("embedded-data", "tensorflow", "list(open('w'))", "$m.constant_initializer($a)", "0"),
]

# Each gives the definitions to put in front, and the expression that replaces the costly one.
PLACES = {
    "inline": ("", "$costly"),
    "helper": ("def $f($a, $item):\n    return $costly\n", "$f($a, $item)"),
    "two helpers": (
        "def $g($item, $a):\n    return $costly\ndef $f($a, $item):\n    return $g($item, $a=$a)\n",
        "$f($a, $item)",
    ),
    "method": (
        "class $C:\n    def $f(self, $a, $item):\n        return $costly\n$o = $C()\n",
        "$o.$f($a, $item)",
    ),
    "constructor": (
        "class $C:\n    def __init__(self, $a, $item):\n        self.$f = $costly\n",
        "$C($a, $item).$f",
    ),
}


def names(rng):
    """Names of consonants, which no word can hide in."""
    drawn = {key: "".join(rng.choices("cdfghjkqvwxz", k=7)) for key in ("a", "item", "f", "g", "o")}
    return drawn | {"C": drawn["f"].capitalize()}


def program(bug, place, rng):
    chosen = names(rng)
    alias = rng.choice([bug.module, chosen["g"][::-1]])
    header = f"import {bug.module}" + (f" as {alias}\n" if alias != bug.module else "\n")
    definitions, expression = PLACES[place]
    is_fed_back = bug.rule == "quadratic-growth"
    if is_fed_back:
        # Growth is shown only where the loop is seen to run over data.
        loop = f"for $item in $m.load('rows'):\n    $a = {expression}\n"
    elif rng.random() < 0.5:
        loop = f"for $item in stream:\n    {bug.step}\n    {expression}\n"
    else:
        loop = f"[({bug.step}, {expression}) and 0 for $item in stream]\n"

    def filled(text):
        text = text.replace("$costly", bug.costly)
        return string.Template(text).substitute(chosen, m=alias)

    files = {}
    if definitions and rng.random() < 0.5:
        files["elsewhere.py"] = header + filled(definitions)
        definitions = "from elsewhere import *\n"
    parts = [header, filled(definitions), filled(f"$a = {bug.before}\n"), filled(loop)]
    if rng.random() < 0.5:
        return files | {"main.py": "".join(parts)}
    cells = [{"cell_type": "code", "source": part} for part in parts]
    return files | {"main.ipynb": json.dumps({"nbformat": 4, "cells": cells})}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.rule} in {bug.module}")
def test_the_finding_survives(tmp_path, bug, place):
    def shown(name, files):
        findings = check_files(tmp_path / name, files).findings
        return [(finding.rule, finding.impact) for finding in findings if finding.impact != "low"]

    reference = shown("reference", program(bug, "inline", random.Random(0)))
    assert [rule for rule, _ in reference] == [bug.rule]
    for seed in range(6):
        files = program(bug, place, random.Random(f"{bug}{place}{seed}"))
        assert shown(str(seed), files) == reference, files


def test_no_name_of_a_variable_makes_or_unmakes_a_high_finding(tmp_path):
    folders = [Path(__file__).parents[1] / name for name in ("analysis", "rules")]
    count = 0
    for number, case in enumerate(it for folder in folders for it in cases(folder)):
        if re.search("save_hyperparameters|static_argnames", str(case.values[0])):
            continue  # it names parameters in strings
        trees = {name: ast.parse(code) for name, code in case.values[0].items()}

        def highs(version, trees=trees, number=number):
            files = {name: ast.unparse(tree) for name, tree in trees.items()}
            findings = check_files(tmp_path / f"{version}{number}", files).findings
            return [(it.path, it.line, it.rule) for it in findings if it.impact == "high"]

        before = highs("before")
        renamed(list(trees.values()))
        assert highs("after") == before, case.id
        count += len(before)
    assert count > 30
