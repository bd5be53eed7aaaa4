"""The words in names: the last resort, for where the code itself says nothing.

A conclusion that rests on the name of a variable or parameter is never proved, and so never
rates a finding high.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Final

from unstall.frameworks.schema import names

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Words:
    # Loops
    EPOCH: Final = names("epoch ep fold shard trial seed episode experiment round")
    BATCH: Final = names("batch minibatch")
    STEP: Final = BATCH | names("loader dataloader")
    COUNTED_STEP: Final = names("step iter iteration")
    COUNT: Final = names("batches num n total nb")
    RETRY: Final = names("attempt retry retries tries")
    DEVICE: Final = names("device gpu ctx tower")
    PART: Final = DEVICE | names(
        "layer block head stage level expert module branch scale depth rank param parameter var "
        "variable weight callback hook metric optimizer dim axis channel lvl unit kernel"
    )
    DATA: Final = names("dataset sample example file filename sentence document record row frame")

    # Conditions
    INTERVAL: Final = names("should every interval freq frequency period first best")
    COUNTER: Final = names("step iter iteration epoch count counter idx")
    LIMIT: Final = names("num max type")
    DIAGNOSTIC: Final = names("debug verbose profile profiling visualize plot benchmark")
    CHECKING: Final = names("debugging check test testing anomaly determinism deterministic")
    READY: Final = names("initialized initialised inited loaded built ready compiled reuse")
    RANK: Final = names("rank chief master main")

    # Functions
    SET_UP: Final = names("main init setup build create make load restore convert")
    TIMING: Final = names("time timer timing bench benchmark profile profiler latency speed")
    SERVING: Final = names("call predict infer inference detect classify process postprocess")
    PER_STEP: Final = names("step loss batch forward collate criterion")

    # Values
    SETTING: Final = names("config cfg conf args hparam hp opt option setting")
    SMALL: Final = SETTING | names("meta info mean std anchor shape size dim len length stat spec")
    SHORT_LIST: Final = names("class classes label lang categories tag col column field header")
    LONG_LIST: Final = names("vocab vocabulary word stopword id user item node entity file sample")
    MANY_KEYS: Final = names("id uid user item patient subject session query customer image file")
    TOKENIZER: Final = names("tokenizer tokeniser")
    FIXED_SHAPE: Final = names("diffusion clip siglip export")
    CACHE: Final = names("cache cached past kv mems incremental")
    BIG: Final = names("data dataset state params weights embeddings")
    BULK: Final = names(
        "data dataset image feature embedding vector matrix train glove weights all"
    )
    ARRAYS: Final = names(
        "state obs observation action image img frame feature embedding embed mel"
    )
    MODEL: Final = names("model net network encoder decoder generator actor critic")
    PATH: Final = names("path file filename name dir")
    LOSS: Final = names("loss")
    MASK: Final = names("mask")
    DTYPE: Final = names("dtype")
    NO_TENSOR: Final = names("idx ctx")


@cache
def words(name: str) -> frozenset[str]:
    """`numEpochs` gives num, epochs and epoch."""
    found = [word.lower() for word in _WORD.findall(name)]
    singular = [word.removesuffix("es" if word.endswith("ches") else "s") for word in found]
    return frozenset(found + singular)
