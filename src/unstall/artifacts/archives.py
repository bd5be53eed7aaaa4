"""Zip archives: PyTorch checkpoints, TorchScript modules, exported programs and Keras models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.artifacts.configs import json_part, parse_json
from unstall.artifacts.exported import exported_tensors
from unstall.artifacts.parts import (
    Artifact,
    Part,
    UnreadableError,
    group,
    join_path,
    shortened,
)
from unstall.artifacts.pickle_walk import walk_pickle
from unstall.artifacts.pickles import object_problems
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems
from unstall.artifacts.zips import Archive, member_parts

_KERAS_WEIGHTS = "model.weights.h5"
_EXPORTED_STATE = "serialized_state_dict"


def read_archive(span: Span) -> Artifact:
    archive = Archive(span)
    if {"config.json", "metadata.json"} <= archive.members.keys():
        return _read_keras(archive)
    if "serialized_exported_program.json" in archive.members:
        return _read_exported(archive, "")
    # PyTorch puts everything in one folder, named after the file as it was first saved.
    for name in archive.members:
        folder, _, rest = name.partition("/")
        if rest == "data.pkl":
            return _read_torch(archive, folder + "/")
        if rest == "archive_format":
            return _read_exported(archive, folder + "/")
        if rest == "model.json":
            return _read_early_torchscript(archive, folder + "/")
    raise UnreadableError("a zip archive, but not one that PyTorch, TorchScript or Keras wrote")


def _read_keras(archive: Archive) -> Artifact:
    sizes = archive.sizes_under("")
    total = sum(sizes.values())
    config = json_part(parse_json(archive.open("config.json")))
    problems = table_problems(config, total, is_config=True)
    config.name, config.size = "config.json", sizes.pop("config.json")
    parts = [config]
    if _KERAS_WEIGHTS in archive.members and archive.can_open(_KERAS_WEIGHTS):
        from unstall.artifacts.hdf5 import read_hdf5  # h5py is slow to import.

        parts.append(read_hdf5(archive.open(_KERAS_WEIGHTS)).root)
        parts[-1].name, parts[-1].size = _KERAS_WEIGHTS, sizes.pop(_KERAS_WEIGHTS)
    return Artifact("Keras archive", group("", "", [*parts, *member_parts(sizes)]), problems)


def _read_torch(archive: Archive, folder: str) -> Artifact:
    sizes = archive.sizes_under(folder)
    is_torchscript = "constants.pkl" in sizes
    walked = walk_pickle(archive.open(folder + "data.pkl"), archive.sizes_under(folder + "data/"))
    counted = ["data.pkl", *(f"data/{key}" for key in walked.storages)]
    format_name = "TorchScript archive" if is_torchscript else "PyTorch checkpoint"
    return _with_other_members(format_name, walked.root, sizes, counted)


def _read_early_torchscript(archive: Archive, folder: str) -> Artifact:
    """PyTorch 1.1 pickles a list of the modules' attributes, and names them in model.json."""
    sizes = archive.sizes_under(folder)
    model = parse_json(archive.open(folder + "model.json"))
    if not isinstance(model, dict) or "mainModule" not in model:
        raise UnreadableError(
            "a zip archive whose model.json does not describe a TorchScript model"
        )
    root = Part("", "", size=0, objects=0)
    if folder + "attributes.pkl" in archive.members:
        root = walk_pickle(archive.open(folder + "attributes.pkl")).root
        names = dict(_attribute_names(model["mainModule"], ""))
        for attribute in root.children:
            attribute.name = names.get(attribute.name, attribute.name)
    return _with_other_members("TorchScript archive (1.x)", root, sizes, ["attributes.pkl"])


def _attribute_names(module: object, path: str) -> Iterator[tuple[str, str]]:
    match module:
        case {"attributes": list(attributes)}:
            for attribute in attributes:
                match attribute:
                    case {"id": index, "name": str(name)}:
                        yield f"[{index}]", shortened(join_path(path, name))
    match module:
        case {"submodules": list(submodules)}:
            for submodule in submodules:
                match submodule:
                    case {"name": str(name)}:
                        yield from _attribute_names(submodule, join_path(path, name))


def _with_other_members(
    format_name: str, content: Part, sizes: dict[str, int], counted: Iterable[str]
) -> Artifact:
    total = sum(sizes.values())
    problems = object_problems(content, total)
    for name in counted:
        sizes.pop(name, None)
    content.children = [*content.children, *member_parts(sizes)]
    content.size = total
    return Artifact(format_name, content, problems)


def _read_exported(archive: Archive, folder: str) -> Artifact:
    """Early releases of `torch.export` nest checkpoints. Later ones list a file for each tensor."""
    sizes = archive.sizes_under(folder)
    total, parts, problems = sum(sizes.values()), [], []
    for name in [it for it, size in sizes.items() if size]:
        if name.endswith(("_weights_config.json", "_constants_config.json")):
            tensors = exported_tensors(parse_json(archive.open(folder + name)), name, sizes)
            title = name.rpartition("/")[2].removesuffix("_config.json")
            parts += [group(shortened(title), "tensors", tensors)] if tensors else []
        elif name.endswith(".pt") or name.startswith(_EXPORTED_STATE):
            inner = Archive(archive.open(folder + name))
            content = next((it for it in inner.members if it.endswith("/data.pkl")), None)
            if content and name in sizes:
                root = _read_torch(inner, content.removesuffix("data.pkl")).root
                root.name, root.size = shortened(name.removeprefix("data/")), sizes.pop(name)
                problems += object_problems(group("", "", [root]), total)
                parts.append(root)
    root = group("", "", [*parts, *member_parts(sizes)], total)
    return Artifact("torch.export archive", root, problems)
