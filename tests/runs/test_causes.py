"""Each cause that a CPU can show is found on its line, and honest work gets no finding.

Every function in `programs/causes` that nothing calls is a job. A comment at the end of a line
names the causes that would be right for it.
"""

import ast
import re
import shutil
import typing
from pathlib import Path

import pytest

from unstall.causes import Cause

PROGRAMS = Path(__file__).with_name("programs") / "causes"
CAUSES = set(typing.get_args(Cause))


def marks_in(lines, node):
    first = min(it.lineno for it in (node, *node.decorator_list))
    comments = {
        number: set(re.findall(r"[\w-]+", lines[number - 1].partition("  # ")[2]))
        for number in range(first, node.end_lineno + 1)
    }
    return {number: words for number, words in comments.items() if words and words <= CAUSES}


def jobs_in(path):
    source = path.read_text()
    lines, tree = source.splitlines(), ast.parse(source)
    defined = {it.name: it for it in tree.body if isinstance(it, ast.FunctionDef | ast.ClassDef)}
    used = {it.id for it in ast.walk(tree) if isinstance(it, ast.Name)}
    for name, node in defined.items():
        if name not in used:
            helpers = (defined.get(getattr(it, "id", "")) for it in ast.walk(node))
            marks = {}
            for part in (node, *filter(None, helpers)):
                marks.update(marks_in(lines, part))
            yield pytest.param(path, name, marks, id=f"{path.stem}-{name}")


JOBS = [job for path in sorted(PROGRAMS.glob("*.py")) for job in jobs_in(path)]


def stands_on(finding, marks):
    hops = [it for it in finding["chain"] if it["role"] != "loop"]
    return any(
        finding["cause"] in marks.get(number, ())
        for place in (finding, *hops)
        for number in range(place["line"], place["end_line"] + 1)
    )


def is_right(report, marks):
    assert report["warnings"] == []
    findings = report["findings"]
    return any(stands_on(it, marks) for it in findings[:2]) if marks else not findings


@pytest.mark.parametrize(("path", "job", "marks"), JOBS)
def test_the_diagnosis(workspace, frameworks_python, path, job, marks):
    assert bool(marks) != job.startswith("honest_")
    shutil.copy(path, workspace.folder / "job.py")

    def measure():
        return workspace.measure("job.py", job, python=frameworks_python)

    # A busy machine can starve a run of its samples, so a majority of five may outvote the first.
    right, wrong = 0, []
    while right < (3 if wrong else 1):
        report = measure()
        if is_right(report, marks):
            right += 1
        else:
            wrong.append([(it["line"], it["cause"], it["message"]) for it in report["findings"]])
        assert len(wrong) < 3, wrong


def test_every_cause_that_needs_no_hook_has_a_job():
    covered = {cause for job in JOBS for causes in job.values[2].values() for cause in causes}
    assert CAUSES - covered == {"device-wait", "embedded-data", "recompilation"}
