"""The words of the trace format, shared by the probe that writes it and the code that reads it."""

from __future__ import annotations

FORMAT_VERSION = 2
SAMPLE_SECONDS = 0.01
"""The time between two samples, in a young process."""

# What a site counts.
READ = "read"
LIBRARY_READ = "library-read"
WAIT = "wait"
SESSION = "session"
GRAPH_GROWTH = "graph-growth"
LOAD = "load"
SAVE = "save"
COMPILE = "compile"
OP_COMPILE = "op-compile"
PREDICT = "predict"
EMBEDDED = "embedded"
PICKLED = "pickled"
DATA = "data"
WORKER_START = "worker-start"
QUEUED = "queued"
ROUND = "round"
DEVICE_WAIT = "device-wait"
UPLOAD = "upload"
DOWNLOAD = "download"
TIME = "time"
THREAD_TIME = "thread-time"

# What the sampled code was doing, where that is more than a library's name.
IMPORTING = "import"
BACKWARD = "backward"
COLLECTIVE = "collective"

# What a step is counted by, from the weakest evidence to the strongest.
BY_EVENT = "event"
BY_MODEL = "model"
BY_SESSION = "session"
BY_BATCH = "batch"
BY_OPTIMIZER = "optimizer"
STEP_SOURCES = (BY_EVENT, BY_MODEL, BY_SESSION, BY_BATCH, BY_OPTIMIZER)

# What a trainer did in a round.
EVALUATION = "evaluation"
SAVING = "saving"

# Why a function was compiled again.
FRESH = "fresh"
CHANGED = "changed"
GUARD = "guard"

# What came of `--device-trace` in a process.
RECORDED = "recorded"
TOO_FEW_STEPS = "too-few-steps"
PROFILES_ITSELF = "profiles-itself"
DEVICE_TRACE_SUFFIX = ".torch.json"

CELLS_SUFFIX = ".cells"
REMOTE_PREFIX = "remote-"
"""Of the trace of a process on another machine, which the driver has fetched."""
