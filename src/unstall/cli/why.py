"""`unstall why`."""

import dataclasses
import json
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from unstall import checking
from unstall.cli import output
from unstall.engine.explaining import Belief, Explanation, explain
from unstall.errors import UsageError
from unstall.render.plain_text import printable
from unstall.settings.files import SettingsResolver
from unstall.source.read import Unreadable, decode, read_bytes

_PLACE = re.compile(r"(?P<path>.+?):(?:cell[ _]?(?P<cell>\d+):)?(?P<line>\d+)(?::\d+)?:?")


class Format(Enum):
    full = "full"
    json = "json"


def command(
    place: Annotated[
        str,
        typer.Argument(
            metavar="PATH:LINE", help="In a notebook, `PATH:cell N:LINE`.", show_default=False
        ),
    ],
    output_format: Annotated[Format, typer.Option(help="How to write it.")] = Format.full,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this settings file.")
    ] = None,
    isolated: Annotated[
        bool, typer.Option("--isolated", help="Ignore all settings files.")
    ] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", "-n", help="Neither read nor write the cache.")
    ] = False,
) -> None:
    """Show what `check` believes about a line, and on what evidence.

    That is how often the line runs, what its values are, and why each rule that looks at it
    reports it or keeps quiet.
    """
    parts = _PLACE.fullmatch(place)
    if not parts:
        raise UsageError(f"`{place}` is not a place in a file; write PATH:LINE, as in train.py:42")
    plan = checking.plan([parts["path"]], SettingsResolver(config=config, isolated=isolated))
    path = checking.absolute(parts["path"])
    line = _line_in(path, parts["path"], parts["cell"], int(parts["line"]))
    engine = checking.Checker(plan, cache=not no_cache).engine_for(path)
    if path not in engine.modules:
        raise UsageError(f"cannot read {parts['path']} as Python")
    found = explain(engine, engine.modules[path], line)
    if found is None:
        raise UsageError(f"no operation starts at {place}")
    if output_format == Format.json:
        output.write(json.dumps(dataclasses.asdict(found), indent=2) + "\n")
    else:
        output.write("".join(f"{printable(it)}\n" for it in _lines(found)))


def _line_in(path: Path, name: str, cell: str | None, line: int) -> int:
    """The line in the file's whole text."""
    if path.is_dir():
        raise UsageError(f"{name} is a directory; name a line of a file")
    try:
        source = decode(path.name, read_bytes(path))
    except Unreadable as error:
        raise UsageError(f"cannot read {name}: {error}") from None
    if (source.cells is None) != (cell is None):
        raise UsageError(
            f"{name} has no cells" if cell else f"{name} is a notebook; write '{name}:cell N:LINE'"
        )
    wanted = (int(cell) if cell else None, line)
    found = next(
        (it for it in range(1, len(source.lines) + 1) if source.locate(it) == wanted), None
    )
    if found is None:
        raise UsageError(f"{name} has no line {line}" + (f" in a code cell {cell}" if cell else ""))
    return found


def _lines(found: Explanation) -> Iterator[str]:
    yield found.place + (f", in {found.scope}" if found.scope else "")
    yield f"    {found.code}"
    yield ""
    yield "Heat"
    for route in found.routes:
        doubt = "" if route.is_proved else " (not proved)"
        yield f"  Runs {route.how_often}{doubt}: {route.reason}"
        for hop in route.chain:
            yield f"    {hop.role} {hop.path}:{f'cell {hop.cell}:' if hop.cell else ''}{hop.line}"
    if found.more_routes:
        yield f"  ... and by {found.more_routes} more routes"
    if not found.routes:
        yield "  Nothing is seen to repeat it"
    for title, beliefs, otherwise in (
        ("Around it", found.around, "No loop or branch"),
        ("Values", found.values, "It has only constants and names of modules or functions"),
        ("Rules", found.rules, "No rule looks at anything on this line"),
    ):
        yield from ("", title)
        yield from _table(beliefs) if beliefs else [f"  {otherwise}"]


def _table(beliefs: Sequence[Belief]) -> Iterator[str]:
    width = max((len(it.subject) for it in beliefs), default=0)
    return (f"  {it.subject:{width}}  {it.verdict}: {it.reason}" for it in beliefs)
