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
GIVE_A_NUMBER = names("item asscalar equal allclose")
REDUCTIONS = names("mean sum norm max min std")
TRUTHS = names("any all isnan isinf isfinite")
MASKS = names(
    "bool eq ne gt ge lt le isnan isinf isfinite isin any all logical_and logical_or logical_not"
)
SUMMARIES = REDUCTIONS | names("len var argmax get readline")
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
SAME_NUMBER = names(
    "float int round abs str max min item numpy tolist astype exp sqrt log10 mean sum detach cpu "
    "asnumpy asscalar"
)
"""A number that goes through one of these is still only a figure to report."""
METER_METHODS = names("update add update_state accumulate")
SIZE_OPTIONS = {"repeat_interleave": "output_size", "one_hot": "num_classes"}
"""The option that spares a call from asking the device for its result's size."""
