"""Finds `# unstall:` comments."""

from __future__ import annotations

import re

from unstall.analysis.lower.ir import Directive

_DIRECTIVE = re.compile(r"#\s*unstall:\s*([\w-]+)(?:\s*\[([^\]]*)\])?")
# Not `tokenize`: that gives up on the Python 2 and half-typed files that are still analysed.
_STRING_OR_COMMENT = re.compile(
    r"""
    (?P<comment>\#[^\n]*)
    | '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
    | '(?:\\.|[^\\'\n])*' | "(?:\\.|[^\\"\n])*"
    """,
    re.VERBOSE | re.DOTALL,
)


def directives(text: str) -> list[Directive]:
    """A trailing comment applies to its own line; one that stands alone, to the next code."""
    if "unstall:" not in text:
        return []
    lines = text.split("\n")
    found = []
    for token in _STRING_OR_COMMENT.finditer(text):
        for match in _DIRECTIVE.finditer(token["comment"] or ""):
            comment_line = line = text.count("\n", 0, token.start()) + 1
            while line < len(lines) and lines[line - 1].strip()[:1] in ("", "#"):
                line += 1
            rules = tuple(filter(None, map(str.strip, (match[2] or "").split(","))))
            found.append(Directive(match[1], rules, line, comment_line))
    return found
