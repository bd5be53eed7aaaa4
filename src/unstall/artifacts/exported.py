"""The lists of tensors in an archive of `torch.export`."""

from __future__ import annotations

import posixpath

from unstall.artifacts.parts import Part, UnreadableError, describe_array, shortened

_DTYPES = dict(
    enumerate(
        (
            *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"),
            *("complex32", "complex64", "complex128", "bool", "bfloat16"),
        ),
        start=1,
    )
)


def exported_tensors(listing: object, path: str, sizes: dict[str, int]) -> list[Part]:
    """Their files are taken out of `sizes`, so that one that is shared counts once."""
    match listing:
        case {"config": dict(entries)}:
            return [_tensor(*it, posixpath.dirname(path), sizes) for it in entries.items()]
    raise UnreadableError(f"the archive is damaged at {shortened(path)}")


def _tensor(name: str, entry: object, folder: str, sizes: dict[str, int]) -> Part:
    kind, size = "object", 0
    match entry:
        case {"tensor_meta": {"dtype": int(dtype), "sizes": list(lengths)}}:
            shape = (it.get("as_int", "?") if isinstance(it, dict) else "?" for it in lengths)
            kind = f"tensor {describe_array(_DTYPES.get(dtype, f'type {dtype}'), shape)}"
    match entry:
        case {"path_name": str(file)}:
            size = sizes.pop(posixpath.join(folder, file), 0)
    return Part(shortened(name), kind, size, array_size=size)
