"""HDF5, `torch.export`, GGUF, joblib, and pickles with no magic number."""

import gzip
import pickle
import pickletools
import struct

import gguf
import h5py
import numpy as np
import pytest

from unstall.artifacts import compressed
from unstall.artifacts.formats import read_artifact
from unstall.artifacts.parts import UnreadableError


def leaves(part):
    return [it for child in part.children for it in leaves(child)] or [part]


@pytest.mark.parametrize("name", ["ordinary.h5", "ordinary.weights.h5", "ordinary.keras"])
def test_keras_weights_are_listed_and_not_reported(keras_files, name):
    artifact = read_artifact(keras_files / name)
    largest = max(leaves(artifact.root), key=lambda it: it.size)
    assert (largest.kind, largest.size) == ("array float32[600, 600]", 4 * 600 * 600)
    assert (artifact.format.split()[0], list(artifact.problems)) == ("Keras", [])


def test_a_vocabulary_in_an_hdf5_files_config(keras_files, problems_in):
    (part,) = problems_in(keras_files / "vocabulary.h5")
    assert part == "model_config.config.layers[lookup].config.vocabulary"


def test_hdf5_links_are_not_followed_and_a_cut_file_is_named(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["elsewhere"] = np.ones(9)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["group/rows"] = np.ones(1000)
        file["group/cycle"] = file["group"]
        file["outside"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
    assert [it.name for it in leaves(read_artifact(tmp_path / "data.h5").root)] == ["rows"]
    (tmp_path / "cut.h5").write_bytes((tmp_path / "data.h5").read_bytes()[:-100])
    with pytest.raises(UnreadableError, match="cut short"):
        read_artifact(tmp_path / "cut.h5")


def test_an_exported_programs_tied_weights_count_once(torch_files, part_at):
    weights = part_at(torch_files / "exported.pt2", "model_weights")
    assert {it.name: it.kind for it in weights.children}["0.weight"] == "tensor float32[5000, 128]"
    assert weights.size == 4 * (5000 * 128 + 5000)


@pytest.fixture
def gguf_file(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_token_list([f"token{number}" for number in range(60_000)])
    writer.add_string("general.description", "x" * (1 << 20))
    quantised = gguf.quantize(np.ones((8, 64), "float32"), gguf.GGMLQuantizationType.Q8_0)
    writer.add_tensor("output.weight", quantised, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tmp_path / "model.gguf"


def test_gguf_may_carry_its_tokeniser_but_not_other_bulk(gguf_file):
    artifact = read_artifact(gguf_file)
    parts = {it.name: it for it in leaves(artifact.root)}
    assert (parts["output.weight"].kind, parts["output.weight"].size) == ("tensor Q8_0[8, 64]", 544)
    assert parts["tokenizer.ggml.tokens"].entries == 60_000
    assert [it.part for it in artifact.problems] == ["general.description"]


def test_a_gguf_file_that_is_cut_or_claims_endless_values_is_refused(gguf_file):
    endless = b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"a", 9, 4, 2**62)
    for content in (gguf_file.read_bytes()[:-9], gguf_file.read_bytes()[:500], endless):
        gguf_file.write_bytes(content)
        with pytest.raises(UnreadableError, match="cut short or damaged"):
            read_artifact(gguf_file)


@pytest.mark.parametrize("protocol", range(6))
def test_joblibs_raw_arrays_are_passed_over(joblib_files, protocol):
    artifact = read_artifact(joblib_files / f"small{protocol}.joblib")
    parts = {it.name: it for it in artifact.root.children}
    assert artifact.format == "joblib dump"
    assert list(parts)[-2:] == ["trees", "last"]
    assert (parts["weights"].kind, parts["last"].kind) == ("array f4[30, 7]", "array b1[5]")
    assert parts["weights"].array_size >= 4 * 30 * 7


@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "xz", "lzma"])
def test_a_compressed_dump_gives_its_table(joblib_files, problems_in, method):
    assert list(problems_in(joblib_files / f"model.{method}")) == ["vocab"]


def test_expansion_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "LARGEST_EXPANSION", 1000)
    (tmp_path / "big").write_bytes(gzip.compress(bytes(1001)))
    with pytest.raises(UnreadableError, match="past the limit"):
        read_artifact(tmp_path / "big")


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("optimise", [bytes, pickletools.optimize])
@pytest.mark.parametrize("root", [7, "text", 1.5, None, (2, {"a": 1}), [], {1}, b"x"], ids=repr)
def test_any_root_at_any_protocol_is_a_pickle(tmp_path, root, optimise, protocol):
    (tmp_path / "file").write_bytes(optimise(pickle.dumps(root, protocol)))
    assert read_artifact(tmp_path / "file").format == "pickle"


@pytest.mark.parametrize("text", ["Name: a.\n", "Version: 1\nVerbose: no.", "N.b: it ends.\n"])
def test_text_that_ends_in_a_full_stop_is_no_pickle(tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert read_artifact(tmp_path / "file").format == "YAML config"
