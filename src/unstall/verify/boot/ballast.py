"""Make the process larger, to see which output depends on its size.

It is filled on import, which counts as start-up. As work, its time would hide that faster clocks
ended the program early.
"""

BALLAST = b"\1" * (137 << 20)
