"""What several fixes ask of a syntax tree, and how they write code into a file."""
