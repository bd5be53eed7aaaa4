"""Changes files without disturbing anything else in them. Knows no rule."""
