"""The calls whose CUDA kernels make the host wait: for a value, a result's size, or a check."""

from __future__ import annotations

from typing import Any, Callable

import torch

from . import computing, sides, tally
from .computing import Args, Options, Rule

Condition = Callable[[Args, Options], object]

READS = (
    *("item", "tolist", "is_nonzero", "__bool__", "__int__", "__float__", "__complex__"),
    *("__index__", "__format__", "__repr__"),
)
_SIZED_BY_CONTENT = (
    "nonzero argwhere masked_select unique unique_consecutive bincount combinations to_sparse "
    "to_sparse_csr to_sparse_csc"
)
_GIVE_A_TRUTH = "equal allclose __contains__"
_CHECKED = (
    "inverse cholesky svd pinverse cov corrcoef gaussian_nll_loss linalg_inv linalg_cholesky "
    "linalg_solve linalg_lu_factor linalg_svd linalg_svdvals linalg_eig linalg_eigvals linalg_eigh "
    "linalg_eigvalsh linalg_pinv linalg_lstsq linalg_matrix_rank linalg_cond linalg_ldl_factor"
)
"""They raise an error on bad input, and so must know the outcome. Their `_ex` forms do not."""


def _given(args: Args, kwargs: Options, position: int, name: str, default: Any = None) -> Any:
    return args[position] if position < len(args) else kwargs.get(name, default)


def _repeats_by_a_tensor(args: Args, kwargs: Options) -> bool:
    repeats = _given(args, kwargs, 1, "repeats", _given(args, kwargs, 0, "input"))
    return kwargs.get("output_size") is None and isinstance(repeats, torch.Tensor)


def _fills_from_the_device(position: int) -> Condition:
    return lambda args, kwargs: sides.is_on_device(_given(args, kwargs, position, "value"))


WAIT_IF: dict[str, Condition] = {
    **dict.fromkeys(f"{_SIZED_BY_CONTENT} {_GIVE_A_TRUTH} {_CHECKED}".split(), lambda *_: True),
    "where": lambda args, kwargs: len(args) + len(kwargs) == 1,
    "one_hot": lambda args, kwargs: _given(args, kwargs, 1, "num_classes", -1) == -1,
    "repeat_interleave": _repeats_by_a_tensor,
    "histc": lambda args, kwargs: (
        _given(args, kwargs, 2, "min", 0) == _given(args, kwargs, 3, "max", 0)
    ),
    "normal": lambda args, kwargs: sides.is_on_device(_given(args, kwargs, 1, "std")),
    "coalesce": lambda args, kwargs: not args[0].is_coalesced(),
    **dict.fromkeys(("masked_fill", "masked_fill_"), _fills_from_the_device(2)),
    **dict.fromkeys(("index_fill", "index_fill_"), _fills_from_the_device(3)),
}


def read(func: Any, args: Args, kwargs: Options) -> Any:
    result = func(*args, **kwargs)
    if sides.of(args[0]) >= 0:
        tally.download(func.__name__, sides.bytes_of(args[0]))
    return result


def waiting(name: str) -> Rule:
    condition, label = WAIT_IF[name], name.replace("linalg_", "linalg.")

    def rule(func: Any, args: Args, kwargs: Options) -> Any:
        tensors = sides.tensors_in((*args, *kwargs.values()), [])
        if not (any(map(sides.is_on_device, tensors)) and condition(args, kwargs)):
            return computing.compute(func, args, kwargs)
        side = computing.common_side(func, tensors)
        result = computing.call(func, args, kwargs, [], side)
        if all(it.numel() for it in tensors):
            tally.wait(label)
        return result

    return rule


def histogram(func: Any, args: Args, kwargs: Options) -> Any:
    """Only CUDA's kernel takes integers, and mixtures of experts count with it."""
    if not (args and sides.is_on_device(args[0])) or args[0].is_floating_point():
        return waiting("histc")(func, args, kwargs)
    side = sides.of(args[0])
    counts = waiting("histc")(func, (sides.mark(args[0].double(), side), *args[1:]), kwargs)
    return sides.mark(counts.to(args[0].dtype), side)


def with_lengths(func: Any, args: Args, kwargs: Options) -> Any:
    """Packing gives data on the device, and lengths that stay on the host."""
    if sides.is_on_device(args[1]):
        raise RuntimeError(
            "'lengths' argument should be a 1D CPU int64 tensor, but got 1D "
            f"{sides.device_of(sides.of(args[1]))} Long tensor"
        )
    data, lengths = func(*args, **kwargs)
    return sides.mark(data, max(sides.of(args[0]), sides.HOST)), sides.mark(lengths, sides.HOST)


def reading_lengths(*positions: int) -> Rule:
    """Lengths may be on either side, and are needed on the host."""

    def rule(func: Any, args: Args, kwargs: Options) -> Any:
        for lengths in filter(sides.is_on_device, (args[it] for it in positions if it < len(args))):
            tally.download(f"the lengths in {func.__name__}", sides.bytes_of(lengths))
        return computing.call(func, args, kwargs, [], sides.of((*args, *kwargs.values())[0]))

    return rule
