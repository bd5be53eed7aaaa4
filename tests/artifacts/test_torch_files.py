import json
import pickle
import zipfile

import pytest

from unstall.artifacts.formats import read_artifact
from unstall.artifacts.parts import UnreadableError

both_layouts = pytest.mark.parametrize("suffix", [".pt", "_legacy.pt"])


@pytest.mark.parametrize(
    ("name", "expected_format"),
    [
        ("ordinary.pt", "PyTorch checkpoint"),
        ("ordinary_legacy.pt", "PyTorch checkpoint (legacy)"),
        ("shared.pt", "PyTorch checkpoint"),
        ("shared_legacy.pt", "PyTorch checkpoint (legacy)"),
        ("deep_state.pt", "PyTorch checkpoint"),
        ("deep_module.pt", "PyTorch checkpoint"),
        ("sparse.pt", "PyTorch checkpoint"),
        ("script_small.pt", "TorchScript archive"),
        ("frozen.pt", "TorchScript archive"),
        ("arrays_2.pkl", "pickle"),
        ("ordinary.safetensors", "safetensors"),
        ("small.safetensors", "safetensors"),
    ],
)
def test_ordinary_files_are_clean_whatever_their_name(torch_files, tmp_path, name, expected_format):
    disguised = tmp_path / "config.yaml"
    disguised.symlink_to(torch_files / name)

    artifact = read_artifact(disguised)

    assert artifact.format == expected_format
    assert not artifact.problems


@both_layouts
def test_tensors_are_named_and_a_tied_one_counts_once(torch_files, part_at, suffix):
    first = part_at(torch_files / f"ordinary{suffix}", "model", "0.weight")
    tied = part_at(torch_files / f"ordinary{suffix}", "model", "1.weight")

    assert first.kind == tied.kind == "tensor float32[5000, 128]"
    assert first.size == pytest.approx(5000 * 128 * 4, abs=300)
    assert tied.size < 300


@both_layouts
def test_newer_dtypes_are_named(torch_files, part_at, suffix):
    assert part_at(torch_files / f"small{suffix}", "wide").kind == "tensor uint16[3]"


@both_layouts
def test_table_in_hyperparameters(torch_files, problems_in, suffix):
    [(name, problem)] = problems_in(torch_files / f"table{suffix}").items()

    assert name == "hyper_parameters.vocab"
    assert "40,000 entries" in problem.message
    assert "save_hyperparameters" in problem.help


@both_layouts
def test_view_drags_its_storage(torch_files, problems_in, suffix):
    [(name, problem)] = problems_in(torch_files / f"view{suffix}").items()

    assert name == "stats.first_row"
    assert problem.size == 4_000_000
    assert "clone()" in problem.help


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("script_table.pt", "vocabulary"),
        ("settings.pt", "args.pixels"),
        ("view.pkl", "first_row"),
        ("samples.pkl", "train"),
        ("metadata.safetensors", "__metadata__.vocab"),
    ],
)
def test_the_part_at_fault_is_named(torch_files, problems_in, name, part):
    assert list(problems_in(torch_files / name)) == [part]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_array_is_one_object(torch_files, part_at, protocol):
    kernel = part_at(torch_files / f"arrays_{protocol}.pkl", "kernel")

    assert kernel.kind == "array f4[1000, 500]"
    assert kernel.array_size == pytest.approx(2_000_000, abs=300)
    assert kernel.objects == 2  # With its key.


def test_safetensors_sizes_are_exact(torch_files, part_at):
    weight = part_at(torch_files / "ordinary.safetensors", "encoder.weight")
    assert (weight.kind, weight.size) == ("tensor F32[1000, 1000]", 4_000_000)


def repack(source, target, leave_out=""):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            if name != leave_out:
                new.writestr(name, old.read(name))
    return target


def test_compressed_checkpoint(torch_files, problems_in, tmp_path):
    compressed = repack(torch_files / "table.pt", tmp_path / "table.pt")
    assert list(problems_in(compressed)) == ["hyper_parameters.vocab"]


def test_missing_tensor_data(torch_files, tmp_path):
    incomplete = repack(torch_files / "small.pt", tmp_path / "small.pt", leave_out="small/data/0")
    with pytest.raises(UnreadableError, match="lacks the tensor data '0'"):
        read_artifact(incomplete)


def test_attributes_of_early_torchscript_get_their_names(tmp_path, problems_in):
    # Assembled here, because PyTorch 1.1 is too large to install for one file.
    encoder = {"name": "encoder", "attributes": [{"name": "table", "id": "1"}]}
    model = {"mainModule": {"attributes": [{"name": "rate", "id": "0"}], "submodules": [encoder]}}
    table = {f"word{number}": number for number in range(30_000)}
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/model.json", json.dumps(model))
        archive.writestr("model/attributes.pkl", pickle.dumps([0.5, table], protocol=2))

    assert list(problems_in(tmp_path / "model.pt")) == ["encoder.table"]
