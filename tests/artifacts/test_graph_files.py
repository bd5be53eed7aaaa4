import pytest

from unstall.artifacts.formats import read_artifact
from unstall.artifacts.parts import UnreadableError


def verdict(path):
    artifact = read_artifact(path)
    return artifact.format, [problem.part for problem in artifact.problems]


@pytest.mark.parametrize(
    ("name", "expected_format", "parts"),
    [
        ("ordinary.pb", "TensorFlow GraphDef", []),
        ("ordinary.meta", "TensorFlow MetaGraph", []),
        ("frozen.pb", "TensorFlow GraphDef", []),
        ("deep.pb", "TensorFlow GraphDef", []),
        ("constant.pb", "TensorFlow GraphDef", ["embedding/Const"]),
        ("constant.meta", "TensorFlow MetaGraph", ["embedding/Const"]),
        ("strings.pb", "TensorFlow GraphDef", ["vocabulary"]),
        ("grown.pb", "TensorFlow GraphDef", ["ArgMax_599"]),
    ],
)
def test_tensorflow_graphs(graph_files, name, expected_format, parts):
    assert verdict(graph_files / name) == (expected_format, parts)


def test_constant_is_measured(graph_files, part_at):
    constant = part_at(graph_files / "constant.meta", "graph_def", "embedding/Const")

    assert constant.kind == "Const float32[5000, 100]"
    assert constant.size == pytest.approx(2_000_000, abs=200)


def test_repeated_operations_are_counted(graph_files, part_at, problems_in):
    assert part_at(graph_files / "grown.pb", "ArgMax_*").objects == 600
    assert "600 copies" in problems_in(graph_files / "grown.pb")["ArgMax_599"].message


def test_graph_past_the_limit_of_older_readers(graph_files, problems_in):
    whole_file = problems_in(graph_files / "past_old_limit.pb")[""]

    assert whole_file.impact == "high"
    assert "past the 64 MiB" in whole_file.message
    assert "`samples`" in whole_file.message


def test_graph_in_text_form_is_refused_by_name(graph_files):
    with pytest.raises(UnreadableError, match="protobuf message in text form"):
        read_artifact(graph_files / "small.pbtxt")


@pytest.mark.parametrize(
    ("name", "expected_format", "parts"),
    [
        ("ordinary.keras", "Keras archive", []),
        ("vocabulary.keras", "Keras archive", ["config.layers[lookup].config.vocabulary"]),
        ("ordinary_saved_model", "TensorFlow SavedModel", []),
        ("ordinary_saved_model/saved_model.pb", "TensorFlow SavedModel", []),
        ("frozen_function.pb", "TensorFlow GraphDef", []),
    ],
)
def test_keras_files(keras_files, name, expected_format, parts):
    assert verdict(keras_files / name) == (expected_format, parts)


def test_constant_inside_a_saved_function(keras_files, problems_in):
    [name] = problems_in(keras_files / "constant_saved_model")
    assert name.endswith("/table")


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("ordinary.onnx", []),
        ("constant_weights.onnx", []),
        ("deep.onnx", []),
        ("constant.onnx", ["samples"]),
        ("branch.onnx", ["inner"]),
        ("labels.onnx", ["labels"]),
        ("metadata.onnx", ["metadata_props.vocab"]),
        ("unrolled.onnx", ["h1000"]),
    ],
)
def test_onnx_models(onnx_files, name, parts):
    assert verdict(onnx_files / name) == ("ONNX model", parts)


def test_weights_past_the_old_limit_are_of_low_impact(onnx_files):
    [problem] = read_artifact(onnx_files / "heavy.onnx").problems

    assert problem.impact == "low"
    assert "external data" in problem.help


def test_another_schema_is_broken_down_by_field_number(onnx_files, part_at):
    assert verdict(onnx_files / "tensor.pb") == ("protobuf message of an unknown schema", [])
    assert part_at(onnx_files / "tensor.pb", "field 9").size == pytest.approx(1_440_000, abs=8)


def test_paddle_protobuf_programs(paddle_files):
    assert verdict(paddle_files / "paddle_small.pdmodel") == ("Paddle program", [])
    assert verdict(paddle_files / "paddle_constant.pdmodel") == (
        "Paddle program",
        ["assign_0.tmp_0"],
    )


def test_paddle_json_programs(paddle_json_files, problems_in):
    assert verdict(paddle_json_files / "paddle_small.json") == ("Paddle program (JSON)", [])
    [name] = problems_in(paddle_json_files / "paddle_constant.json")
    assert name.startswith("assign_value")


def test_paddle_parameters(paddle_json_files):
    assert verdict(paddle_json_files / "ordinary.pdparams") == ("pickle", [])
    with pytest.raises(UnreadableError, match="inspect the program instead"):
        read_artifact(paddle_json_files / "paddle_small.pdiparams")
