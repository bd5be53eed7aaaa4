from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.link.conditions import asks_for_accelerator, tests_before
from unstall.analysis.link.expressions import callee_name, expression
from unstall.analysis.link.program import Module, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, low, medium

_SPAWNERS = ("DataLoader", "Pool", "Process", "ProcessPoolExecutor", "spawn")
_QUESTIONS = ("devices", "local_devices", "device_count", "local_device_count", "default_backend")


def candidates(code: Code) -> Iterable[Op]:
    names = {
        "to",
        "tensor",
        "zeros",
        "ones",
        "array",
        "load",
        *code.facts.spellings(Trait.INITIALISES_DEVICES),
    }
    for module in code.own:
        for name in names.intersection(module.lowered.mentions):
            if not module.lowered.mentions[name][0] and not module.is_test:
                yield from module.top.calls_by_spelling.get(name, ())


def judge(code: Code, op: Op) -> Verdict:
    if not (what := _work(code, op)):
        return None
    tests = list(tests_before(op))
    if any(part.name == "__name__" for it in tests for part in expression(it.op)):
        return "it runs only in a script"
    module = op.function.module
    importer = next(iter(_imports_of(code, module)), None)
    # A file that guards its main part is imported too: by every worker that is spawned.
    if not (importer or (module.mentions("__name__") and module.mentions(*_SPAWNERS))):
        return "nothing in the project imports its file"
    is_sure = all(map(asks_for_accelerator, tests)) and not module.mentions("__name__")
    is_bulky = code.has(op, Trait.UPLOADS) or callee_name(op) == "cuda"
    is_library = "." in module.name and importer is not None and not importer.function.number
    return Hit(
        op,
        medium("every process that imports the package pays, used or not")
        if is_sure and is_bulky and is_library
        else low("its importers may all need the device anyway"),
        f"importing this file {what}",
        "do it in a function, when it is first needed",
        origins=[Origin(importer, "imported here")] if importer else [],
        mistake=module,
    )


def _work(code: Code, call: Op) -> str:
    name = code.calls.name(call)
    if name == "torch.utils.cpp_extension.load":
        return "compiles an extension"
    is_placed = call.method == "to" or "device" in call.name
    device = code.values.devices.destination(call) if is_placed else None
    if device is not None:
        parts = (part for it in code.flow.origins(device) for part in (it, *it.operands))
        texts = (str(it.literal) for part in parts for it in (part, *part.operands))
        is_on_device = any(it.startswith("cuda") for it in texts)
    else:
        is_on_device = code.has(call, Trait.INITIALISES_DEVICES) or name.startswith("jax.numpy.")
    is_asked = callee_name(call) in (*_QUESTIONS, "set_device")
    return "starts the accelerator, and takes memory on it" if is_on_device and not is_asked else ""


def _imports_of(code: Code, module: Module) -> Iterable[Op]:
    last = module.name.rpartition(".")[2]
    classes, functions = module.lowered.classes, module.lowered.functions[1:]
    names = [last, *(it.name for it in classes), *(it.name for it in functions if not it.parent)]
    for name in names:
        for other in code.program.modules_mentioning(Mark.IMPORTED + name):
            for function in other.mentioning(Mark.IMPORTED + name) if not other.is_test else ():
                imports = function.of_kind(Is.IMPORT) if other is not module else ()
                yield from (it for it in imports if _leads_to(code, it, module, name))


def _leads_to(code: Code, statement: Op, module: Module, name: str) -> bool:
    if statement.spelling != name:
        return False
    definitions, space = code.links.imports.imported(statement)
    is_module = space is not None and space.name == module.location and not space.is_external
    return is_module or any(it.function.module is module for it in definitions)
