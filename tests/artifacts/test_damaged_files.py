"""Cut and altered copies of real files give a report or a clear error, and never a crash."""

import json
import pickle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from unstall.artifacts.formats import read_span
from unstall.artifacts.outline import as_json, as_tree, outline
from unstall.artifacts.parts import UnreadableError
from unstall.artifacts.spans import Span

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)
CONFIG = {"model": {"layers": [{"name": "a", "units": 3}], "rate": 0.5}, "tags": ["x", None]}

# Formats that state their own length or end, so that every cut shows.
SELF_DELIMITING = [
    ("torch_files", "small.pt"),
    ("torch_files", "small_legacy.pt"),
    ("torch_files", "script_small.pt"),
    ("torch_files", "small.safetensors"),
    ("joblib_files", "small4.joblib"),
    ("paddle_json_files", "paddle_small.json"),
]
# A protobuf message cut between two fields is still a message.
MESSAGES = [
    ("keras_files", "ordinary_saved_model/saved_model.pb"),
    ("onnx_files", "small.onnx"),
    ("paddle_files", "paddle_small.pdmodel"),
]


def is_readable(content):
    try:
        artifact = read_span(Span.of_bytes(content))
    except UnreadableError as error:
        assert str(error)
        return False
    shown = outline(artifact.root, depth=4, top=8)
    assert 0 <= as_tree(shown, artifact.root.size).share <= 1
    assert json.dumps(as_json(shown))
    return True


def check_altered_copies(original):
    edits = st.tuples(st.integers(0, len(original) - 1), st.integers(0, 3), st.binary(max_size=3))

    @seeded
    @given(st.lists(edits, min_size=1, max_size=4))
    def check(edits):
        content = bytearray(original)
        for offset, removed, inserted in edits:
            content[offset : offset + removed] = inserted
        is_readable(bytes(content))

    # Edits that keep the length get past the framing, to the readers behind it.
    @seeded
    @given(st.dictionaries(st.integers(0, len(original) - 1), st.integers(0, 255), max_size=3))
    def check_in_place(replacements):
        is_readable(bytes(replacements.get(at, byte) for at, byte in enumerate(original)))

    assert is_readable(original)
    check()
    check_in_place()


@pytest.mark.parametrize(("files", "name"), SELF_DELIMITING)
def test_every_cut_is_noticed(request, files, name):
    original = (request.getfixturevalue(files) / name).read_bytes()
    size = len(original)
    cuts = {*range(0, size, 1 + size // 2000), *range(size)[:300], *range(size)[-300:]}
    assert [end for end in cuts if is_readable(original[:end])] == []


@pytest.mark.parametrize(("files", "name"), MESSAGES)
def test_cut_inside_a_message_is_noticed(request, files, name):
    original = (request.getfixturevalue(files) / name).read_bytes()
    cuts = range(0, len(original), 1 + len(original) // 500)
    readable = [end for end in cuts if is_readable(original[:end])]
    assert len(readable) <= 3


@pytest.mark.parametrize(("files", "name"), SELF_DELIMITING + MESSAGES)
def test_altered_copies(request, files, name):
    check_altered_copies((request.getfixturevalue(files) / name).read_bytes())


def test_altered_graphs(graph_files):
    check_altered_copies((graph_files / "small.meta").read_bytes())


@pytest.mark.parametrize(
    "original",
    [
        pickle.dumps(CONFIG, 0),
        pickle.dumps(CONFIG, 5),
        json.dumps(CONFIG).encode(),
        b"model: &m\n  layers:\n    - {name: a, units: 3}\ncopy: *m\nnote: |\n  text\n",
    ],
    ids=["text pickle", "binary pickle", "json", "yaml"],
)
def test_altered_pickles_and_configs(original):
    check_altered_copies(original)


@seeded
@given(st.dictionaries(st.text(), VALUES), st.integers(0, pickle.HIGHEST_PROTOCOL))
@example({"": ((), [])}, 1)
def test_parts_of_any_pickle_add_up(value, protocol):
    content = pickle.dumps(value, protocol)

    def check(part):
        assert sum(child.size for child in part.children) <= part.size
        assert sum(child.objects for child in part.children) < part.objects
        for child in part.children:
            check(child)

    root = read_span(Span.of_bytes(content)).root
    assert (root.kind, root.entries, root.size) == ("dict", len(value), len(content))
    check(root)
    assert not is_readable(content[:-1])
