"""A small project with a real stall in it, and the program run on it in this process."""

import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from unstall.cli.main import main

TRAIN = """\
import tensorflow as tf

from metrics import distance


def train(session, train_op, batches):
    for batch in batches:
        session.run(train_op, feed_dict={"x:0": batch})
        print(distance(batch))


with tf.Session() as session:
    train(session, tf.no_op(), read_batches())
"""
METRICS = """\
import tensorflow as tf


def distance(batch):
    with tf.Session(graph=GRAPH) as session:
        return session.run("distance:0", {"x:0": batch})
"""


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def document(self):
        return json.loads(self.out)

    @property
    def places(self):
        return [(it["rule"], it["path"], it["line"]) for it in self.document["findings"]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "my project"
    root.mkdir()
    monkeypatch.chdir(root)
    for variable in ("NO_COLOR", "FORCE_COLOR", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(variable, raising=False)
    Path("pyproject.toml").touch()
    Path("train.py").write_text(TRAIN)
    Path("metrics.py").write_text(METRICS)
    return root


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def check(project, cli):
    """`unstall check` in the project, with JSON output."""
    return lambda *arguments, **options: cli("check", "--output-format=json", *arguments, **options)
