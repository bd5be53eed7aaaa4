"""The slow and the fast program on each rule's page run, and print the same result."""

import runpy
from pathlib import Path

import pytest

from unstall.rules import catalog

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "rule_gains.py"))
RULES_DOC = Path(__file__).parents[2] / "docs" / "rules.md"
HEADINGS = ["Why it is slow", "Slow", "Fast", "When it stays quiet", "Known limits"]

every_rule = pytest.mark.parametrize("rule", catalog.PATTERN_RULE_NAMES)


@pytest.fixture(scope="module")
def outputs(frameworks_python):
    """One process runs them all, so that each framework is imported once."""
    sources = [
        source for rule in catalog.PATTERN_RULE_NAMES for source in BENCHMARK["programs_of"](rule)
    ]
    runs = BENCHMARK["run_programs"](frameworks_python, sources)
    return {source: run["output"] for source, run in zip(sources, runs, strict=True)}


@every_rule
def test_both_programs_print_the_same(outputs, rule):
    slow, fast = BENCHMARK["programs_of"](rule)

    assert slow != fast
    assert outputs[slow].strip()
    assert outputs[slow] == outputs[fast]


@every_rule
def test_page_has_the_usual_sections_and_is_listed(rule):
    headings = [line for line in catalog.page(rule).splitlines() if line.startswith("## ")]

    assert catalog.page(rule).startswith(f"# {rule}\n")
    assert headings == [f"## {heading}" for heading in HEADINGS]
    assert (
        f"{catalog.module_name(rule)}/page.md) | {catalog.summary(rule)} |" in RULES_DOC.read_text()
    )
