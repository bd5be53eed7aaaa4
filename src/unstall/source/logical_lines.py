"""Splits code into logical lines, even where brackets or strings are never closed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from unstall.source.limits import MAX_BROKEN_STATEMENTS
from unstall.source.text import Unreadable

MAGIC = re.compile(
    rb"""
      (?P<target> [\w.,()\[\]* \t]+ = [ \t]* )? (?P<escape> %[%A-Za-z_] | !(?!=) )
    | \?
    | [\w.*%]+ \?{1,2} [ \t]* (?=\n)
    """,
    re.VERBOSE,
)
"""The start of a line that only IPython understands: a magic, a shell line or a call for help."""

HEADER = re.compile(
    rb"(?:async[ \t]+)?(def|class|for|while|if|elif|else|try|except|finally|with)\b"
)
_BLANK_LINES = re.compile(rb"(?:[ \t\f]*(?:#[^\n]*)?\n)*")
_INDENT = re.compile(rb"[ \t\f]*")
_REST_OF_LINE = re.compile(rb"(?:\\\n|[^\n])*")
_ENDS_IN_COLON = re.compile(rb":[ \t]*(?:#[^\n]*)?$", re.MULTILINE)
_STARTS_STATEMENT = re.compile(
    rb"[ \t]*(?:def|class|return|import|while|try|except|with|raise|elif|pass|del)\b"
)
_TOKEN = re.compile(
    rb'''
      """ [^"\\]* (?: (?: \\. | "(?!"") ) [^"\\]* )* """
    | \'\'\' [^'\\]* (?: (?: \\. | '(?!\'\') ) [^'\\]* )* \'\'\'
    | " [^"\\\n]* (?: \\. [^"\\\n]* )* "?
    | ' [^'\\\n]* (?: \\. [^'\\\n]* )* '?
    | \\\n
    | (?P<open> [(\[{] )
    | (?P<close> [)\]}] )
    | (?P<end> (?: \#[^\n]* )? \n )
    ''',
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class LogicalLine:
    """Byte offsets of a line's indentation (from `margin`) and code (from `start` to `end`)."""

    number: int
    margin: int
    start: int
    end: int
    indent: int
    """The indentation's width, with a tab stop every eight columns as in Python 2."""
    is_magic: bool


def logical_lines(code: bytes) -> Iterator[LogicalLine]:
    """`code` must end in a newline. Blank lines and comments are passed over."""
    position, number, unclosed = 0, 1, 0
    while (margin := _end_of(_BLANK_LINES, code, position)) < len(code):
        number += code.count(b"\n", position, margin)
        start = _end_of(_INDENT, code, margin)
        is_magic = MAGIC.match(code, start) is not None
        end = _end_of(_REST_OF_LINE, code, start) if is_magic else _balanced_end(code, start)
        if end is None:
            # Each search for a closing bracket may run to the end of the file.
            unclosed += 1
            if unclosed > MAX_BROKEN_STATEMENTS:
                raise Unreadable(f"syntax error at line {number}")
            end = _likely_end(code, margin, start)
        end = min(end, len(code) - 1)
        yield LogicalLine(number, margin, start, end, _width(code[margin:start]), is_magic)
        position = code.index(b"\n", end) + 1
        number += code.count(b"\n", margin, position)


def _end_of(pattern: re.Pattern[bytes], code: bytes, position: int) -> int:
    match = pattern.match(code, position)
    return match.end() if match else position


def _width(indentation: bytes) -> int:
    return len(indentation.rpartition(b"\f")[2].expandtabs(8))


def _balanced_end(code: bytes, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if token.lastgroup == "open":
            depth += 1
        elif token.lastgroup == "close":
            depth -= 1
        elif token.lastgroup == "end":
            if depth <= 0:
                return token.start()
            if _STARTS_STATEMENT.match(code, token.end()):
                return None
    return None


def _likely_end(code: bytes, margin: int, start: int) -> int:
    """Where a statement with an unclosed bracket ends, going by indentation alone."""
    indent = _width(code[margin:start])
    first_end = end = code.index(b"\n", start)
    while (following := _end_of(_BLANK_LINES, code, end + 1)) < len(code):
        text_start = _end_of(_INDENT, code, following)
        is_closer = code[text_start] in b")]}"
        if _width(code[following:text_start]) <= indent and not is_closer:
            break
        end = code.index(b"\n", text_start)
    if HEADER.match(code, start):
        # What is indented under a header is its body, which can still be read.
        colon = _ENDS_IN_COLON.search(code, start, end)
        return colon.start() + 1 if colon and colon.start() < first_end else first_end
    return end
