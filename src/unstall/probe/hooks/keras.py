"""Hooks for Keras 3, on any of its back ends."""

from __future__ import annotations

from functools import partial

from .. import calls, kinds, places, steps
from ..patching import after_import, hook, replace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CALLBACKS = "keras.src.callbacks.callback_list"
_SAVING = "keras.src.saving.saving_api"
_TRAINERS = {"tensorflow": "TensorFlowTrainer", "jax": "JAXTrainer", "torch": "TorchTrainer"}
_DEFAULT_BATCH_SIZE = 32
_STEP_METHODS = {
    "train_on_batch": kinds.BY_OPTIMIZER,
    "test_on_batch": kinds.BY_MODEL,
    "predict_on_batch": kinds.BY_MODEL,
}


def watch_steps() -> None:
    hook(_CALLBACKS, "CallbackList.on_train_batch_begin", calls.stepping(kinds.BY_OPTIMIZER))
    hook(_CALLBACKS, "CallbackList.on_test_batch_begin", calls.stepping(kinds.BY_BATCH))
    updating = calls.stepping(kinds.BY_OPTIMIZER)
    hook("keras.src.optimizers.base_optimizer", "BaseOptimizer.apply_gradients", updating)
    hook("keras.src.layers.layer", "Layer.__call__", lambda m: calls.StepOnCall(m, "__call__"))
    for backend, trainer in _TRAINERS.items():
        module = f"keras.src.backend.{backend}.trainer"
        after_import(module, partial(_watch_trainer, older_name=trainer))


def _watch_trainer(module: Any, older_name: str) -> None:
    trainer = getattr(module, older_name, None) or module.Trainer
    replace(trainer, "predict", calls.observing(_before_predict))
    for method, source in _STEP_METHODS.items():
        replace(trainer, method, calls.observing(_one_step(source)))


def watch_events() -> None:
    for name in ("load_model", "load_weights"):
        hook(_SAVING, name, calls.loading(name))
    for name in ("save_model", "save_weights"):
        hook(_SAVING, name, calls.saving(name))


def _one_step(source: str) -> calls.Hook:
    def before(call: calls.Call) -> None:
        steps.tick(source, places.quick_stack(call.frame))
        call.within = source  # It makes an iterator and calls an optimiser: neither is a step.

    return before


def _before_predict(call: calls.Call) -> None:
    inputs = call.argument(1, "x")
    if isinstance(inputs, (list, tuple, dict)) and inputs:
        inputs = next(iter(inputs.values() if isinstance(inputs, dict) else inputs))
    shape = list(getattr(inputs, "shape", ()))
    batch_size = call.argument(2, "batch_size") or _DEFAULT_BATCH_SIZE
    if shape and shape[0] <= batch_size:
        steps.tick(kinds.BY_MODEL, places.quick_stack(call.frame))
        call.count(kinds.PREDICT, "predict")
