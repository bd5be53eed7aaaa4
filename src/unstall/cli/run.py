"""`unstall run`: run a program under the probe, then report on it."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from unstall import extras
from unstall.cli.output import (
    IgnoreOption,
    MinImpactOption,
    OutputFileOption,
    RunFormat,
    RunFormatOption,
    SelectOption,
)
from unstall.cli.report import settings_for, show
from unstall.errors import UsageError
from unstall.report import Note
from unstall.runs.launch.history import prepared_runs_folder
from unstall.runs.launch.job import Job, launch
from unstall.runs.launch.signals import die_by
from unstall.runs.traces.reader import read_trace
from unstall.source.read import Unreadable, decode, is_notebook, read_bytes

# Whatever follows the script is the script's, options included.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}
TraceOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Record the run in this folder.  [default: .unstall/runs]"),
]
IncludeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PACKAGE|DIR", help="Treat this installed package as your own code."),
]


def command(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SCRIPT [ARG]... | NOTEBOOK | -m MODULE [ARG]... | -- COMMAND...",
            show_default=False,
        ),
    ],
    is_module: Annotated[
        bool, typer.Option("-m", help="Run a module, as `python -m` does.")
    ] = False,
    trace: TraceOption = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop the program after N steps.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the program after this long.")
    ] = None,
    include: IncludeOption = None,
    stand_in: Annotated[
        bool,
        typer.Option(
            "--stand-in", help="Run PyTorch's GPU code path on the CPU, and count its waits."
        ),
    ] = False,
    device_trace: Annotated[
        bool, typer.Option("--device-trace", help="Also record a few steps with torch.profiler.")
    ] = False,
    output_format: RunFormatOption = RunFormat.FULL,
    output_file: OutputFileOption = None,
    select: SelectOption = None,
    ignore: IgnoreOption = None,
    min_impact: MinImpactOption = None,
) -> int:
    """Run a program, unchanged, and say why it is slow or needs so much memory.

    A script, notebook or module runs with the `python` on PATH. The report goes to standard
    error, and the exit status is the program's.
    """
    if timeout is not None and not timeout > 0:
        raise UsageError(f"--timeout must be more than 0 seconds, not {timeout:g}")
    if stand_in and device_trace:
        raise UsageError("--device-trace needs a real device, and so cannot go with --stand-in")
    settings = settings_for(select, ignore, min_impact)
    notebook = Path(words[0]) if is_notebook(words[0]) and not is_module else None
    job = Job(
        _executing(notebook, words[1:]) if notebook else _command_line(words, is_module),
        notebook=notebook,
        steps=steps,
        steps_by_events=True,
        timeout=timeout,
        include=[included(it) for it in include or ()],
        stand_in=stand_in,
        device_trace=device_trace,
        interactive=True,
    )
    outcome = launch(job, trace or prepared_runs_folder())

    # Imported only now, so that the program starts without waiting for the analysis to load.
    from unstall.runs.diagnose.reporting import diagnose

    recorded = None
    try:
        recorded = read_trace(outcome.trace)
        if notebook and outcome.returncode == 2:
            return 2  # It found no kernel, and has said so.
        report = diagnose(recorded, settings)
        folder = shlex.quote(str(trace or os.path.relpath(outcome.trace)))
        hint = Note(f"For other formats: unstall report {folder} --output-format html -o run.html")
        report = replace(report, sections=(*report.sections, hint))
        show(report, settings, output_format, output_file, stderr=True)
    except UsageError as error:
        print(f"unstall: error: {error}", file=sys.stderr)
        # A lost trace is no fault of the program's or of the command line's.
        if not outcome.returncode and recorded is not None:
            return 2
    if outcome.returncode < 0:
        die_by(-outcome.returncode)
    return outcome.returncode


def included(name: str) -> Path | str:
    if os.path.isdir(name):
        return Path(name)
    package = name.replace("-", "_")
    if os.path.exists(name) or not all(map(str.isidentifier, package.split("."))):
        raise UsageError(f"--include takes a folder or a package's name, and {name} is neither")
    return package


def _command_line(words: list[str], is_module: bool) -> list[str]:
    if is_module:
        return [_python(), "-m", *words]
    first = words[0]
    is_script = first.endswith(".py") or os.path.exists(first)
    # The parser drops the separator, and only it tells `-- ./train.py` from `./train.py`.
    follows_separator = sys.argv[-len(words) - 1 :] == ["--", *words]
    if shutil.which(first) and (follows_separator or not first.endswith(".py")):
        return words
    if follows_separator and not is_script:
        raise UsageError(f"cannot run {first}: no such command")
    if not os.path.exists(first):
        raise UsageError(f"the script {first} does not exist")
    return [_python(), *words]


def _executing(notebook: Path, arguments: list[str]) -> list[str]:
    if arguments:
        raise UsageError("a notebook takes no arguments; unstall's own options go before it")
    try:
        cells = decode(notebook.name, read_bytes(notebook)).cells
    except Unreadable as reason:
        raise UsageError(f"cannot run {notebook}: {reason}") from None
    if not cells:
        raise UsageError(f"cannot run {notebook}: it has no cell of Python code")
    extras.require("notebook", "running a notebook", "nbclient")
    python = shutil.which(_python()) or ""
    # With -E only the kernel is measured, and not what drives it.
    return [sys.executable, "-E", "-m", "unstall.notebooks.execute", str(notebook), python]


def _python() -> str:
    for name in ("python", "python3"):
        if shutil.which(name):
            return name
    raise UsageError("there is no `python` on PATH; name one with `unstall run -- PYTHON SCRIPT`")
