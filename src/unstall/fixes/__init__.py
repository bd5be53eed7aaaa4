"""The automatic fixes: one module per rule, and the questions they ask of a syntax tree."""
