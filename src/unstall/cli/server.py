"""`unstall server`."""

from typing import Annotated

import typer

from unstall import extras


def command(
    # Many editors add this flag by themselves.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Start the language server, on standard input and output."""
    extras.require("server", "`unstall server`", "pygls")
    from unstall.server.protocol import serve

    serve()
