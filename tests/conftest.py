"""Interpreters that hold the real frameworks, and the environment they run in.

unstall is not installed in any of them: that is how a user's training environment looks.
`make test` builds them and names each in an environment variable.
"""

import os
import signal
import sys
from pathlib import Path

import pytest

# Keep the frameworks on this machine: no accelerator search, no cloud metadata look-up, and
# distributed jobs on loopback. Every process that a test starts inherits these.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["NO_GCE_CHECK"] = "true"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
# A numerical library's idle threads spin, which crawls when the cores are busy.
os.environ["OMP_NUM_THREADS"] = "1"
# A shell's background job ignores Ctrl-C, and so would every program that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _interpreter(variable, contents):
    configured = os.environ.get(variable)
    if not configured:
        reason = f"{variable} does not name an interpreter with {contents}; `make test` builds one"
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    if not Path(configured).is_file():
        pytest.fail(f"{variable} names {configured}, which does not exist", pytrace=False)
    # Not resolved: following the link would leave the virtual environment.
    return os.path.abspath(configured)


@pytest.fixture(scope="session")
def frameworks_python():
    """The path of a Python 3.11 with PyTorch, TensorFlow 2, Keras, JAX and Paddle."""
    return _interpreter(
        "UNSTALL_TEST_FRAMEWORKS_PYTHON", "PyTorch, TensorFlow 2, Keras, JAX and Paddle"
    )


@pytest.fixture(scope="session")
def mxnet_python():
    """The path of a Python 3.11 with MXNet, which needs an older NumPy than the others."""
    return _interpreter("UNSTALL_TEST_MXNET_PYTHON", "MXNet")


@pytest.fixture(scope="session")
def ray_python():
    """The path of a Python 3.11 with Ray."""
    return _interpreter("UNSTALL_TEST_RAY_PYTHON", "Ray")


@pytest.fixture(scope="session")
def tf1_python():
    """The path of a Python 3.7 with TensorFlow 1.15."""
    return _interpreter("UNSTALL_TEST_TF1_PYTHON", "TensorFlow 1.15")


@pytest.fixture(params=range(7, 14), ids="3.{}".format)
def each_python(request):
    """Every interpreter that a job may have."""
    if sys.version_info[:2] == (3, request.param):
        return sys.executable
    root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = sorted(root.glob(f"versions/3.{request.param}.*/bin/python"))
    return str(found[-1]) if found else pytest.skip(f"pyenv has no Python 3.{request.param}")
