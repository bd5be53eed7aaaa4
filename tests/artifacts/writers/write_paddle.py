"""Writes Paddle inference programs: JSON, or protobuf when FLAGS_enable_pir_api is 0."""

import numpy as np
import paddle


class Network(paddle.nn.Layer):
    def __init__(self, table_size):
        super().__init__()
        self.linear = paddle.nn.Linear(4, 4)
        self.table = np.arange(table_size, dtype="float32")

    def forward(self, features):
        return self.linear(features) + paddle.assign(self.table).mean()


for name, table_size in (("small", 4), ("constant", 250_000)):
    spec = [paddle.static.InputSpec([None, 4])]
    paddle.jit.save(Network(table_size), f"paddle_{name}", input_spec=spec)
paddle.save(paddle.nn.Linear(600, 600).state_dict(), "ordinary.pdparams")
