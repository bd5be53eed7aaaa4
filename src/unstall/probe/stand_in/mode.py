"""The mode through which each of the program's calls of PyTorch goes, and the rule for each."""

from __future__ import annotations

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

from . import computing, indexing, moves, refusals, sides, waits
from .computing import Args, Options, Rule

_MOST_RULES = 20_000
_DESCRIBING = (
    "size dim ndimension numel nelement stride element_size storage_offset data_ptr is_contiguous "
    "is_floating_point is_complex is_same_size is_set_to untyped_storage storage _typed_storage "
    "__len__ __hash__ __reduce_ex__ __setstate__ register_hook retain_grad requires_grad_ detach "
    "set_ result_type _has_compatible_shallow_copy_type _set_grad_enabled "
    "register_post_accumulate_grad_hook"
)
_FOLLOWING_THE_FIRST = (
    "view_as reshape_as expand_as resize_as_ lstm gru rnn_tanh rnn_relu __deepcopy__ module_load"
)
_OF_ANY_SIDES = "broadcast_tensors atleast_1d atleast_2d atleast_3d"


def _as_it_is(func: Any, args: Args, kwargs: Options) -> Any:
    return func(*args, **kwargs)


def _device(func: Any, args: Args, kwargs: Options) -> Any:
    side = sides.of(args[0])
    return sides.device_of(side) if side >= 0 else func(*args)


def _gradient(func: Any, args: Args, kwargs: Options) -> Any:
    gradient = func(*args)
    return (
        gradient if gradient is None else sides.move(gradient, max(sides.of(args[0]), sides.HOST))
    )


def _naming_a_device(func: Any, args: Args, kwargs: Options) -> Any:
    """A bare number means a GPU. `Module.to` also takes a tensor's device."""
    if args and isinstance(args[0], torch.Tensor) and sides.of(args[0]) >= 0:
        args = (sides.of(args[0]), args[0].dtype, *args[1:])
    if args and type(args[0]) is int:
        args = (f"cuda:{args[0]}", *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs = {**kwargs, "device": f"cuda:{kwargs['device']}"}
    return func(*args, **kwargs)


def _backward(func: Any, args: Args, kwargs: Options) -> Any:
    roots = sides.tensors_in((*args, *kwargs.values()), [])
    outer, sides.thread.gradients = (
        sides.thread.gradients,
        max(sides.of(roots[0]), sides.HOST) if roots else sides.HOST,
    )
    try:
        results = func(*args, **kwargs)
    finally:
        sides.thread.gradients = outer
    inputs: Any = (*args[1:2], kwargs.get("inputs"))[0]
    if func.__name__ == "grad" and isinstance(results, tuple):
        for result, wanted in zip(
            results, [inputs] if isinstance(inputs, torch.Tensor) else inputs
        ):
            if isinstance(wanted, torch.Tensor):
                sides.mark(result, max(sides.of(wanted), sides.HOST))
    return results


def _only_on_the_host(func: Any, args: Args, kwargs: Options) -> Any:
    if sides.of(args[0]) >= 0:
        raise refusals.refusal("handing a device's memory to another library")
    return func(*args, **kwargs)


_ATTRIBUTES: dict[str, Rule] = {
    "device": _device,
    "is_cuda": lambda func, args, _: sides.of(args[0]) >= 0 or func(*args),
    "is_cpu": lambda func, args, _: sides.of(args[0]) < 0 and func(*args),
    "grad": _gradient,
    "_grad": _gradient,
}
_BY_NAME: dict[str, Rule] = {
    **dict.fromkeys(_DESCRIBING.split(), _as_it_is),
    **dict.fromkeys(_FOLLOWING_THE_FIRST.split(), computing.follow_first),
    **dict.fromkeys(_OF_ANY_SIDES.split(), computing.follow_any),
    **dict.fromkeys(waits.READS, waits.read),
    **{name: waits.waiting(name) for name in waits.WAIT_IF},
    **dict.fromkeys(("to", "type_as"), moves.to),
    **dict.fromkeys(("copy_", "_foreach_copy_"), moves.copy_into),
    **dict.fromkeys(("tensor", "as_tensor", "asarray", "new_tensor", "new"), moves.from_data),
    **dict.fromkeys(("sparse_coo_tensor", "sparse_csr_tensor", "sparse_csc_tensor"), moves.sparse),
    **dict.fromkeys(("numpy", "__array__"), moves.to_numpy),
    **dict.fromkeys(("index_put", "index_put_"), indexing.index_put),
    **dict.fromkeys(("_pack_padded_sequence", "_pad_packed_sequence"), waits.with_lengths),
    **dict.fromkeys(("device", "_parse_to"), _naming_a_device),
    **dict.fromkeys(("backward", "grad"), _backward),
    "histc": waits.histogram,
    "cuda": moves.cuda,
    "cpu": moves.cpu,
    "type": moves.legacy_type,
    "pin_memory": moves.pin,
    "__getitem__": indexing.get,
    "__setitem__": indexing.put,
    "ctc_loss": waits.reading_lengths(2, 3),
    "tensor_split": waits.reading_lengths(1),
    "is_pinned": lambda func, args, _: sides.of(args[0]) == sides.PINNED,
    "get_device": lambda func, args, _: max(sides.of(args[0]), sides.HOST),
    "__dlpack__": _only_on_the_host,
}
_rules: dict[object, Rule] = {}


def _rule_for(func: Any) -> Rule:
    name = getattr(func, "__name__", "")
    if name in ("__get__", "__set__", "__delete__"):
        attribute = getattr(func.__self__, "__name__", "") if name == "__get__" else ""
        return _ATTRIBUTES.get(attribute, _as_it_is)
    module = getattr(func, "__module__", None) or "torch"
    if module.startswith("torch._ops") or module.partition(".")[0] != "torch":
        return computing.follow_any
    if name in _BY_NAME:
        return _BY_NAME[name]
    if func in default_device._device_constructors():
        return computing.construct
    if name.startswith("new_") or name.endswith("_like"):
        return computing.follow_first
    is_lenient = name.startswith(("_foreach_", "_fused_", "_amp_")) or "distributed" in module
    return computing.follow_any if is_lenient else computing.compute


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    """While a rule runs, the mode is off, and all that it calls sees a plain CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Args = (), kwargs: Any = None) -> Any:
        rule = _rules.get(func)
        if rule is None:
            if len(_rules) > _MOST_RULES:
                _rules.clear()
            rule = _rules[func] = _rule_for(func)
        # A thread may outlive the budget in which it began.
        return rule(func, args, kwargs or {}) if sides.is_active else func(*args, **(kwargs or {}))


_MODE = _Mode()


def enter() -> bool:
    """Each thread has its own modes. Say whether this one lacked ours."""
    is_new = _MODE not in torch.overrides._get_current_function_mode_stack()
    if is_new:
        torch._C._push_on_torch_function_stack(_MODE)
    return is_new


def leave() -> None:
    """The program may have left modes of its own above ours."""
    modes = torch.overrides._get_current_function_mode_stack()
    for _ in modes:
        torch._C._pop_torch_function_stack()
    for other in modes:
        if other is not _MODE:
            torch._C._push_on_torch_function_stack(other)
