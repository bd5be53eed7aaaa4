"""NumPy, SciPy and pandas."""

from unstall.frameworks.schema import Framework, Trait, under

ARRAY = "numpy.ndarray"
_IMAGE_READERS = ("cv2", "imageio", "imageio.**", "matplotlib.**", "scipy.**", "skimage.io")
_SPARSE = [
    f"scipy.sparse.**.{layout}_{form}"
    for layout in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
    for form in ("array", "matrix")
]

FACTS = Framework(
    name="NumPy",
    roots=("numpy", "pandas", "scipy", "sklearn"),
    returns={
        ARRAY: [
            ARRAY,
            "numpy.<function>",
            "numpy.random.<function>",
            "numpy.linalg.<function>",
            f"{ARRAY}.<function>",
            f"{ARRAY}.T",
            "numpy.random.Generator.<function>",
            *under("**", "toarray todense to_numpy"),
            "numpy.**.sliding_window_view",
            "numpy.fft.<function>",
            *under("cv2", "imread resize"),
            *under("scipy.spatial.distance", "cdist squareform"),
            *under("sklearn.**", "cosine_similarity pairwise_distances rbf_kernel"),
        ],
        "numpy.random.Generator": under("numpy.random", "default_rng RandomState"),
        "float": under(ARRAY, "item ndim size nbytes itemsize"),
        "list": [f"{ARRAY}.tolist"],
        "shape": [f"{ARRAY}.shape"],
        "": [*under("numpy", "load save dtype finfo iinfo vectorize"), f"{ARRAY}.dtype"],
        "scipy.sparse.spmatrix": [
            *(name.replace(".sparse", "") for name in _SPARSE),
            "scipy.sparse.<function>",
            "scipy.sparse.spmatrix.<function>",
        ],
        "pandas.DataFrame": [
            *under("pandas", "concat merge read_csv read_parquet read_table read_json Series"),
            *under("pandas.DataFrame", "append copy"),
        ],
    },
    traits={
        Trait.DECODES: [
            *(f"{library}.imread" for library in _IMAGE_READERS),
            "PIL.Image.open",
            "librosa.load",
            "scipy.io.wavfile.read",
            "soundfile.read",
        ],
        Trait.JOINS_SEQUENCE: [
            *under("numpy", "concatenate concat vstack hstack dstack row_stack column_stack"),
            *under("scipy.sparse", "vstack hstack"),
            "pandas.concat",
        ],
        Trait.JOINS_PAIR: ["numpy.append", "pandas.DataFrame.append"],
        Trait.REGROWS: [*under("numpy", "insert resize"), f"{ARRAY}.resize"],
        Trait.MAKES_DENSE: under("**", "toarray todense to_dense"),
        Trait.MAKES_SPARSE: [name.replace(".sparse", "") for name in _SPARSE],
        Trait.MAKES_SQUARE: [
            *under("numpy", "eye identity diag diagflat"),
            *under("networkx", "to_numpy_array to_numpy_matrix"),
        ],
        Trait.FILLS: under("numpy", "zeros ones empty full"),
        Trait.CONVERTS: under("numpy", "array asarray"),
        Trait.READS_FILE: [
            *under("numpy", "load loadtxt genfromtxt fromfile"),
            *under("pandas", "read_csv read_parquet read_pickle read_table read_json"),
            "scipy.io.loadmat",
            *under("sklearn.datasets", "fetch_openml fetch_20newsgroups"),
        ],
        Trait.RANDOM: ["numpy.random.<function>", "numpy.random.Generator.<function>"],
    },
)
