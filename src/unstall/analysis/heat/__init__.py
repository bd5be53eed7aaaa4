"""How often an operation runs, and what stays the same from one time to the next."""
