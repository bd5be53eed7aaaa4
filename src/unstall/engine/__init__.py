"""One view of a project: its files, their analysis, the cache, workers and edits."""
