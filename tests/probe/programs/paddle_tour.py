"""Uses PaddlePaddle in the ways that a wrapper could disturb."""

import pickle
import tempfile

import paddle

paddle.seed(0)
x = paddle.randn([4, 3])
model = paddle.nn.Linear(3, 1)
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
rows = paddle.io.TensorDataset([paddle.randn([12, 3])])
for (batch,) in paddle.io.DataLoader(rows):
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    last = loss.item()  # read 12
print(last, x.numpy().shape, float(x.sum()))  # read 2
print(x)  # read 1
print(pickle.loads(pickle.dumps(paddle.load)) is paddle.load)


def whole(t, factor):
    return model(t).sum() * factor


def broken(t):
    doubled = model(t) * 2
    return doubled + doubled.numpy().sum()  # unchecked


compiled = paddle.jit.to_static(whole, full_graph=True)
results = [compiled(x, factor) for factor in (1, 2, 2)]  # compile 2
print(results[-1].tolist())  # read 1
translated = paddle.jit.to_static(broken)
results = [translated(x) for _ in range(3)]  # compile 1
print(results[-1].tolist())  # read 1
with tempfile.TemporaryDirectory() as folder:
    paddle.save(model.state_dict(), f"{folder}/weights")  # save 1
    print(list(paddle.load(f"{folder}/weights")))  # load 1
    shape = [paddle.static.InputSpec([None, 3])]
    paddle.jit.save(model, f"{folder}/model", shape)  # save 1
    paddle.jit.load(f"{folder}/model")  # load 1
    config = paddle.inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
    config.disable_glog_info()
    print(paddle.inference.create_predictor(config).get_output_names())  # load 1
