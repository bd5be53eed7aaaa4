"""What fixes share: text edits, questions about syntax, diffs and atomic writes."""
