"""Work whose result nothing reads, or of which little is read."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.frameworks.phases import Phase
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import LIKELY_SHARE, Diagnosis
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.phases import TRAINING
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import seconds_of
from unstall.runs.diagnose.uses import Use, uses_of

FEWEST_TESTS = 5
_WITH_EFFECTS = (*TRAINING[:-1], Phase.SAVING, Phase.COMPILING)
_LOCAL_EFFECTS = ("append", "extend", "add", "update", "sort", "setdefault", "eval", "train")


def unread_results(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.calling_lines:
        statement, value = line.statement, line.value
        if value is None or has_effects(line):
            continue
        if isinstance(statement, ast.Expr):
            is_logged = isinstance(value, ast.Call) and syntax.callee_of(value) == "debug"
            if is_logged and not line.share_in(["logging.*.emit", "logging.emit"]):
                evidence = "the arguments are computed for a debug message that is not written"
                remedy = "test `isEnabledFor(logging.DEBUG)` first"
                yield Diagnosis("unused-work", line.stack, line.under, evidence, remedy, value)
        elif isinstance(statement, ast.Assign) and not _is_thrown_away(statement):
            yield from _by_uses(line, statement, value)


def _is_thrown_away(statement: ast.Assign) -> bool:
    """`_ = model(x)` is run on purpose: to warm up, to time it, or for its hooks."""
    return ast.unparse(statement.targets[0]).startswith("_")


def _by_uses(line: Line, statement: ast.Assign, value: ast.expr) -> Iterator[Diagnosis]:
    uses = uses_of(line.profile.sources, value, line.stack)
    name = syntax.quoted(statement.targets[0])
    is_exported = line.place.function == "<module>" and len(line.stack) > 1
    guards = [_rare_guard(line, it) for it in uses]
    if not uses and not is_exported and _has_one_caller(line):
        evidence, remedy = f"{name} is computed, and nothing reads it", "remove it"
    elif uses and all(guards) and guards[0] is not None:
        evidence = f"{name} is computed every time, but read only when {syntax.quoted(guards[0])}"
        remedy = "compute it under that test"
    else:
        return
    yield Diagnosis("unused-work", line.stack, line.under, evidence, remedy, value, LIKELY_SHARE)


def _has_one_caller(line: Line) -> bool:
    callers = {it.stack[it.depth_of(line.place) + 1 :][:1] for it in line.under}
    return len(callers) == 1


def _rare_guard(line: Line, use: Use) -> ast.expr | None:
    """The test of an interval, or a switch, that the use is under and the line is not."""
    made_under = {it for place in line.stack for it in line.profile.sources.around(place)}
    inner: ast.AST = use.node
    for node in use.tree.ancestors(use.node):
        if node in made_under:
            return None
        if isinstance(node, ast.Call) and syntax.callee_of(node) == "debug":
            return ast.parse("level <= logging.DEBUG", mode="eval").body
        if isinstance(node, ast.If) and inner in node.body:
            is_interval = any(
                isinstance(getattr(it, "op", 0), ast.Mod) for it in ast.walk(node.test)
            )
            if is_interval or _is_switched_off(use.tree, node.test) or _is_rare(line, use, node):
                return node.test
        inner = node
    return None


def _is_rare(line: Line, use: Use, branch: ast.If) -> bool:
    """Bursts saw the test often, and its body seldom."""
    test, body = (
        line.line_at(use.place._replace(line=it.lineno)) for it in (branch, branch.body[0])
    )
    is_seldom = max(body.look.executions, body.runs - 1) <= 0.2 * test.look.executions
    return test.look.executions >= FEWEST_TESTS and is_seldom and not body.under


def _is_switched_off(tree: syntax.Tree, test: ast.expr) -> bool:
    """A constant of the module that is only ever false."""
    stores = [
        it for it in syntax.names_in(tree.module, ast.Store) if it.id == getattr(test, "id", 0)
    ]
    value = getattr(tree.parent(stores[0]), "value", None) if len(stores) == 1 else None
    return isinstance(value, ast.Constant) and not value.value


def has_effects(line: Line) -> bool:
    profile = line.profile
    acting = (it for it in line.under if profile.phases.of(it) in _WITH_EFFECTS)
    waiting = sum(it.seconds * it.idle_share for it in line.under)
    if seconds_of(acting) > 0.05 * line.seconds_under or waiting > line.seconds_under / 2:
        return True
    if any(syntax.callee_of(it).endswith("fit") for it in line.calls):
        return True
    places = {it for sample in line.under for it in sample.stack[: sample.depth_of(line.place)]}
    scopes = {
        tree.scope(statement)
        for it in places
        if (tree := profile.sources.tree(it.path)) and (statement := tree.statement(it.line))
    }
    is_fitted = any(profile.phases.of(it) is Phase.FITTING for it in line.samples)
    return is_fitted or any(map(_writes_outside, scopes))


def _writes_outside(function: ast.AST) -> bool:
    own = {it.id for it in syntax.names_in(function, ast.Store)}
    for node in ast.walk(function):
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.Global | ast.Nonlocal | ast.Assert):
            return True
        if is_store and not isinstance(node, ast.Tuple) and syntax.root_of(node) not in own:
            return True
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            callee = syntax.callee_of(node.value)
            is_own = syntax.root_of(node.value) in own or callee in ("eval", "train")
            if not (is_own and callee in _LOCAL_EFFECTS):
                return True
    return False
