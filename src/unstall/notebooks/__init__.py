"""Measuring notebooks: a cell in a live kernel, or a whole file."""
