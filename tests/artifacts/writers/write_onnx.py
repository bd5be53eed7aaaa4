"""Writes ONNX models, and one bare ONNX tensor, into the working directory."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save(name, nodes, initializers=(), metadata=None):
    inputs, outputs = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in "xy")
    model = helper.make_model(helper.make_graph(nodes, "main", inputs, outputs, initializers))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, name)


def weights(name, *shape):
    return numpy_helper.from_array(np.ones(shape, np.float32), name)


def constant(name):
    return helper.make_node("Constant", [], ["w"], name=name, value=weights("", 600, 600))


multiply = helper.make_node("MatMul", ["x", "w"], ["y"])
add = helper.make_node("Add", ["x", "w"], ["y"])

save("small.onnx", [multiply], [weights("w", 2, 2)])
save("ordinary.onnx", [multiply], [weights("w", 600, 600)])
save("heavy.onnx", [multiply], [weights("w", 4200, 4200)])
save("constant.onnx", [constant("samples"), add])
save("constant_weights.onnx", [constant("kernel"), multiply])
save("metadata.onnx", [multiply], [weights("w", 2, 2)], {"vocab": "word " * 300_000})

branch = helper.make_graph([constant("inner"), add], "branch", [], [])
save("branch.onnx", [helper.make_node("If", ["x"], ["y"], then_branch=branch)])

words = [f"word{number}" for number in range(150_000)]
save("labels.onnx", [helper.make_node("LabelEncoder", ["x"], ["y"], "labels", keys_strings=words)])

steps = [helper.make_node("Add", [f"h{n}", "w"], [f"h{n + 1}"]) for n in range(1000)]
save("unrolled.onnx", steps, [weights("w", 2)])
layers = [helper.make_node("Add", [f"h{n}", f"w{n}"], [f"h{n + 1}"]) for n in range(1000)]
save("deep.onnx", layers, [weights(f"w{n}", 2) for n in range(1000)])

onnx.save_tensor(weights("w", 600, 600), "tensor.pb")
