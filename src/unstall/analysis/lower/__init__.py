"""Turns one file's syntax tree into operations. The result depends on that file alone."""
