"""Which side a new or moved tensor is on."""

from __future__ import annotations

from unstall.analysis.link.expressions import words_of
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.containers import Containers
from unstall.analysis.values.flow import Flow
from unstall.analysis.values.lattice import UNKNOWN, Kind, ValueOf, join
from unstall.analysis.words import Words
from unstall.frameworks.arrays import DTYPES
from unstall.frameworks.facts import Facts
from unstall.frameworks.schema import Trait


class Devices:
    def __init__(self, facts: Facts, of: ValueOf, containers: Containers, flow: Flow) -> None:
        self._facts, self._of, self._containers, self._flow = facts, of, containers, flow

    def of_result(self, call: Op, name: str, tensor_type: str) -> bool | None:
        """Whether the tensor that a call gives is on the device."""
        if not self._facts.tensors[tensor_type].starts_on_host:
            return True
        if device := self.destination(call):
            return not self.is_host(device)
        is_method = name.startswith(f"{tensor_type}.")
        if is_method and call.receiver and call.method not in ("type_as", "to"):
            return self._of(call.receiver).on_device
        if not self._facts.traits(name).isdisjoint((Trait.FILLS, Trait.CONVERTS, Trait.RANDOM)):
            source = self._of(call.arg(1)) if call.positional else UNKNOWN
            if source.kind == Kind.TENSOR:
                return source.on_device
            return None if "" in call.name else False
        placed = UNKNOWN
        for op in [*([call.receiver] if is_method and call.receiver else []), *call.positional[:2]]:
            value = self._of(op)
            if value.kind in Kind.CONTAINERS:
                value = self._containers.content(value)
            if value.kind == Kind.TENSOR:
                if value.on_device:
                    return True
                placed = value if placed is UNKNOWN else join(placed, value)
        return placed.on_device

    def moves_to_device(self, call: Op) -> bool:
        """Whether `x.to(...)` or its like names a device other than the host."""
        if call.method != "to":
            return call.method != "type_as"
        destination = self.destination(call)
        return bool(destination and not self.is_host(destination))

    def destination(self, call: Op) -> Op | None:
        """The device that a call names, as opposed to a dtype."""
        target = call.argument(0 if call.method == "to" else None, "device")
        if target is None or "device" in call.name:
            return target
        value = self._of(target)
        is_dtype = value.name == "torch.dtype" or (
            value.kind == Kind.EXTERNAL and value.name.removeprefix("torch.").startswith(DTYPES)
        )
        is_named_so = value.name != "torch.device" and words_of(target) & Words.DTYPE
        return None if is_dtype or is_named_so else target

    def is_host(self, device: Op) -> bool:
        seen = set()
        while device not in seen:
            seen.add(device)
            if device.method == "device" and device.positional:
                device = device.arg(1)
            elif (
                device.kind == Is.ATTR
                and device.name == "device"
                and not self._flow.sources(device)
            ):
                return self._of(device.arg(0)).on_device is False
            elif (
                device.kind in (Is.NAME, Is.ATTR)
                and len(sources := self._flow.sources(device)) == 1
            ):
                device = sources[0]
        return device.kind == Is.CONST and device.name == "cpu"
