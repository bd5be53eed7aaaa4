import argparse
import collections
import json
import os
import pickle

import pytest
import yaml

from unstall.artifacts.formats import read_artifact

VOCABULARY = {f"word{number}": number for number in range(30_000)}
every_protocol = pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "saved"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@every_protocol
def test_table_is_found_behind_an_object(saved, problems_in, protocol):
    tokenizer = argparse.Namespace(lower=True, vocab=VOCABULARY, scale=0.5, huge=2**900)
    path = saved(pickle.dumps({"name": "model", "tokenizer": tokenizer}, protocol))

    [(name, problem)] = problems_in(path).items()

    assert name == "tokenizer.vocab"
    assert "30,000 entries" in problem.message
    assert problem.size == pytest.approx(len(pickle.dumps(VOCABULARY, protocol)), rel=0.01)


@pytest.mark.parametrize("protocol", [0, 2, 4])
@pytest.mark.parametrize(
    "container", [set, frozenset, tuple, list, collections.Counter, collections.deque]
)
def test_any_container_can_be_a_table(saved, problems_in, container, protocol):
    path = saved(pickle.dumps({"ids": container(range(60_000))}, protocol))
    assert "60,000 entries" in problems_in(path)["ids"].message


def test_many_columns_are_one_data_set(saved, problems_in):
    columns = {f"column{number}": list(range(50_000)) for number in range(6)}
    assert list(problems_in(saved(pickle.dumps({"data": columns})))) == ["data"]


def test_impact_follows_the_table(saved, problems_in):
    assert problems_in(saved(pickle.dumps(list(range(40_000))))) == {}
    assert problems_in(saved(pickle.dumps(list(range(60_000)))))[""].impact == "medium"
    assert problems_in(saved(pickle.dumps([None] * 1_000_000)))[""].impact == "high"


def test_shared_table_counts_once(saved, problems_in):
    assert list(problems_in(saved(pickle.dumps({"a": VOCABULARY, "b": VOCABULARY})))) == ["a"]


@every_protocol
def test_cycles_end(saved, part_at, protocol):
    items = []
    cycle = {"tuple": (items,), "items": items}
    items += [cycle, cycle["tuple"]]
    assert part_at(saved(pickle.dumps(cycle, protocol))).entries == 2


def test_deep_nesting_ends(saved, problems_in):
    depth = 60_000
    nested = b"\x80\x02" + pickle.EMPTY_LIST * depth + pickle.APPEND * (depth - 1) + pickle.STOP
    assert len(problems_in(saved(nested))) == 1


def test_second_pickle_in_a_file_is_measured(saved, part_at):
    second = pickle.dumps("second")
    assert part_at(saved(pickle.dumps([1]) + second), "(after the pickle)").size == len(second)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@every_protocol
def test_pickle_is_never_run(saved, part_at, tmp_path, protocol):
    path = saved(pickle.dumps({"call": MakesFolder(tmp_path / "ran")}, protocol))

    assert part_at(path, "call").kind == "mkdir"
    assert not (tmp_path / "ran").exists()


def test_yaml_is_never_run(saved, part_at, tmp_path):
    path = saved(f"call: !!python/object/apply:os.mkdir ['{tmp_path}/ran']\n")

    assert part_at(path, "call").entries == 1
    assert not (tmp_path / "ran").exists()


def test_yaml_aliases_are_not_expanded(saved, part_at):
    lines = [f"n{n}: &n{n} [*n{n - 1}, *n{n - 1}]" for n in range(1, 60)]
    assert part_at(saved("\n".join(["n0: &n0 x", *lines]))).objects < 300


def to_yaml(config):
    return yaml.dump(config, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))


@pytest.mark.parametrize(("dump", "name"), [(json.dumps, "JSON"), (to_yaml, "YAML")])
class TestConfigs:
    def test_ordinary(self, saved, dump, name):
        artifact = read_artifact(saved(dump({"rate": float("nan"), "sizes": [1, 2], "é": None})))
        assert (artifact.format, artifact.problems) == (f"{name} config", [])

    def test_table(self, saved, problems_in, dump, name):
        path = saved(dump({"rate": 0.1, "data": {"vocab": VOCABULARY}}))
        [(part, problem)] = problems_in(path).items()

        assert (part, problem.impact) == ("data.vocab", "medium")
        assert problem.size == pytest.approx(path.stat().st_size, rel=0.15)

    def test_long_string(self, saved, problems_in, dump, name):
        assert list(problems_in(saved(dump({"logo": "x" * 2_000_000})))) == ["logo"]

    def test_file_that_is_only_the_table_is_of_low_impact(self, saved, problems_in, dump, name):
        assert problems_in(saved(dump(VOCABULARY)))[""].impact == "low"

    def test_long_list_of_layers_is_the_model(self, saved, problems_in, dump, name):
        layers = [{f"option{n}": n for n in range(30)} for _ in range(1000)]
        assert problems_in(saved(dump({"config": {"layers": layers}}))) == {}


def test_a_tokenizers_own_file_is_of_low_impact(saved, problems_in):
    tokenizer = {"added_tokens": [], "model": {"vocab": VOCABULARY}}
    assert problems_in(saved(json.dumps(tokenizer)))["model.vocab"].impact == "low"


def test_json_with_a_byte_order_mark(saved):
    assert read_artifact(saved('\ufeff{"rate": 1}')).format == "JSON config"


def test_several_yaml_documents(saved, part_at):
    assert part_at(saved("a: 1\n---\nb: [1, 2, 3]\n"), "[1]", "b").entries == 3
