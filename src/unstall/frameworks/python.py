"""Python itself, and the libraries that surround every framework."""

import re

from unstall.frameworks.schema import Framework, Hook, Trait, names, under

CHANGING_METHOD = re.compile(
    r"(append|extend|insert|remove|discard|pop|popitem|clear|sort|reverse|update|setdefault|fill"
    r"|put|resize|add|set|load|reset|fit|partial_fit|train|compile|close|register|apply|merge"
    r"|prune|fuse|step|read|seek)(_\w+)?|(append|extend|pop)left"
    r"|[a-z]\w*[a-z]_|__(i[a-z]+|setitem|delitem)__"
)
CHANGING_FUNCTION = re.compile(r"shuffle|heap\w+|insort\w*|setattr|copyto|next|[a-z]\w*[a-z]_")
PURE_METHODS = names(
    "format join strip lower upper replace split get keys values index count startswith endswith "
    "to cuda cpu eval half float tolist as_posix"
)
PURE_FUNCTIONS = (
    *under("builtins", "str int float bool len min max abs round list tuple dict sorted range"),
    *under("builtins", "sum zip enumerate"),
    *under("os.path", "join expanduser dirname abspath"),
    *("pathlib.Path", "functools.partial", "torch.device", "torch.cuda.is_available", "math."),
)
UNREPEATABLE = re.compile(
    r"rand|dropout|shuffle|multinomial|iterator|get_next|queue|producer|reader|\btime\b|\bprint$",
    re.IGNORECASE,
)
DRAW_DATA = names("next __next__ next_batch get_batch get_next sample recv read readline")
STATEFUL = DRAW_DATA | names(
    "input get pop popleft get_nowait step run download suggest latest_checkpoint"
)
"""Calls that give something new each time."""
TYPE_TESTS = names("isinstance hasattr getattr callable is_tensor len get")
NEED_A_NUMBER = names("float int bool range")
PRINTERS = names("print format add_scalar")

_POOL = "multiprocessing.Pool"
_EXECUTOR = "concurrent.futures.ProcessPoolExecutor"
_POOL_MAPS = under(_POOL, "map map_async imap imap_unordered starmap starmap_async")
_PROGRESS_BARS = [
    *under("tqdm.**", "tqdm tqdm_notebook"),
    "rich.progress.track",
    "**.track_iter_progress",
    "progressbar.progressbar",
]

FACTS = Framework(
    name="Python",
    roots=("fastapi", "flask", "joblib", "tqdm"),
    aliases={
        "builtins.xrange": "builtins.range",
        "six.moves.xrange": "builtins.range",
        "six.moves.range": "builtins.range",
        "six.moves.zip": "builtins.zip",
        "six.moves.cPickle": "pickle",
        "past.builtins.xrange": "builtins.range",
        "itertools.izip": "builtins.zip",
        "cPickle": "pickle",
        "cloudpickle": "pickle",
        "dill": "pickle",
        "_pickle": "pickle",
        "io.open": "builtins.open",
        "codecs.open": "builtins.open",
        "gzip.open": "builtins.open",
        "torch.multiprocessing": "multiprocessing",
        "multiprocessing.pool.Pool": _POOL,
    },
    returns={
        "float": [
            *under("builtins", "bool float int len ord"),
            "math.<function>",
            *under("time", "time perf_counter monotonic"),
            *under("random", "random randint randrange uniform"),
            *under("list", "index count"),
        ],
        "str": [
            *under("builtins", "str repr format chr"),
            *under("os.path", "join basename dirname abspath expanduser"),
            "str.<function>",
            *under("file", "read readline"),
            "json.dumps",
        ],
        "list": [
            *under("str", "split splitlines rsplit"),
            "file.readlines",
            *under("os", "listdir"),
            "glob.glob",
            "random.sample",
            "nltk.corpus.stopwords.words",
        ],
        "dict": [*under("collections", "Counter OrderedDict defaultdict"), "builtins.vars"],
        "set": under("builtins", "set frozenset"),
        "file": ["builtins.open", "**.GFile", "pathlib.Path.open"],
        "range": ["builtins.range", "tqdm.**.trange", "itertools.count"],
        "logging.Logger": ["logging.getLogger", "**.get_logger"],
        "multiprocessing": ["multiprocessing.get_context"],
        _POOL: [_POOL],
        "flask.Flask": ["flask.Blueprint"],
        "fastapi.FastAPI": ["fastapi.APIRouter"],
    },
    traits={
        Trait.READS_FILE: [
            "builtins.open",
            "**.GFile",
            *under("pathlib.Path", "open read_text"),
            *under("**", "read_text load_word2vec_format"),
            *under("pickle", "load"),
            "joblib.load",
            "json.load",
            "h5py.File",
        ],
        Trait.LISTS_FILES: [
            *under("os", "listdir scandir walk"),
            *under("glob", "glob iglob"),
            *under("**", "glob rglob iterdir"),
        ],
        Trait.LOADS_MODEL: ["joblib.load"],
        Trait.FLUSHES_DEVICE: ["gc.collect"],
        Trait.RANDOM: ["random.<function>", "uuid.<function>", "tempfile.<function>"],
        Trait.SLEEPS: ["time.sleep", "asyncio.sleep"],
        Trait.READS_CLOCK: [
            *under("time", "time clock perf_counter perf_counter_ns monotonic process_time"),
            "timeit.default_timer",
            *under("datetime.datetime", "now utcnow"),
        ],
        Trait.LOGS: [
            "builtins.print",
            *under("**", "debug info warning log log_dict log_metric log_metrics"),
            *under("**", "set_description set_postfix set_postfix_str add_scalar add_scalars"),
            "sys.stdout.write",
            "tqdm.**.write",
        ],
        Trait.MEMOISES: [
            *under("functools", "cache lru_cache"),
            *under("**", "cached cached_property lru_cache memoize memoized"),
            *under("streamlit", "cache cache_data cache_resource"),
            "joblib.Memory.cache",
        ],
        Trait.ROUTES: [
            *under("flask.Flask", "route get post put patch delete"),
            *under("fastapi.FastAPI", "api_route get post put patch delete"),
        ],
        Trait.WRAPS: [*under("copy", "copy deepcopy"), "functools.partial", "joblib.delayed"],
        Trait.ITERATES_ARGUMENT: [
            *under("builtins", "iter list reversed sorted tuple"),
            *under("itertools", "chain cycle islice"),
            *_PROGRESS_BARS,
        ],
        Trait.MAPS: [
            "builtins.map",
            *_POOL_MAPS,
            f"{_EXECUTOR}.map",
            "concurrent.futures.ThreadPoolExecutor.map",
        ],
        Trait.APPLIES: [*under("**", "progress_apply applymap"), "pandas.DataFrame.apply"],
        Trait.RECORD: [
            *under("**", "Namespace SimpleNamespace EasyDict AttrDict HParams ConfigDict Munch"),
            "**.parse_args",
        ],
        Trait.TAKES_PATH: ["os.path.join", "pathlib.Path"],
        Trait.STARTS_PROCESS: [
            *under("**", "Process Popen Pool spawn"),
            *under("subprocess", "run call check_call check_output"),
            "os.system",
        ],
        Trait.SUBMITS: [
            *_POOL_MAPS,
            *under(_POOL, "apply apply_async"),
            *under(_EXECUTOR, "map submit"),
        ],
    },
    hooks=[Hook([], ["update"], "metric update", beside=["reset", "compute", "accumulate"])],
)
