"""The environments behind `make test`, `make bench` and `make ecosystem`."""

import os
import shutil
import subprocess
from pathlib import Path

import nox

nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "frameworks", "mxnet", "ray", "tf1", "tests"]

RUFF = "ruff==0.17.8"
LINTERS = ["import-linter==2.18", "mypy==2.5.0", "pytest", RUFF, "types-PyYAML"]
COMPARED_LINTERS = ["pyflakes==4.1.0", RUFF, "TorchFix==0.7.0"]

# Each has its pins in tests/environments/ and its fixture in tests/conftest.py.
FRAMEWORK_PYTHON_VERSIONS = {"frameworks": "3.11", "mxnet": "3.11", "ray": "3.11", "tf1": "3.7"}
TF_KERAS = "tf_keras==2.22.0"
INSTALLED_MARKER = "installed"


def find_python(version):
    """Return a working interpreter of this minor version, from PATH or from pyenv."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    on_path = shutil.which(f"python{version}")
    candidates = [on_path] if on_path else []
    candidates += sorted(pyenv_root.glob(f"versions/{version}.*/bin/python"), reverse=True)
    for candidate in candidates:
        # A pyenv shim is on PATH even when its version is not selected, and then fails.
        if subprocess.run([candidate, "-V"], capture_output=True).returncode == 0:
            return str(candidate)
    return None


def define_framework_session(name, version):
    python = find_python(version)

    def install(session):
        if python is None:
            give_up = session.error if os.environ.get("CI") else session.skip
            give_up(f"no Python {version} on PATH or in pyenv: the {name} tests cannot run")
        marker = Path(session.virtualenv.location, INSTALLED_MARKER)
        marker.unlink(missing_ok=True)
        session.install("--requirement", f"tests/environments/{name}.txt")
        if name == "frameworks":
            # It asks for `tensorflow`, which would bring the GPU build in beside the CPU one.
            session.install("--no-deps", TF_KERAS)
        marker.touch()

    install.__doc__ = f"Install tests/environments/{name}.txt on Python {version}, without unstall."
    nox.session(install, name=name, python=python or False)


for session_name, python_version in FRAMEWORK_PYTHON_VERSIONS.items():
    define_framework_session(session_name, python_version)


def framework_interpreters(session):
    """Name each installed environment in its variable, unless the user has set that already."""
    variables = {}
    for name in FRAMEWORK_PYTHON_VERSIONS:
        variable = f"UNSTALL_TEST_{name.upper()}_PYTHON"
        environment = Path(session.virtualenv.location).with_name(name)
        if variable not in os.environ and (environment / INSTALLED_MARKER).exists():
            variables[variable] = str(environment / "bin" / "python")
    return variables


@nox.session
def lint(session):
    """Check style, types and the direction of imports."""
    session.install("--editable", ".[server]", *LINTERS)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session):
    """Run the tests. Arguments after `--` go to pytest."""
    session.install("--editable", ".[test]")
    # The tests start unstall a thousand times, and some machines never cache bytecode themselves.
    session.run("python", "-m", "compileall", "-q", "src")
    # Whole files go to one worker, so that a module's framework fixtures run once.
    options = ["-n", "2", "--dist", "loadfile", "-rfEs", "--durations", "15"]
    session.run("pytest", *options, *session.posargs, env=framework_interpreters(session))


@nox.session
def bench(session):
    """Time `unstall check` beside other linters."""
    session.install("--editable", ".", *COMPARED_LINTERS)
    session.run("python", "benchmarks/check_speed.py", *session.posargs)


@nox.session
def ecosystem(session):
    """Show how the findings on real packages differ from those of a git revision."""
    session.install("--editable", ".")
    session.run("python", "benchmarks/ecosystem.py", *session.posargs)
