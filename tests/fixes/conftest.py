"""Fixes small programs as a user would, and runs them before and after on the real frameworks.

A test module lists its programs in `CASES`. Those of every selected module run in one start of
each interpreter, because importing the frameworks takes far longer than the programs do.
"""

import json
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from unstall import checking
from unstall.fixing.api import is_fault, plan_fixes
from unstall.fixing.settling import settle
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection

RUNNER = Path(__file__).with_name("run_programs.py")


class Result(NamedTuple):
    before: str
    after: str
    found: int
    safeties: set
    reasons: list
    left: int
    """Findings that remain after the fixes."""


def fix_program(folder, rule, code):
    folder.mkdir(parents=True)
    (folder / "pyproject.toml").touch()
    path = folder / "program.py"
    path.write_text(code)
    settings = SettingsResolver(
        config=None, isolated=True, selection=Selection((rule,)), min_impact=None
    )

    checker = checking.Checker(checking.plan([path], settings), cache=False, jobs=1)

    def check(contents):
        checker.use(contents)
        return checker.report()

    def note(finding, error):
        if is_fault(error):
            raise error
        reasons.append(str(error))

    reasons = []
    report = check({})
    planned = plan_fixes(report.findings, checker.known, on_decline=note)
    safeties = {it.finding.fix.safety for it in planned}
    settled = settle(report, check, checker.known, {}, editable={path}, unsafe=True)
    assert not settled.report.warnings
    after = settled.contents.get(path, code.encode()).decode()
    return Result(
        code, after, len(report.findings), safeties, reasons, len(settled.report.findings)
    )


def pytest_generate_tests(metafunc):
    for fixture, is_fixed in (("fixed_case", True), ("declined_case", False)):
        if fixture in metafunc.fixturenames:
            cases = [it for it in metafunc.module.CASES if (not it.declined) == is_fixed]
            metafunc.parametrize(fixture, cases, ids=[f"{it.rule}:{it.name}" for it in cases])


@pytest.fixture(scope="session")
def result_of(tmp_path_factory):
    root, results = tmp_path_factory.mktemp("fixes"), {}

    def result(case):
        if case not in results:
            code = case.header + textwrap.dedent(case.code)
            results[case] = fix_program(root / f"case{len(results)}", case.rule, code)
        return results[case]

    return result


@pytest.fixture(scope="session")
def outputs_of(request, result_of, tmp_path_factory):
    """What a case printed before and after its fixes."""
    by_interpreter, outputs = defaultdict(list), {}
    for item in request.session.items:
        if case := getattr(item, "callspec", None) and item.callspec.params.get("fixed_case"):
            by_interpreter[case.interpreter].append(case)

    def run_all(python, cases):
        folder = tmp_path_factory.mktemp("programs")
        programs = [code for it in cases for code in (result_of(it).before, result_of(it).after)]
        (folder / "programs.json").write_text(json.dumps(programs))
        done = subprocess.run([python, RUNNER], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed = json.loads((folder / "outputs.json").read_text())
        outputs.update(zip(cases, zip(printed[::2], printed[1::2], strict=True), strict=True))

    def outputs_of_case(case, python):
        if case not in outputs:
            run_all(python, by_interpreter[case.interpreter])
        return outputs[case]

    return outputs_of_case


@pytest.fixture
def assert_fixed(request, result_of, outputs_of):
    def check(case):
        result = result_of(case)
        assert result.found, "the rule reports nothing, so the fix is not tested"
        assert result.after != result.before, result.reasons
        for text in case.expected:
            assert text in result.after, result.after
        assert result.safeties == {case.safety}
        assert result.left == case.left, result.after
        assert "unstall" not in result.after
        before, after = outputs_of(case, request.getfixturevalue(case.interpreter))
        assert before["error"] is None, before["error"]
        assert before["printed"]
        assert after == before, result.after

    return check


@pytest.fixture
def assert_declined(result_of):
    def check(case):
        result = result_of(case)
        assert result.after == result.before
        assert result.found, "the rule reports nothing, so the precondition is not tested"
        assert any(case.declined in reason for reason in result.reasons), result.reasons

    return check
