"""`unstall explain`."""

import sys
from typing import Annotated

import typer

from unstall.cli import output
from unstall.errors import UsageError
from unstall.rules import catalog
from unstall.settings.suggest import unknown

_MAX_WIDTH = 100


def command(
    rule: Annotated[
        str | None,
        typer.Argument(
            metavar="[RULE]",
            autocompletion=output.complete_rule,
            help="A rule's name, or enough of its start.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Show a rule's page: why the code is slow, and what to write instead.

    With no rule, list them all.
    """
    if rule is None:
        output.write(_listing())
        return
    page = catalog.page(_rule_named(rule))
    output.write(_formatted(page) if output.wants_color(sys.stdout) else page)


def _rule_named(name: str) -> str:
    matching = [rule for rule in catalog.RULE_NAMES if rule.startswith(name)]
    if not matching:
        raise UsageError(unknown("rule", name, catalog.RULE_NAMES))
    if len(matching) > 1:
        raise UsageError(f"`{name}` could be any of {', '.join(matching)}")
    return matching[0]


def _listing() -> str:
    import shutil
    import textwrap

    margin = max(map(len, catalog.RULE_NAMES)) + 2
    # In a pipe each rule keeps to one line, for grep.
    width = max(shutil.get_terminal_size().columns, 2 * margin) if sys.stdout.isatty() else 1000
    return "".join(
        textwrap.fill(
            catalog.summary(rule),
            width,
            initial_indent=rule.ljust(margin),
            subsequent_indent=" " * margin,
        )
        + "\n"
        for rule in catalog.RULE_NAMES
    )


def _formatted(page: str) -> str:
    from rich.console import Console
    from rich.markdown import Markdown

    console = Console(force_terminal=True)
    with console.capture() as capture:
        console.print(Markdown(page, code_theme="ansi_dark"), width=min(console.width, _MAX_WIDTH))
    return capture.get()
