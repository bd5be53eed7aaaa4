"""Time `unstall check` beside other linters, in interleaved rounds, and hold it to its marks."""

import argparse
import ast
import contextlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import corpus

BIN = Path(sys.executable).parent
CHECK = [BIN / "unstall", "check", "--isolated"]
COLD = [*CHECK, "--no-cache", "--jobs", "1"]
PYFLAKES = [BIN / "pyflakes"]
PARSE = """
import ast, pathlib, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
SMALL_FILE = "import torch\n\n\ndef double(x):\n    return torch.relu(x) * 2\n"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(command, folder):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, cwd=folder, env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} failed in {folder} with status {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def over_all(command, folders):
    costs = [measure(command, folder) for folder in folders]
    walls, cpus, sizes = zip(*costs, strict=True)
    return Cost(sum(walls), sum(cpus), max(sizes))


def interleave(rounds, **runs):
    """The median cost of each run, taking turns so that a busy spell hits them all alike."""
    costs = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*(each[name] for each in costs), strict=True)))
        for name in runs
    }


def mark(title, figure, *, at_most=None, at_least=None):
    is_met = figure <= at_most if at_most else figure >= at_least
    wanted = f"at most {at_most}" if at_most else f"at least {at_least}"
    print(f"{'met   ' if is_met else 'MISSED'} {title}: {figure:.3g} ({wanted})", flush=True)
    return is_met


def show(costs):
    for name, cost in costs.items():
        print(
            f"       {name:10}{cost.cpu:8.2f} s CPU{cost.wall:8.2f} s wall{cost.megabytes:7.0f} MB"
        )


def cold_marks(folders, rounds):
    parse = [sys.executable, "-c", PARSE]
    costs = interleave(
        rounds,
        unstall=lambda: over_all(COLD, folders),
        pyflakes=lambda: over_all([*PYFLAKES, "."], folders),
        two_jobs=lambda: over_all([*CHECK, "--no-cache", "--jobs", "2"], folders),
        ruff=lambda: over_all([BIN / "ruff", "check", "--isolated", "--no-cache"], folders),
        ast_parse=lambda: over_all(parse, folders),
        two_parses=lambda: over_all(["sh", "-c", '"$@" & "$@"; wait', "sh", *parse], folders),
    )
    show(costs)
    ceiling = 2 * costs["ast_parse"].wall / costs["two_parses"].wall
    print(f"       two cores gain {ceiling:.3g} on work that shares nothing")
    yield mark("cold CPU time / pyflakes'", costs["unstall"].cpu / costs["pyflakes"].cpu, at_most=1)
    yield mark("gain from two cores", costs["unstall"].wall / costs["two_jobs"].wall, at_least=1.6)


@contextlib.contextmanager
def one_project(packages):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".git").mkdir()
        for number, package in enumerate(packages):
            ignored = shutil.ignore_patterns(".git")
            shutil.copytree(package, Path(scratch, f"copy{number}"), ignore=ignored)
        yield scratch


def all_together(packages, rounds):
    with one_project(packages) as folder:
        yield from cold_marks([folder], rounds)


def beside_torchfix(package, rounds):
    """On one package only: TorchFix would take many minutes over the corpus."""
    torchfix = [BIN / "torchfix", "--jobs", "1", "."]
    show(
        interleave(
            rounds,
            unstall=lambda: measure(COLD, package),
            torchfix=lambda: measure(torchfix, package),
        )
    )
    return ()


def edit_a_function(path, rng):
    """Add a statement in front of the last one of any function, or of a file that has none."""
    source = path.read_text(encoding="utf-8")
    tree = ast.parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    bodies = [node.body for node in functions if node.body[0].lineno > node.lineno]
    last = rng.choice(bodies or [tree.body])[-1]
    start = min(node.lineno for node in [last, *getattr(last, "decorator_list", ())])
    lines = source.split("\n")
    lines.insert(start - 1, f"{' ' * last.col_offset}print({rng.randrange(10**9)})")
    path.write_text("\n".join(lines), encoding="utf-8")


def after_an_edit(package, rounds):
    """The time depends on how much of the project reads the edited file, so several are tried."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(package, Path(scratch, "copy")))
        cold = measure(CHECK, copy)
        files, rng = sorted(copy.rglob("*.py")), random.Random(0)

        def edit_and_check(path):
            edit_a_function(path, rng)
            return measure(CHECK, copy)

        def typical_of(paths):
            costs = [edit_and_check(path) for path in paths]
            walls.extend(cost.wall for cost in costs)
            return statistics.median_low(costs)

        # Drawn by size, since an edit is as likely to land on any one line as on another.
        sizes, walls = [path.stat().st_size for path in files], []
        costs = interleave(
            rounds,
            typical=lambda: typical_of(rng.choices(files, sizes, k=5)),
            central=lambda: typical_of([copy / "transformers" / "modeling_utils.py"] * 5),
            pyflakes=lambda: measure([*PYFLAKES, "."], copy),
        )
    show(costs)
    for edit in ("typical", "central"):
        ratio = costs[edit].wall / costs["pyflakes"].wall
        yield mark(f"time after editing a {edit} file / pyflakes'", ratio, at_most=0.1)
    slow = sum(wall > costs["pyflakes"].wall / 10 for wall in walls)
    print(f"       {slow} of {len(walls)} edits over the mark; the slowest took {max(walls):.1f} s")
    yield mark("peak MB", max(cold.megabytes, costs["central"].megabytes), at_most=1000)


def ten_times_the_code(package, rounds):
    with one_project([package] * 10) as scratch:
        costs = interleave(
            rounds, once=lambda: measure(COLD, package), tenfold=lambda: measure(COLD, scratch)
        )
    show(costs)
    yield mark("time for ten copies / one", costs["tenfold"].cpu / costs["once"].cpu, at_most=12)


def lone_file(rounds):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "small.py").write_text(SMALL_FILE)
        costs = interleave(
            10 * rounds,
            unstall=lambda: measure([*CHECK, "small.py"], scratch),
            pyflakes=lambda: measure([*PYFLAKES, "small.py"], scratch),
        )
    show(costs)
    yield mark("a lone file / pyflakes'", costs["unstall"].wall / costs["pyflakes"].wall, at_most=4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="apart, together, torchfix, edit, tenfold, lone")
    parser.add_argument("--rounds", type=int, default=3)
    corpus.add_option(parser)
    args = parser.parse_args()
    packages = {package.name: package for package in corpus.packages(args.corpus)}
    parts = {
        "apart": lambda: cold_marks(packages.values(), args.rounds),
        "together": lambda: all_together(packages.values(), args.rounds),
        "torchfix": lambda: beside_torchfix(packages["stable-baselines3"], args.rounds),
        "edit": lambda: after_an_edit(packages["transformers"], args.rounds),
        "tenfold": lambda: ten_times_the_code(packages["timm"], args.rounds),
        "lone": lambda: lone_file(args.rounds),
    }
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    results = []
    for name in args.parts or parts:
        print(name, flush=True)
        results += parts[name]()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
