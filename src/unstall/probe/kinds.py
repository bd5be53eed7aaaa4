"""The words of the trace format, shared by the probe that writes it and the code that reads it."""

FORMAT_VERSION = 1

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

# How the cause of a compile begins when the function is new, rather than its arguments.
FRESH = "a new "
