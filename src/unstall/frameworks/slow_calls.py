"""Library calls that only a run can show to be waste. Those with an exact twin are in `twins`."""

from __future__ import annotations

from unstall.frameworks.patterns import TYPES
from unstall.frameworks.schema import SlowCall, under

ARRAYS = TYPES["ARRAY"]
MANY = 50
SEVERAL = 4

_PER_ITEM = (
    SlowCall(
        "per-item-work",
        "builds a Series for every row",
        "work on whole columns, or loop over `zip` of the columns that are needed",
        frames=["pandas.core.frame.iterrows"],
        least_share=0.15,
    ),
    SlowCall(
        "per-item-work",
        "calls Python once for every row, with a new Series",
        "write it as operations on whole columns, with `where`, `map` or `merge`",
        frames=["pandas.core.apply.apply_series_generator"],
    ),
    SlowCall(
        "per-item-work",
        "calls Python once for every group, with a new table",
        'use the built-in group methods, such as `transform("mean")`, `agg`, `shift` or `cumsum`',
        frames=under(
            "pandas.core.groupby.*",
            "_python_apply_general _python_agg_general _transform_general agg_series filter",
        ),
    ),
    SlowCall(
        "per-item-work",
        "calls Python once for every window",
        "use a built-in window method, or `sliding_window_view` and whole-array operations",
        frames=["pandas.core.window.rolling.apply"],
    ),
    SlowCall(
        "per-item-work",
        "calls Python once for every element",
        "use an operation on the whole column, or map its distinct values once",
        frames=under("pandas.core.*", "map_array _map_values apply_standard"),
        least_share=0.3,
    ),
    SlowCall(
        "per-item-work",
        "is a Python loop over the elements or rows",
        "use array operations, and their `axis` argument",
        frames=under("numpy.lib.*", "apply_along_axis _vectorize_call*"),
    ),
    SlowCall(
        "per-item-work",
        "calls Python for every pair",
        "name a built-in metric, or compute the matrix with array operations",
        frames=[
            *under("scipy.spatial.distance", "_cdist_callable _pdist_callable"),
            "sklearn.metrics.pairwise._pairwise_callable",
        ],
    ),
    SlowCall(
        "per-item-work",
        "calls Python for every pixel",
        "use a built-in filter, such as `uniform_filter` or `median_filter`",
        frames=["scipy.ndimage.*.generic_filter"],
    ),
    SlowCall(
        "per-item-work",
        "fills a sparse matrix piece by piece",
        "collect rows, columns and values, and pass them to `coo_array` or `csr_array` at once",
        frames=["scipy.sparse.*.__setitem__"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "per-item-work",
        "builds a new sparse matrix for every index",
        "index many rows at once, or slice `indptr`, `indices` and `data` directly",
        frames=under("scipy.sparse.*", "__getitem__ getrow __iter__"),
        fewest_runs=1000,
        least_share=0.25,
    ),
    SlowCall(
        "per-item-work",
        "takes the dataset's examples one at a time",
        "work on batches: pass `batched=True`, or use `iter(batch_size=...)`",
        frames=[
            "datasets.*.extract_row",
            "datasets.*.format_row",
            "datasets.*.write_examples_on_file",
        ],
        least_share=0.25,
        is_in_the_calling=True,
    ),
)

_SLOW_PATHS = (
    SlowCall(
        "slow-path",
        "parses in Python",
        "use `numpy.loadtxt` or `pandas.read_csv`, or keep the data in a binary format",
        frames=["numpy.lib.*.genfromtxt"],
    ),
    SlowCall(
        "slow-path",
        "uses the parser that is written in Python",
        "let the C parser run: a one-character `sep` or `\\s+`, no `skipfooter`, no `engine`",
        frames=["pandas.io.parsers.python_parser.*"],
    ),
    SlowCall(
        "slow-path",
        "guesses the format of each date",
        "pass `format=` to `to_datetime`, on the whole column",
        frames=["dateutil.parser.*", "pandas.core.tools.datetimes._guess_datetime_format*"],
    ),
    SlowCall(
        "slow-path",
        "uses the YAML code that is written in Python",
        "pass `Loader=yaml.CSafeLoader` or `Dumper=yaml.CSafeDumper`, or keep bulk data as JSON",
        frames=under("yaml", "scanner.* parser.* composer.* emitter.*"),
    ),
    SlowCall(
        "slow-path",
        "encodes in Python, piece by piece",
        "write `json.dumps(...)`, with no `indent`, which encodes in C",
        frames=["json.encoder._iterencode*"],
        least_share=0.3,
    ),
    SlowCall(
        "slow-path",
        "uses a tokeniser that is written in Python",
        "use the fast tokeniser, and give it many texts at once",
        frames=under("transformers", "tokenization_utils.tokenize tokenization_python.tokenize"),
    ),
    SlowCall(
        "slow-path",
        "computes with exact fractions",
        "use NumPy, or `statistics.fmean`",
        frames=under("statistics", "_sum _ss"),
    ),
    SlowCall(
        "slow-path",
        "builds a distribution object, documentation and all",
        "call the method with its parameters, as in `norm.pdf(x, loc, scale)`, on whole arrays",
        frames=["scipy.stats.*.freeze"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "slow-path",
        "inverts a whole matrix",
        "use `solve`, `lstsq` or a Cholesky factor, unless the inverse itself is wanted",
        calls=[*under("*.linalg", "inv pinv"), "torch.inverse", "torch.pinverse", ".inverse"],
        least_share=0.3,
    ),
    SlowCall(
        "slow-path",
        "convolves directly, in time proportional to both lengths",
        'use `scipy.signal.convolve` or `correlate` with `method="fft"`; match the mode and edges',
        calls=[
            *under("numpy", "convolve correlate"),
            *under("scipy.signal", "convolve2d correlate2d"),
            *under("scipy.ndimage", "convolve correlate"),
        ],
        least_share=0.35,
    ),
    SlowCall(
        "slow-path",
        "scatters one element at a time",
        "use `numpy.bincount`, `reduceat` or a sparse matrix product",
        calls=["numpy.*.at"],
        least_share=0.3,
    ),
    SlowCall(
        "slow-path",
        "spends its time compressing",
        "lower the compression level, or store the data uncompressed",
        frames=["gzip.write", "gzip._write_raw", "gzip.compress", "bz2.write", "lzma.write"],
        least_share=0.35,
    ),
    SlowCall(
        "slow-path",
        "spends its time compressing",
        "use `numpy.savez`",
        calls=["numpy.savez_compressed"],
        least_share=0.35,
    ),
    SlowCall(
        "slow-path",
        "writes numbers as text",
        "use a binary format, such as `numpy.save` or Parquet",
        frames=["numpy.lib.*.savetxt", "pandas.io.formats.csvs.*", "pandas.io.excel.*"],
        least_share=0.4,
    ),
    SlowCall(
        "slow-path",
        "converts the sparse matrix to another format each time",
        "convert it once, with `tocsr` or `tocsc`, before the loop",
        frames=under("scipy.sparse.*", "tocsr tocsc tocoo"),
        fewest_runs=MANY,
        least_share=0.3,
    ),
    SlowCall(
        "slow-path",
        "reads the source of every frame on the stack",
        "use `sys._getframe`, or pass the name in",
        frames=["inspect.stack"],
    ),
    SlowCall(
        "slow-path",
        "runs under a profiler",
        "profile a few steps with a `schedule`, or switch the profiler off",
        frames=["torch.autograd.profiler*._parse_kineto_results", "torch.profiler.*.stop_trace"],
    ),
    SlowCall(
        "slow-path",
        "runs operation by operation, outside `jit`",
        "put the whole step, with the optimiser's update, in one function under `jax.jit`",
        frames=[
            *under("jax._src.api", "value_and_grad_f grad_f grad_f_aux vmap_f jacfun"),
            "optax.*",
            "jax._src.tree_util.tree_map",
        ],
        fewest_runs=10,
        least_share=0.25,
    ),
    SlowCall(
        "slow-path",
        "runs eagerly, operation by operation",
        "put the step under `tf.function`, and do not pass `run_eagerly=True`",
        frames=[
            "tensorflow.python.eager.backprop.gradient",
            "*keras*.optimizers.*.apply_gradients",
            "*keras*.tensorflow.trainer.train_step",
        ],
        least_share=0.3,
    ),
)

_COPIES = (
    SlowCall(
        "needless-copy",
        "copies every object that it can reach",
        "copy only what will change; for a model, use `load_state_dict` on one kept copy",
        frames=["copy.deepcopy"],
        fewest_runs=SEVERAL,
        least_share=0.15,
    ),
    SlowCall(
        "needless-copy",
        "turns the whole population into an array for every draw",
        "draw positions with `integers(len(...))`, or use `random.choice` or `random.sample`",
        calls=["numpy.random.choice", "numpy.random.*.choice"],
        types=["list", "tuple", "collections.deque", "range"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "needless-copy",
        "turns Arrow data into Python objects",
        'ask for arrays with `with_format("numpy")`, and index the row before the column',
        frames=under("datasets.formatting.formatting", "extract_column extract_batch"),
        least_share=0.3,
    ),
)

_OTHERS = (
    SlowCall(
        "quadratic-growth",
        "works the metric out from all that it has gathered so far",
        "call `update` in each step, and `compute` once, at the end of the epoch",
        calls=[".compute"],
        types=["torchmetrics.*"],
        fewest_runs=MANY,
        least_share=0.3,
    ),
    SlowCall(
        "repeated-work",
        "goes through the whole population for every draw",
        "draw many at once; or keep the cumulative weights, and use `searchsorted`",
        calls=["numpy.random.choice", "numpy.random.*.choice", "random.choices"],
        fewest_runs=MANY,
        least_share=0.35,
    ),
    SlowCall(
        "repeated-work",
        "compiles its pattern again, because `re` remembers only 512",
        "compile the patterns once and keep them, or join them into one",
        frames=["re._compiler.compile", "sre_compile.compile"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "repeated-work",
        "reads the whole array from the archive on every access",
        "take the array out of the `.npz` once, before the loop",
        frames=["numpy.lib.*npyio*.__getitem__"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "repeated-work",
        "builds and initialises a model again",
        "build it once, and reuse it",
        frames=["torch.nn.init.*"],
        fewest_runs=2 * SEVERAL,
    ),
    SlowCall(
        "repeated-work",
        "scans every Python object",
        "remove it, or do it on an interval",
        calls=["gc.collect"],
        fewest_runs=SEVERAL,
        least_share=0.1,
    ),
    SlowCall(
        "unused-work",
        "formats arrays as text",
        "format only what will be shown: pass arguments to the logger, or test its level first",
        frames=["torch._tensor_str.*", "numpy.*.arrayprint.*", "pandas.io.formats.format.*"],
        fewest_runs=MANY,
    ),
    SlowCall(
        "contention",
        "starts new workers",
        "start one pool, outside the loop, and keep it; for a model's small calls, set `n_jobs=1`",
        frames=[
            *under("multiprocessing.pool", "__init__ terminate"),
            "multiprocessing.process.start",
            "concurrent.futures.process.shutdown",
        ],
        fewest_runs=SEVERAL,
    ),
    SlowCall(
        "blocking-io",
        "draws a figure each time",
        "plot on an interval, or once at the end",
        frames=["matplotlib.*"],
        fewest_runs=2 * SEVERAL,
        least_share=0.25,
    ),
    SlowCall(
        "blocking-io",
        "waits for the disk each time",
        "write many records, then sync once",
        calls=["os.fsync", "os.fdatasync"],
        fewest_runs=2 * SEVERAL,
        least_share=0.15,
    ),
    SlowCall(
        "blocking-io",
        "opens the file anew each time",
        "open it once, and keep it open",
        calls=["builtins.open", "sqlite3.connect", "shelve.open"],
        frames=under("h5py._hl.files", "__init__ close") + under("zipfile", "_RealGetContents"),
        fewest_runs=MANY,
        least_share=0.3,
    ),
)

SLOW_CALLS = (*_COPIES, *_SLOW_PATHS, *_PER_ITEM, *_OTHERS)
"""The first that fits a line is the one reported."""

COPYING_CALLS = (
    *under("numpy", "array asarray ascontiguousarray copy fromiter tile repeat roll delete pad"),
    *under("torch", "tensor as_tensor clone Tensor FloatTensor LongTensor DoubleTensor"),
    *under("builtins", "list tuple dict bytes"),
    *under("", "copy clone astype tolist contiguous toarray todense to_dense to_numpy to_dict"),
    *under("", "float double to flatten reshape repeat getdata tobytes reset_index assign drop"),
    *under("pandas", "DataFrame Series"),
    *under("jax.numpy", "array asarray"),
    *under("tensorflow", "constant convert_to_tensor"),
    "jax.device_put",
    "copy.copy",
)
JOINING_CALLS = (
    *under("numpy", "append concatenate concat vstack hstack dstack column_stack insert stack"),
    *under("*.numpy", "append concatenate vstack hstack"),
    *under("torch", "cat concat concatenate vstack hstack stack"),
    *under("scipy.sparse", "vstack hstack"),
    *under("", "append _append union"),
    "numpy.union1d",
    "pandas.concat",
    "tensorflow.concat",
)
PARTIAL_FORMS = {
    "builtins.sorted": "`heapq.nlargest` or `nsmallest`, or `max` or `min` for one",
    "torch.*sort": "`topk`",
    "jax.*sort": "`jax.lax.top_k`",
    "tensorflow.*sort": "`tf.math.top_k`",
    "torch.Tensor.*sort": "`topk`",
    "numpy.*sort": "`argpartition` or `partition`, and sort only what is kept",
    "*.sort_values": "`nlargest` or `nsmallest`, or `idxmax` for one",
    ".argsort": "`argpartition` or `topk`, and sort only what is kept",
    ".sort": "`heapq.nlargest`, `partition` or `topk`",
    "*.svd": "`full_matrices=False`, or a truncated form such as `randomized_svd` or `svds`",
    "*.linalg.eig*": "`eigs`; if it is symmetric, `eigsh` or SciPy's `eigh` with `subset_by_index`",
}
"""Calls that have a cheaper form for when only a slice of their result is kept."""
PRODUCTS = (*under("*", "dot matmul mm mv bmm tensordot inner"), ".dot", ".matmul", ".mm", ".mv")
PREDICTIONS = under(
    "", "predict predict_proba decision_function transform kneighbors query encode score_samples"
)
READERS = (
    *under("numpy", "load loadtxt genfromtxt fromfile"),
    *under("pandas", "read_csv read_parquet read_pickle read_table read_json read_hdf read_sql*"),
    *under("*", "imread read_table loadmat"),
    *under("", "readlines read read_text read_bytes fetchall convert"),
    *under("json", "load"),
    *("pickle.load", "torch.load", "librosa.load", "torchaudio.load", "soundfile.read"),
    "scipy.io.wavfile.read",
)
RANDOM_CALLS = (
    *("*random*", "*.rand*", "*dropout*", "*.multinomial", "*.bernoulli*", "*.normal", "*.normal_"),
    *("*.poisson", "*.sample", "*.rvs", "*.shuffle", "*.uniform*", "*.choice*", "*.permut*ion"),
    *(".integers", ".standard_normal"),
)
IMPURE_CALLS = (
    *RANDOM_CALLS,
    *("time.*", "os.*", "gc.*", "subprocess.*", "shutil.*", "urllib.*", "requests.*", "uuid.*"),
    *("*.save*", "*.dump", "*.write*", "*.to_csv", "*.to_parquet", "*.to_pickle", "*.backward"),
    *("*.empty*", "*.zeros*", "*.ones*", "*.full*", "*.copy", "*.clone", "*.deepcopy", "*_"),
    *("builtins.print", "builtins.next", "builtins.input", "*.pop*", "*.append", "*.extend"),
    *("*.at", "*.fill", "*.update", "*.remove", "*.insert", ".sort"),
)
"""Calls that must run again although their arguments are the same."""
