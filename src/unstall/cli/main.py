"""The `unstall` program: picks a command, imports only that one, and turns errors into exit 2.

A command is a module `unstall.cli.<name>` with a typer-style function `command`, and optionally
`CONTEXT_SETTINGS`. The function returns its exit code or raises `typer.Exit`.
"""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from unstall._version import __version__
from unstall.errors import UsageError
from unstall.render.plain_text import printable

COMMANDS = {
    "check": "Read code and report what will keep it waiting.",
    "explain": "Show the page of a rule or a cause, or list them.",
    "why": "Show what `check` believes about a line, and on what evidence.",
    "run": "Run a program and say why it is slow or needs so much memory.",
    "attach": "Say where the time goes in a job that is already running.",
    "report": "Render a recorded run, or a trace of torch.profiler.",
    "verify": "Prove that a fix or a patch is faster, and keeps the results.",
    "scale": "Find cost that outgrows its input.",
    "inspect": "Show what makes a saved model, graph or config big or slow to load.",
    "server": "Start the language server, on standard input and output.",
    "skill": "Print the page that teaches a coding agent to use unstall.",
}
_NEED_THE_PROBE = ("run", "attach", "verify", "scale")
_COMPLETION_VARIABLE = "_UNSTALL_COMPLETE"


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        program = typer.main.get_command(_application(_commands_needed(arguments)))
        program.main(
            arguments, prog_name="unstall", complete_var=_COMPLETION_VARIABLE, obj=arguments
        )
    except UsageError as error:
        _fail("\n".join(printable(line) for line in f"unstall: error: {error}".split("\n")))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        import traceback

        _fail(f"{traceback.format_exc()}unstall: internal error. This is a bug in unstall.")
    finally:
        gc.freeze()  # spares the last collection, which takes a second after a big project
    sys.exit(0)


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


def _commands_needed(arguments: Sequence[str]) -> Collection[str]:
    if _COMPLETION_VARIABLE in os.environ:
        # Bash passes the words typed so far in one variable, and the other shells in another.
        typed = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
        arguments = typed.split()[1:]
    return [word for word in arguments if not word.startswith("-")][:1]


def _application(needed: Collection[str]) -> typer.Typer:
    application = typer.Typer(
        help="Finds the code that keeps a machine-learning program waiting.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback(result_callback=_exit_with)(_global_options)
    for name, summary in COMMANDS.items():
        if name in needed:
            if name in _NEED_THE_PROBE and sys.platform == "win32":
                raise UsageError(f"`unstall {name}` needs Linux or macOS; on Windows, use WSL")
            module = import_module(f"unstall.cli.{name}")
            settings = getattr(module, "CONTEXT_SETTINGS", None)
            application.command(name, short_help=summary, context_settings=settings)(module.command)
        else:
            application.command(name, short_help=summary)(_listed_only)
    return application


def _listed_only() -> None:
    """Gives a command that was not asked for its line in the help, without importing it."""
    raise AssertionError("only the command named on the command line can run")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"unstall {__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    pass


def _exit_with(code: int | None, **_global_options: object) -> NoReturn:
    raise typer.Exit(code or 0)
