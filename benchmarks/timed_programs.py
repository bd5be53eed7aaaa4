"""Run programs one after another and time each, without its imports.

Runs in the frameworks' interpreter. Reads a JSON list of sources from standard input, and writes
a JSON list with each one's seconds, peak memory and output to the file named as its argument.

Every program gets a fresh fork of this process and an empty working directory, so none inherits
another's caches. This process only imports the frameworks: forking is safe until they start work.
"""

import ast
import contextlib
import importlib
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import types
from concurrent.futures import ProcessPoolExecutor


def run_imports(source):
    imports = [
        node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    exec(compile(ast.Module(imports, []), "<imports>", "exec"), {})


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def run_as_main(source):
    already_imported = set(sys.modules)
    output = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # A real file and a real __main__: TorchScript and AutoGraph read the source, and pools
        # find their functions by module.
        path = f"{folder}/program.py"
        with open(path, "w") as file:
            file.write(source)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        module.__file__ = path
        code = compile(source, path, "exec")

        memory_before = peak_megabytes()
        start = time.perf_counter()
        with contextlib.redirect_stdout(output):
            exec(code, vars(module))
        seconds = time.perf_counter() - start

    result = {
        "seconds": seconds,
        "megabytes": peak_megabytes() - memory_before,
        "output": output.getvalue(),
    }
    return result, [name for name in sys.modules if name not in already_imported]


def main():
    results = []
    for source in json.load(sys.stdin):
        run_imports(source)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
            result, late_imports = fork.submit(run_as_main, source).result()
        results.append(result)
        # Frameworks import much of themselves on first use. Later programs start with that done.
        for name in late_imports:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    with open(sys.argv[1], "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main()
