"""Checker tests written as Markdown: each `##` section is one project.

A code block may start with `# file: name.py`. A line that must be reported ends in `# high`,
`# medium` or `# low`, followed by the rule's name where the page is not about one rule. Anything
else that is reported fails the test.
"""

import re
from pathlib import Path

import pytest

from unstall.engine.project import Engine
from unstall.rules.catalog import STATIC_RULE_NAMES

_BLOCK = re.compile(r"```python\n(?:# file: (\S+)\n)?(.*?)```", re.DOTALL)
_EXPECTATION = re.compile(r"# (high|medium|low)(?: ([a-z-]+))?$")


def check_files(root, files, rules=STATIC_RULE_NAMES, **options):
    """Write a project and analyse all of it. Paths in the report are relative to the root."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    paths = [root / name for name in files]
    focus = options.pop("focus", paths)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        report = Engine(root, paths, rules=rules, **options).report(focus)
    assert not report.skipped, report.skipped
    return report


def cases(folder):
    for page in sorted(Path(folder).glob("*.md")):
        rule = page.stem.replace("_", "-")
        for section in page.read_text(encoding="utf-8").split("\n## ")[1:]:
            title = section.partition("\n")[0]
            files = {name or "main.py": code for name, code in _BLOCK.findall(section)}
            yield pytest.param(
                files, rule if rule in STATIC_RULE_NAMES else None, id=f"{rule}: {title}"
            )


def run_case(root, files, rule):
    assert files
    expected = sorted(
        (name, number, mark[2] or rule, mark[1])
        for name, code in files.items()
        for number, line in enumerate(code.splitlines(), 1)
        if (mark := _EXPECTATION.search(line))
    )
    report = check_files(root, files, [rule] if rule else STATIC_RULE_NAMES)
    assert not report.warnings, report.warnings
    found = sorted((f.path, f.line, f.rule, f.impact) for f in report.findings)
    missed, extra = set(expected) - set(found), set(found) - set(expected)
    assert found == expected, f"missed {missed or 'none'}; unexpected {extra or 'none'}"
