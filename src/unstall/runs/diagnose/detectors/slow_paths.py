"""A heavy call that has a much faster equivalent, by declared facts and by its operands."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.frameworks import phases, slow_calls
from unstall.frameworks.schema import SlowCall
from unstall.render.wording import size
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import (
    BROAD_SHARE,
    LIKELY_SHARE,
    Diagnosis,
    brief,
    described,
    zeros_in,
)
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample, matches
from unstall.runs.diagnose.uses import Use, uses_of
from unstall.runs.traces.looks import Operand

LARGE = 10_000
MOSTLY_ZEROS = 0.9
SLOWEST_READ = 25e6
"""Bytes per second. A read of HDF5 that yields fewer is spending its time on other rows."""
SLOWEST_INDEX = 0.005
_SLOW_TYPES = {
    "object": ("holds Python objects", "convert it to a numeric or categorical type, once"),
    "float16": ("is in half precision, which most CPUs emulate", "compute in `float32` on a CPU"),
}


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.calling_lines:
        for fact in slow_calls.SLOW_CALLS:
            if found := _by_fact(line, fact):
                yield found
    for line in profile.heavy_lines:
        tests = (
            _sorted_then_cut,
            _chunks,
            _crawling_index,
            _product,
            _einsum,
            _power,
            _slow_type,
            _layout,
        )
        yield from filter(None, (test(line) for test in tests))


def _by_fact(line: Line, fact: SlowCall) -> Diagnosis | None:
    samples: list[Sample] = []
    node: ast.expr | None = None
    if fact.frames:
        inside = (it for it in line.under if _runs_below(line, it, fact))
        samples = [it for it in inside if not it.is_in(phases.COMPILING)]
        if fact.cause == "contention":  # A loader's starts are counted, and have their own rule.
            samples = [it for it in samples if not it.is_in(["*.dataloader*"])]
    for call in line.expressions if fact.calls else ():
        if isinstance(call, ast.Call) and line.is_call_of(call, fact.calls):
            subjects = (*call.args[:1], getattr(call.func, "value", None))
            types = [name for it in map(line.type_of, subjects) if it for name in it.types]
            if isinstance(call.func, ast.Attribute):  # A method runs in its object's library.
                types += (name for it in line.samples_at(call) for name in it.frames[0])
            if not fact.types or any(matches(name, fact.types) for name in types):
                node, samples = call, samples + line.samples_at(call)
    if not samples or line.runs < fact.fewest_runs:
        return None
    if fact.is_in_the_calling and line.place.function == "__getitem__":
        return None  # Giving one example is what a loader asks of a dataset.
    node = node or line.expression_of(samples)
    lambdas = [it for it in line.tree.ancestors(node) if isinstance(it, ast.Lambda)] if node else []
    if lambdas:
        node = next(
            (it for it in line.tree.ancestors(lambdas[-1]) if isinstance(it, ast.Call)), node
        )
    subject = syntax.quoted(node) if node else "this line"
    how_often = f", {line.how_often}" if fact.fewest_runs else ""
    how_often = how_often.replace(", again", " again")
    evidence = f"{subject} {fact.what}{how_often}"
    return Diagnosis(fact.cause, line.stack, samples, evidence, fact.remedy, node, fact.least_share)


def _runs_below(line: Line, sample: Sample, fact: SlowCall) -> bool:
    return any(matches(it, fact.frames) for it in sample.frames_below(line.place))


def _sorted_then_cut(line: Line) -> Diagnosis | None:
    for call in (it for it in line.expressions if isinstance(it, ast.Call)):
        forms = (
            form for it, form in slow_calls.PARTIAL_FORMS.items() if line.is_call_of(call, [it])
        )
        form = next(forms, None)
        if form is None or not line.takes_most(call):
            continue
        uses = uses_of(line.profile.sources, call, line.stack)
        uses = [
            use
            for it in uses
            for use in ([it] if not _picks_a_part(it.index, call) else _beyond(line, it.parent))
        ]
        if uses and all(it.is_cut for it in uses):
            largest = line.largest_in(call)
            whole = f"all of `{largest[0]}`, {described(largest[1])}," if largest else "everything"
            kept = syntax.quoted(uses[0].parent or call)
            evidence = f"{syntax.quoted(call.func)} goes through {whole} and only {kept} is kept"
            if uses[0].place.line == line.place.line:
                evidence = evidence.replace(kept, "one end")
            remedy = f"use {form}"
            return Diagnosis("slow-path", line.stack, line.samples, evidence, remedy, call)
    return None


def _picks_a_part(index: ast.expr | None, call: ast.Call) -> bool:
    """`torch.sort` and the decompositions return several results."""
    has_parts = syntax.callee_of(call) in ("svd", "eig", "eigh") or "torch" in ast.unparse(
        call.func
    )
    return isinstance(index, ast.Constant) and has_parts and "argsort" not in ast.unparse(call.func)


def _beyond(line: Line, node: ast.AST | None) -> list[Use]:
    return uses_of(line.profile.sources, node, line.stack) if isinstance(node, ast.expr) else []


def _chunks(line: Line) -> Diagnosis | None:
    result = next(iter(line.look.results.values()), None)
    each = line.seconds / line.runs
    if line.share_in(["h5py._hl.dataset.__getitem__"]) < 0.7 or line.runs < slow_calls.MANY:
        return None
    if each < 0.0003 or (result and result.bytes / each > SLOWEST_READ):
        return None
    amount = f"{size(result.bytes)} " if result else ""
    return Diagnosis(
        "repeated-work",
        line.stack,
        line.samples,
        f"each {amount}read takes {brief(each)}, {line.how_often}: HDF5 reads and decompresses "
        "whole chunks, however little of them is asked for",
        "store it in chunks shaped like the reads, read it in order, or raise `rdcc_nbytes`",
        line.heaviest,
        LIKELY_SHARE,
        line.profile.sources.setting(line.profile.trace.paths, ["chunks"]),
    )


def _crawling_index(line: Line) -> Diagnosis | None:
    """Indexing only moves data, so it should go at about the speed of memory, or of a disk."""
    node, result = line.heaviest, line.result
    if not isinstance(node, ast.Subscript) or line.idle_share > 0.5 or line.is_comprehension:
        return None
    moved = [it.value for _, it in line.operands_in(node) if it.value.shape]
    moved += [result] if result and result.shape else []
    amount, each = sum(it.bytes for it in moved), line.seconds / line.runs
    is_awaited = any(it.device != "cpu" for it in moved)
    if not amount or is_awaited or each < SLOWEST_INDEX or amount / each > SLOWEST_READ / 5:
        return None
    remedy = "index a plain array in memory, or select by slices"
    if line.share_in(["h5py.*"]) > 0.5:
        remedy = "HDF5 is slow at scattered rows: read a whole slice, and select from the array"
    evidence = f"{syntax.quoted(node)} takes {brief(each)} to move {size(amount)}"
    return Diagnosis("slow-path", line.stack, line.samples, evidence, remedy, node, LIKELY_SHARE)


def _factors(line: Line) -> tuple[ast.expr, list[tuple[str, Operand]]] | None:
    node = line.heaviest
    for it in ast.walk(node) if node else ():
        is_operator = isinstance(it, ast.BinOp) and isinstance(it.op, ast.MatMult)
        if isinstance(it, ast.expr) and (is_operator or line.is_call_of(it, slow_calls.PRODUCTS)):
            arrays = [(text, name.value) for text, name in line.operands_in(it) if name.value.shape]
            return (it, arrays) if line.takes_most(it) else None
    return None


def _product(line: Line) -> Diagnosis | None:
    node, arrays = _factors(line) or (None, [])
    if node is None:
        return None
    calls = [syntax.callee_of(it) for it in ast.walk(node) if isinstance(it, ast.Call)]
    uses = uses_of(line.profile.sources, node, line.stack)
    if uses and all(it.operation in ("diag", "diagonal", "trace") for it in uses):
        evidence = "the whole product is computed, and only its diagonal is kept"
        remedy = "multiply element by element and sum the rows, or use `einsum`"
        return Diagnosis("unused-work", line.stack, line.samples, evidence, remedy, node)
    text, largest = max(arrays, key=lambda it: it[1].count, default=("", Operand()))
    subject = f"`{text}`, {described(largest)},"
    types = {it.dtype for _, it in arrays if it.type == "numpy.ndarray"}
    if "diag" in calls:
        evidence = "a diagonal matrix is built in full, and multiplied as a dense one"
        remedy = "scale the rows or columns by broadcasting"
    elif largest.count >= LARGE and (largest.zero_share or 0.0) >= MOSTLY_ZEROS:
        evidence = f"{subject} is {zeros_in(largest)}, and multiplied in full"
        remedy = "keep it as a sparse matrix; for one-hot rows, index the other matrix"
    elif types and all(it.startswith(("int", "uint", "bool")) for it in types) and not calls:
        evidence = f"{subject} is multiplied without BLAS, which has no integer products"
        remedy = "convert both to `float64` first, which is exact while sums stay below 2**53"
    elif {"float32", "float64"} <= types and largest.dtype == "float32" and line.runs > 8:
        evidence = f"{subject} is converted to `float64` for every product, to match the other"
        remedy = "give both the same type, once"
    else:
        return None
    return Diagnosis("slow-path", line.stack, line.samples, evidence, remedy, node, LIKELY_SHARE)


def _einsum(line: Line) -> Diagnosis | None:
    node = line.heaviest
    if not isinstance(node, ast.Call) or not line.is_call_of(node, ["numpy.einsum"]):
        return None
    spec = str(getattr(node.args[0], "value", "")) if node.args else ""
    inputs, _, output = spec.replace(" ", "").partition("->")
    terms = [set(it) for it in inputs.split(",")]
    is_product = len(terms) > 2 or (
        len(terms) == 2 and terms[0] - terms[1] and terms[1] - terms[0] and terms[0] - set(output)
    )
    if not is_product or any(it.arg == "optimize" for it in node.keywords):
        return None
    evidence = f"`einsum` contracts {len(terms)} arrays in one plain loop, without BLAS"
    remedy = "pass `optimize=True`, or write it with `@`"
    return Diagnosis("slow-path", line.stack, line.samples, evidence, remedy, node, LIKELY_SHARE)


def _power(line: Line) -> Diagnosis | None:
    node = line.heaviest
    exponent = None
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        exponent = (
            node.right
            if (held := line.largest_in(node)) and held[1].type == "numpy.ndarray"
            else None
        )
    elif isinstance(node, ast.Call) and line.is_call_of(node, ["numpy.power"]):
        exponent = node.args[-1]
    if not isinstance(exponent, ast.Constant) or exponent.value not in (3, 4) or node is None:
        return None
    evidence = f"{syntax.quoted(node)} calls the general power function for every element"
    remedy = "multiply it by itself"
    return Diagnosis(
        "slow-path", line.stack, line.samples_at(node), evidence, remedy, node, BROAD_SHARE
    )


def _slow_type(line: Line) -> Diagnosis | None:
    node = line.heaviest
    largest = line.largest_in(node) if node else None
    if not largest or largest[1].dtype not in _SLOW_TYPES or largest[1].count < LARGE / 10:
        return None
    text, held = largest
    # Text has no better type, and a library that is given objects may want just those.
    is_arithmetic = isinstance(node, ast.BinOp | ast.Compare) or line.share_in(["numpy.*"]) > 0.5
    is_arithmetic |= line.is_call_of(node, ["numpy.*"])
    is_text = held.dtype == "object" and (held.type.startswith("pandas") or not is_arithmetic)
    if held.device != "cpu" or is_text or line.is_call_of(node, slow_calls.COPYING_CALLS):
        return None
    what, remedy = _SLOW_TYPES[held.dtype]
    evidence = f"`{text}`, {described(held)}, {what}"
    return Diagnosis("slow-path", line.stack, line.samples, evidence, remedy, node, LIKELY_SHARE)


def _layout(line: Line) -> Diagnosis | None:
    """Rows of a matrix that is stored by column, or the other way round."""
    node = line.heaviest
    for it in ast.walk(node) if node and line.runs >= slow_calls.MANY else ():
        held = line.operand(it.value) if isinstance(it, ast.Subscript) else None
        if not isinstance(it, ast.Subscript) or held is None or held.count < 100 * LARGE:
            continue
        parts = it.slice.elts if isinstance(it.slice, ast.Tuple) else [it.slice]
        takes_columns = len(parts) == 2 and ast.unparse(parts[0]) == ":"
        is_sparse = held.type.startswith("scipy.sparse")
        is_by_column = "csc" in held.type if is_sparse else held.is_column_major
        if takes_columns != is_by_column and (is_by_column or is_sparse) and line.takes_most(it):
            taken, stored = ("columns", "row") if takes_columns else ("rows", "column")
            return Diagnosis(
                "slow-path",
                line.stack,
                line.samples,
                f"{syntax.quoted(it.value)}, {described(held)}, is stored by {stored}, and its "
                f"{taken} are taken {line.how_often}",
                f"convert it once, with `{'tocsc' if takes_columns else 'tocsr'}`"
                if is_sparse
                else "convert it once, with `ascontiguousarray` or `contiguous`",
                it,
                BROAD_SHARE if not is_sparse else LIKELY_SHARE,
            )
    return None
