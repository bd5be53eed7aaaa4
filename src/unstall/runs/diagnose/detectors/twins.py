"""A heavy expression that has a fast twin. The run supplies the types that `check` may lack."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from unstall.frameworks import patterns, slow_calls
from unstall.frameworks.patterns import Match
from unstall.frameworks.twins import TWINS, Twin
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import Diagnosis
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import matches


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.calling_lines:
        for node in line.expressions:
            found = (_diagnosis(line, node, twin, it) for twin in TWINS for it in twin.spellings)
            if diagnosis := next(filter(None, found), None):
                yield diagnosis


def _diagnosis(line: Line, node: ast.expr, twin: Twin, text: str) -> Diagnosis | None:
    *earlier, pattern = patterns.parse(text)
    match = patterns.syntax_match()
    if earlier or not match.take(pattern, node) or not _holds(line, match):
        return None
    steps = (it for it in match.steps if isinstance(it, ast.expr))
    samples = list(dict.fromkeys(sample for it in steps for sample in line.samples_at(it)))
    if not samples or (twin.is_overhead and line.runs < slow_calls.MANY):
        return None
    words = {name: ast.unparse(it) for name, it in match.bound.items()}
    remedy = twin.remedy(
        text, {name: it for name, it in words.items() if re.fullmatch(r"[\w.]+", it)}
    )
    evidence = f"{syntax.quoted(node)} {twin.what}"
    return Diagnosis(twin.cause, line.stack, samples, evidence, remedy, node)


def _holds(line: Line, match: Match[ast.AST]) -> bool:
    named = ((node, name) for node, name in match.named if isinstance(node, ast.expr))
    return all(line.tree.qualified(node) == name for node, name in named) and all(
        (seen := line.type_of(node)) and any(matches(it, patterns.TYPES[kind]) for it in seen.types)
        for node, kind in match.typed
    )
