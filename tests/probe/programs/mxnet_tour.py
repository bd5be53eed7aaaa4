"""Uses MXNet in the ways that a wrapper could disturb."""

import pickle
import tempfile

import mxnet as mx

mx.random.seed(0)
x = mx.nd.random.normal(shape=(4, 3))
model = mx.gluon.nn.Dense(1, in_units=3)
model.initialize()
model.hybridize()
trainer = mx.gluon.Trainer(model.collect_params(), "adam")
for batch in mx.gluon.data.DataLoader(mx.nd.random.normal(shape=(12, 3)), batch_size=1):
    with mx.autograd.record():
        loss = model(batch).square().mean()  # compile 1
    loss.backward()
    trainer.step(1)
    last = loss.asscalar()  # read 12
print(last, x.asnumpy().shape)  # read 1
print(x)  # read 1
print(mx.np.ones(1).item())  # read 1
print(pickle.loads(pickle.dumps(x)).shape)
x.wait_to_read()  # wait 1
mx.nd.waitall()  # wait 1
metric = mx.metric.Accuracy()
metric.update([mx.nd.zeros(4)], [x])  # library-read 2
with tempfile.TemporaryDirectory() as folder:
    model.save_parameters(f"{folder}/weights")  # save 1
    model.load_parameters(f"{folder}/weights")  # load 1
