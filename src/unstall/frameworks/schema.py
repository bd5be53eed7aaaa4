"""The vocabulary in which a framework's facts are declared.

A fact is keyed by a qualified name, or by one of these patterns:

    package.**.name     that name anywhere under the package
    **.name             that name on anything that the project does not define
    module.<function>   any lower-case name directly in the module, or method of the type
    module.<class>      any capitalised name directly in the module

A method is named after its type: `tensorflow.Session.run`, `torch.Tensor.item`, `list.index`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from unstall.causes import Cause


class Trait(IntEnum):
    """What a call does, or what a type is. Integers, because they hash many times faster."""

    # Types
    MODEL = auto()
    LOADER = auto()  # iterating it gives batches
    DATASET = auto()
    SESSION = auto()

    # Costs
    OPENS_SESSION = auto()
    ADDS_GRAPH_OP = auto()
    ADDS_STATE_OP = auto()  # assignments, savers and initialisers: graph ops that are found by name
    LOADS_MODEL = auto()
    MAY_LOAD = auto()  # builds a model, and loads its weights if an option says so
    HIDES_LOAD = auto()  # loads a model on every call, whatever data it is given
    COMPILES = auto()
    TRACES_CALLBACK = auto()  # compiles the function that it is given, anew for each new function
    PREDICTS_DATASET = auto()
    READS_DEVICE = auto()
    WAITS_FOR_SHAPE = auto()
    WAITS_TO_CHECK = auto()
    FLUSHES_DEVICE = auto()
    SAVES = auto()
    FLUSHES_SUMMARY = auto()
    JOINS_SEQUENCE = auto()  # copies a sequence of arrays into one
    JOINS_PAIR = auto()  # copies its first two arguments, or receiver and argument, into one
    REGROWS = auto()  # copies its first argument, or its receiver, into a longer array
    MAKES_DENSE = auto()
    MAKES_SPARSE = auto()
    MAKES_SQUARE = auto()  # a dense n x n array from n, or from n values
    FILLS = auto()  # a new array from a shape
    CONVERTS = auto()  # a new tensor or array with the content of its first argument
    UPLOADS = auto()
    INITIALISES_DEVICES = auto()
    CONFIGURES_DEVICES = auto()
    DEVICE_OPTIONS = auto()  # an options object that configures devices when a session gets it
    CHEAP = auto()  # an exception to a pattern that would call it costly

    # Evidence
    OPTIMISES = auto()
    TRAINS = auto()  # a whole training loop in one call
    RUNS_SESSION = auto()
    RUNS_MODEL = auto()
    RESETS_GRAPH = auto()
    FORCES_GRAPH_MODE = auto()
    FORCES_EAGER_MODE = auto()
    BACKPROPAGATES = auto()
    DETACHES = auto()
    DISABLES_GRAD = auto()
    ENABLES_GRAD = auto()
    READS_FILE = auto()
    LISTS_FILES = auto()
    LISTS_PARTS = auto()  # a model's layers, parameters or devices
    DECODES = auto()
    ELEMENTWISE = auto()
    RANDOM = auto()
    SLEEPS = auto()
    READS_CLOCK = auto()
    LOGS = auto()
    MEMOISES = auto()
    ROUTES = auto()  # a decorator that serves web requests with the function
    WRAPS = auto()  # gives back its first argument, as far as the analysis cares
    ITERATES_ARGUMENT = auto()  # yields the elements of its first argument
    MAPS = auto()  # calls its first argument once for each element of its second
    APPLIES = auto()  # calls its first argument once for each element of its receiver
    SUBMITS = auto()  # sends its arguments to another process
    STARTS_PROCESS = auto()
    MOVES = auto()  # gives back the same model, on another device or in another mode
    RECORD = auto()  # makes an object whose attributes are its keywords, or are set later
    TAKES_PATH = auto()


WORK_TRAITS = frozenset(
    {
        *(Trait.RUNS_MODEL, Trait.RUNS_SESSION, Trait.TRAINS, Trait.OPTIMISES),
        *(Trait.BACKPROPAGATES, Trait.ENABLES_GRAD, Trait.FORCES_EAGER_MODE, Trait.RESETS_GRAPH),
        *(Trait.READS_FILE, Trait.DECODES, Trait.LOADS_MODEL, Trait.SAVES, Trait.SLEEPS),
    }
)
"""Those that a function's summary records of all the calls that it reaches."""


class Hook(NamedTuple):
    """Methods that a framework calls over and over, on subclasses of its own classes."""

    bases: Sequence[str]
    methods: Sequence[str]
    unit: str = "step"
    """What one call stands for: a step, a forward pass, a sample, an epoch..."""
    receives: str = ""
    """The tensor type of its untyped arguments, if they are on the device."""
    beside: Sequence[str] = ()
    """A class with one of these methods too is likely to be used so, whatever its bases."""


class Embeds(NamedTuple):
    """An argument that a call copies into something serialised."""

    position: int | None
    keywords: Sequence[str]
    into: str


class SlowCall(NamedTuple):
    """A library call that is waste when a run shows it to be heavy.

    `calls` are names as the source gives them, or `.method` on anything. `frames` are functions
    that a sample finds running, as `module.function` with no class. Both may hold `*`.
    """

    cause: Cause
    what: str
    """What it does, as the rest of a sentence that begins with the call."""
    remedy: str
    calls: Sequence[str] = ()
    frames: Sequence[str] = ()
    types: Sequence[str] = ()
    """If given, its receiver or first argument must be one of these."""
    fewest_runs: int = 0
    least_share: float = 0.2
    is_in_the_calling: bool = False
    """The waste is to ask for one item, and not how the library then gets it."""


class Framework(NamedTuple):
    name: str
    roots: Sequence[str]
    """Its top-level packages. A script that happens to share such a name never stands for one."""
    aliases: Mapping[str, str] = {}
    """Other spellings of a module or name, and the one that the facts use."""
    tensor: str = ""
    """Its tensor type."""
    tensor_methods: Sequence[str] = ()
    """Methods that only its tensors have, so that calling one shows what the receiver is."""
    starts_on_host: bool = False
    """A new tensor is on the host unless a device is named."""
    is_taped: bool = False
    """Its tensors record how they were computed, unless that is turned off."""
    loads_to_device: bool = False
    """Its loaders give batches that are already on the device."""
    returns: Mapping[str, Sequence[str]] = {}
    """A type, and the calls and attributes that give it. "" stands for unknown."""
    traits: Mapping[Trait, Sequence[str]] = {}
    hooks: Sequence[Hook] = ()
    callbacks: Mapping[str, str] = {}
    """Keywords that take a function to be called over and over, and what one call stands for."""
    embeds: Mapping[str, Embeds] = {}
    device_variables: Sequence[str] = ()
    """Environment variables that it reads once, when it initialises its devices."""


HOST_TENSOR = "<host tensor>"
DEVICE_TENSOR = "<device tensor>"
RECEIVER = "<receiver>"


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def under(prefix: str, members: str) -> list[str]:
    """`under("torch", "cat stack")` is `["torch.cat", "torch.stack"]`."""
    return [f"{prefix}.{name}" for name in members.split()]
