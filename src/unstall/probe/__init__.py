"""What runs inside the measured program.

It imports only the standard library and runs on Python 3.7. `boot/sitecustomize.py` loads it by
path, under another name, so every import within it is relative.
"""
