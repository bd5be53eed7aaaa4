import json
from pathlib import Path

import pytest

BASELINE = ("--baseline", "ci/baseline.json")


@pytest.fixture
def recorded(project, cli):
    outcome = cli("check", *BASELINE, "--write-baseline")
    assert outcome == (0, "Recorded 1 finding in ci/baseline.json.\n", "")


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_known_findings_are_counted_but_do_not_fail(recorded, cli):
    assert cli("check", *BASELINE) == (
        0,
        "No findings in 2 files. 1 finding already in the baseline.\n",
        "",
    )


def test_the_file_is_versioned_and_holds_no_line_number(recorded):
    assert json.loads(Path("ci/baseline.json").read_text()) == {
        "version": 1,
        "findings": [
            {
                "path": "../metrics.py",
                "scope": "distance",
                "rule": "session-in-loop",
                "code": "tf.Session(graph=GRAPH)",
                "impact": "high",
            }
        ],
    }


def test_moved_and_reformatted_code_is_still_known(recorded, check):
    edit("metrics.py", "import", "# Metrics.\n\n\nimport")
    edit("metrics.py", "(graph=GRAPH)", "(\n        graph = GRAPH,  # shared\n    )")
    assert check().places == [("session-in-loop", "metrics.py", 8)]
    assert check(*BASELINE).places == []


def test_the_working_directory_does_not_matter(recorded, check, monkeypatch):
    monkeypatch.chdir("ci")
    assert check("..", "--baseline", "baseline.json").document["stats"]["baselined"] == 1


def test_a_second_copy_of_a_known_call_is_new(recorded, check):
    edit(
        "metrics.py",
        "    with",
        "    with tf.Session(graph=GRAPH) as other:\n        pass\n    with",
    )
    assert check().document["findings"][0]["message"].endswith("(first of 2 places)")
    assert len(check(*BASELINE).places) == 1


def test_a_finding_whose_impact_has_risen_is_new(recorded, check):
    edit("ci/baseline.json", '"high"', '"low"')
    assert check(*BASELINE).code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "--write-baseline makes it"),
        ("<<<<<<< HEAD", "is not valid JSON"),
        ("[]", "is not a baseline"),
        ('{"version": 2}', "has version 2"),
        ('{"version": 1, "findings": [{"path": "a.py"}]}', "missing required field `scope`"),
    ],
)
def test_a_bad_baseline_is_an_error_with_the_cause(check, text, message):
    if text is not None:
        Path("baseline.json").write_text(text)
    outcome = check("--baseline", "baseline.json")
    assert outcome.code == 2
    assert message in outcome.err
