"""`%%unstall`: measure a cell in the live kernel."""

from __future__ import annotations

import ast
import html
import linecache
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.core import magic_arguments
from IPython.core.error import UsageError as MagicError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.display import display

from unstall import checking
from unstall.errors import UsageError
from unstall.finding import IMPACT_RANK
from unstall.mistakes import merged
from unstall.probe import places, process
from unstall.render import render
from unstall.render.options import RenderOptions
from unstall.runs.diagnose.reporting import diagnose
from unstall.runs.launch.cells import CellRun
from unstall.runs.launch.history import prepared_runs_folder
from unstall.runs.launch.job import Job, environment_for, trace_files
from unstall.runs.launch.record import Record
from unstall.runs.traces.reader import read_trace
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection, selectors

_FIRST_LINE = "# %%unstall\n"
"""It keeps the cell's lines at the numbers that its author sees."""
_CALL_OF_THE_MAGIC = "get_ipython().run_cell_magic('unstall'"
_FRAME = (
    '<iframe sandbox srcdoc="{}" style="width:100%;height:40rem;border:0;resize:vertical"></iframe>'
)


@magics_class
class UnstallMagics(Magics):  # type: ignore[misc]
    @magic_arguments.magic_arguments()
    @magic_arguments.argument("--min-impact", choices=list(IMPACT_RANK))
    @magic_arguments.argument("--select", action="append", metavar="RULES")
    @magic_arguments.argument("--ignore", action="append", metavar="RULES")
    @no_var_expand
    @cell_magic
    def unstall(self, line: str, cell: str) -> Any:
        """Run the cell as usual, and say why it is slow or needs so much memory."""
        if sys.platform == "win32":
            raise MagicError("%%unstall needs Linux or macOS; on Windows, use WSL")
        options = magic_arguments.parse_argstring(self.unstall, line)
        statements, last = _compiled(self.shell, cell)
        names = (self.shell.user_global_ns, self.shell.user_ns)
        try:
            chosen = selectors(options.select) if options.select else None
            selection = Selection(chosen, ignore=selectors(options.ignore or ()))
            settings = SettingsResolver(selection=selection, min_impact=options.min_impact)
            settings.in_directory(Path.cwd())
            with _measuring(self.shell, settings):
                exec(statements, *names)
                return eval(last, *names) if last else None
        except UsageError as error:
            raise MagicError(str(error)) from None


def _compiled(shell: Any, cell: str) -> tuple[Any, Any]:
    """Its statements, and the last one apart if that gives a value to show."""
    source = _FIRST_LINE + shell.transform_cell(f"pass\n{cell}").partition("\n")[2]
    outer = sys._getframe()
    while outer.f_back and outer.f_code.co_filename not in shell.compile._filename_map:
        outer = outer.f_back
    count = shell.compile._filename_map.get(outer.f_code.co_filename) or shell.execution_count
    filename = shell.compile.cache(source, count)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename))
    has_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    last = ast.Expression(tree.body.pop().value) if has_value else None
    return shell.compile(tree, filename, "exec"), last and shell.compile(last, filename, "eval")


@contextmanager
def _measuring(shell: Any, settings: SettingsResolver) -> Iterator[None]:
    """A cell that fails, or is interrupted, still gets its report."""
    probes = (sys.modules.get("_unstall_probe.process"), process)
    if any(getattr(it, "is_measuring", False) for it in probes):
        yield  # `unstall run` reports on this cell with the others.
        return
    record = Record(prepared_runs_folder(), Path.cwd(), ["%%unstall"])
    record.update(pid=os.getpid())
    record.note_commit()
    cells = list(_cells(shell))
    places.owners.update((it.filename, places.FRAMEWORK) for it in cells if _is_a_wrapper(it))
    try:
        with _following_children(record):
            process.begin_session(str(record.folder))
            try:
                yield
            finally:
                process.end_session()
    finally:
        record.update(ended=time.time(), returncode=0)
        record.keep_sources(
            trace_files(record.folder), [it for it in cells if not _is_a_wrapper(it)]
        )
        _show(record.folder, settings)


@contextmanager
def _following_children(record: Record) -> Iterator[None]:
    wanted = environment_for(Job([]), record.root, record.folder, 0)
    earlier = {
        name: os.environ.get(name) for name, it in wanted.items() if os.environ.get(name) != it
    }
    os.environ.update({name: wanted[name] for name in earlier})
    try:
        yield
    finally:
        for name, value in earlier.items():
            if os.environ.get(name) == wanted[name]:
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})


def _cells(shell: Any) -> Iterator[CellRun]:
    for filename, count in sorted(shell.compile._filename_map.items(), key=lambda it: it[1] or 0):
        yield CellRun(filename, count or 0, "".join(linecache.getlines(filename)))


def _is_a_wrapper(cell: CellRun) -> bool:
    return cell.text.startswith(_CALL_OF_THE_MAGIC)


def _show(folder: Path, settings: SettingsResolver) -> None:
    """The front end chooses the form that it can show."""
    report = merged(checking.hide_minor(diagnose(read_trace(folder), settings), settings))
    report = replace(report, command="cell")
    options = RenderOptions(min_impact=settings.in_directory(Path.cwd()).min_impact)
    page = _FRAME.format(html.escape(render(report, "html", options)))
    display({"text/html": page, "text/plain": render(report, "full", options)}, raw=True)
