"""What the array libraries spell alike, so that it holds even where the library is unknown."""

from unstall.frameworks.schema import names

DTYPES = ("float", "double", "half", "long", "int", "uint", "bool", "bfloat", "dtype", "complex")
CASTS = names("astype float double half long int bool")
VIEWS = CASTS | names("view reshape flatten squeeze unsqueeze expand repeat contiguous t transpose")
SHARE_MEMORY = (VIEWS - {"repeat"}) | names(
    "detach to cpu cuda numpy ravel permute parameters modules children values items get"
)
"""Methods whose result may be a part of their receiver."""
SAME_CONTENT = CASTS | names("detach data cpu squeeze")
KEEP_ZEROS = CASTS | names("to copy t transpose cuda contiguous")
WHOLE_ATTRIBUTES = names("T values vectors data train test validation images")
DESCRIPTIONS = names("shape size ndim dim dtype device context numel len")
"""They tell about a tensor without touching its content."""
GIVE_A_NUMBER = names("item asscalar equal allclose is_nonzero")
REDUCTIONS = names("mean sum norm max min std")
TRUTHS = names("any all isnan isinf isfinite")
MASKS = names(
    "bool eq ne gt ge lt le isnan isinf isfinite isin any all logical_and logical_or logical_not"
)
SUMMARIES = REDUCTIONS | names("len var argmax get readline histogram")
"""Their results are small, whatever they are given."""
SHORTLISTS = names("topk")
SAME_DATA = names(
    "list tuple dict set sorted zip enumerate map filter reversed repeat reader loads load array "
    "asarray frombuffer device_put to_categorical"
)
SHAPERS = names(
    "array asarray reshape stack concatenate transpose pad flatten zeros ones full imread resize "
    "vstack hstack squeeze rand randn"
)
"""Their results have at least one axis."""
DRAWS = names("multinomial categorical")
DRAW_BY_PARAMETERS = names("randint integers uniform normal binomial")
SAME_NUMBER = names(
    "float int round abs str max min item numpy tolist astype exp sqrt log10 mean sum detach cpu "
    "asnumpy asscalar"
)
"""A number that goes through one of these is still only a figure to report."""
METER_METHODS = names("update add update_state accumulate")
SIZE_OPTIONS = {"repeat_interleave": "output_size", "one_hot": "num_classes"}
"""The option that spares a call from asking the device for its result's size."""

LIBRARIES = names("numpy torch pandas scipy sklearn jax tensorflow paddle mxnet cupy")
ELEMENTWISE = (
    CASTS
    | MASKS
    | names(
        "abs absolute fabs sqrt rsqrt square exp expm1 log log2 log10 log1p sin cos tan tanh sinh "
        "cosh arctan arctan2 atan atan2 arccos acos arcsin asin sigmoid sign floor ceil round rint "
        "clip clamp maximum minimum where pow power add subtract sub multiply mul divide div neg "
        "float_power cbrt exp2 mod remainder reciprocal nan_to_num logaddexp erf expit deg2rad "
        "rad2deg conj real imag angle "
        "isclose hypot radians degrees float32 float64 int32 int64 uint8"
    )
)
REDUCERS = REDUCTIONS | names(
    "var prod any all amax amin argmax argmin median average nanmean nansum nanmax nanmin nanstd "
    "nanmedian count_nonzero logsumexp percentile quantile vector_norm "
    "reduce_sum reduce_mean reduce_max reduce_min"
)
PRODUCTS = names("dot matmul mm bmm mv outer inner einsum tensordot kron cross")
HEAVY = names(
    "unique argsort sorted Counter bincount histogram value_counts sort_values groupby merge "
    "inv pinv inverse cholesky svd eig eigh eigvals eigvalsh det slogdet solve lstsq expm sqrtm "
    "cov corrcoef corr cdist pdist pairwise_distances cosine_similarity euclidean_distances "
    "KDTree cKDTree BallTree interp1d butter get_window meshgrid toarray todense tocsr tocsc "
    "setdiff1d intersect1d union1d"
)
"""They cost more than one pass over what they are given."""
COSTLY = HEAVY | PRODUCTS | names("softmax log_softmax topk cumsum concatenate cat stack")
BULK = (
    HEAVY
    | REDUCERS
    | PRODUCTS
    | names(
        "set frozenset tolist to_list to_numpy cumsum cumprod nonzero flatnonzero argwhere isin "
        "in1d searchsorted concatenate cat stack vstack hstack tile repeat softmax log_softmax "
        "normalize diff tril triu fft rfft nunique dropna fillna topk correlate convolve trapz"
    )
)
"""They go through all of what they are given, and change nothing."""
REARRANGERS = VIEWS | names(
    "array asarray tensor as_tensor from_numpy ravel permute expand_as expand_dims copy clone item "
    "to cpu numpy detach index_select gather take diag diagonal trace flip roll pad "
    "zeros ones full arange linspace eye zeros_like ones_like"
)
COMPUTING = (
    ELEMENTWISE
    | BULK
    | REARRANGERS
    | DESCRIPTIONS
    | names("range enumerate zip reversed list tuple keys values items slice")
)
"""Their result depends only on what they are given."""
SIGNS_OF_AN_ARRAY = names(
    "shape ndim dtype astype reshape view T argmax argmin argsort mean flatten ravel squeeze "
    "unsqueeze nonzero"
)
"""Attributes that no list or dict has."""
TAKE_AN_AXIS = REDUCERS | names(
    "skew kurtosis entropy rankdata zscore mode softmax cumsum sort argsort diff ptp"
)
TAKE_BATCHES = names(
    "predict predict_proba decision_function score_samples transform inverse_transform kneighbors "
    "query search encode cosine_similarity cdist pairwise_distances euclidean_distances"
)
GIVE_A_LIST = names("split chunk unbind tolist array_split tensor_split")
DATA_READERS = names(
    "read_csv read_parquet read_table read_json read_pickle loadtxt genfromtxt fromfile loadmat "
    "open fetch_openml fetch_20newsgroups"
)
LISTINGS = names("listdir scandir walk glob iglob rglob iterdir DataLoader")
"""They grow with the data, but tell nothing of how much an item holds."""
