"""The options of the trainers that own a loop, by the waste that they can cause."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from unstall.frameworks.phases import Phase


class Option(NamedTuple):
    keywords: Sequence[str]
    """Where the source may set it, the most telling first."""
    remedy: str


class Trainer(NamedTuple):
    frames: str
    options: Mapping[Phase, Option]


TRAINERS = (
    Trainer(
        "transformers.trainer.*",
        {
            Phase.EVALUATION: Option(
                ("eval_steps", "eval_strategy", "evaluation_strategy", "logging_steps"),
                'raise `eval_steps`, set `eval_strategy="epoch"`, or evaluate on a subset',
            ),
            Phase.SAVING: Option(
                ("save_steps", "save_strategy"),
                'raise `save_steps`, or set `save_strategy="epoch"`',
            ),
            Phase.LOGGING: Option(("logging_steps", "report_to"), "raise `logging_steps`"),
            Phase.INPUT: Option(
                ("dataloader_num_workers", "data_collator"),
                "raise `dataloader_num_workers`, or prepare the samples once, before training",
            ),
        },
    ),
    Trainer(
        "*lightning*.trainer.trainer.*",
        {
            Phase.EVALUATION: Option(
                ("val_check_interval", "check_val_every_n_epoch", "limit_val_batches"),
                "raise `val_check_interval` or `check_val_every_n_epoch`, or set "
                "`limit_val_batches`",
            ),
            Phase.SAVING: Option(
                ("every_n_train_steps", "every_n_epochs", "save_top_k", "enable_checkpointing"),
                "raise the `ModelCheckpoint`'s `every_n_train_steps` or `every_n_epochs`",
            ),
            Phase.LOGGING: Option(
                ("log_every_n_steps", "refresh_rate", "flush_logs_every_n_steps"),
                "raise `log_every_n_steps` and the progress bar's `refresh_rate`, and log fewer "
                "values on each step",
            ),
            Phase.INPUT: Option(
                ("num_workers",), "raise the loader's `num_workers`, or make a sample cheaper"
            ),
        },
    ),
    Trainer(
        "*keras*.fit",
        {
            Phase.EVALUATION: Option(
                ("validation_freq", "validation_batch_size", "validation_data", "validation_split"),
                "raise `validation_freq` or `validation_batch_size`, or set `validation_steps`",
            ),
            Phase.SAVING: Option(
                ("save_freq", "save_best_only", "callbacks"),
                "raise the `ModelCheckpoint`'s `save_freq`, or set `save_best_only=True`",
            ),
            Phase.LOGGING: Option(("verbose", "update_freq"), "pass `verbose=2`"),
            Phase.INPUT: Option(
                ("workers", "num_parallel_calls"),
                "end a `tf.data` pipeline with `prefetch`, `cache` it before any random step, "
                "or give a `PyDataset` `workers`",
            ),
        },
    ),
)

GATHERING_FRAMES = ("transformers.trainer.evaluation_loop",)
GATHERING = Option(
    ("compute_metrics",),
    "pass `preprocess_logits_for_metrics` to reduce each batch's logits, such as to their `argmax`",
)
ANOMALY_OPTIONS = ("detect_anomaly", "set_detect_anomaly")
ANOMALY_FRAMES = ("torch.fx.traceback.format_stack", "torch.utils._traceback.*")
PADDING_OPTIONS = ("padding", "pad_to_max_length", "max_length", "max_seq_length", "maxlen")
OPTIMISERS = ("AdamW", "Adam", "SGD", "RMSprop", "Adagrad", "Adadelta", "Adafactor")
CACHE_OPTIONS = ("use_cache",)
THREAD_OPTIONS = (
    *("set_num_threads", "n_jobs", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("threadpool_limits", "max_workers", "processes", "Pool", "ProcessPoolExecutor"),
    *("ThreadPoolExecutor", "num_workers", "num_threads", "nthread", "setNumThreads"),
    *("intra_op_parallelism_threads", "set_intra_op_parallelism_threads"),
)


class Interval(NamedTuple):
    """An option that says after how many steps a trainer does something costly."""

    keyword: str
    phase: Phase
    owners: Sequence[str]
    """How the names of the calls that take it end."""
    strategies: Sequence[str] = ()
    """Other options, which must say "steps" for it to count."""
    is_on_by_default: bool = True


_ARGUMENTS = ("TrainingArguments", "Config")
INTERVALS = (
    Interval(
        "eval_steps", Phase.EVALUATION, _ARGUMENTS, ("eval_strategy", "evaluation_strategy"), False
    ),
    Interval("save_steps", Phase.SAVING, _ARGUMENTS, ("save_strategy",)),
    Interval("val_check_interval", Phase.EVALUATION, ("Trainer",)),
    Interval("every_n_train_steps", Phase.SAVING, ("ModelCheckpoint",)),
    Interval("save_freq", Phase.SAVING, ("ModelCheckpoint", "BackupAndRestore")),
)
DEBUG_SWITCHES = {
    "set_detect_anomaly": "anomaly detection records a stack trace for every operation",
    "detect_anomaly": "anomaly detection records a stack trace for every operation",
    "run_functions_eagerly": "every `tf.function` runs operation by operation",
    "experimental_run_functions_eagerly": "every `tf.function` runs operation by operation",
    "enable_check_numerics": "every operation's result is checked for NaN",
    "jax_debug_nans": "every result is read from the device, and checked for NaN",
    "jax_disable_jit": "nothing is compiled",
    "CUDA_LAUNCH_BLOCKING": "the host waits for every kernel",
}
"""Calls, options and environment variables that are for debugging, and what each does."""
WATCHED_OPTIONS = frozenset(
    ("padding", "pad_to_max_length", "detect_anomaly", *(it.keyword for it in INTERVALS))
)
"""The keywords that `check` searches for."""
