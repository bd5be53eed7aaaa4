"""Running a program, and making sense of what the probe recorded.

    outcome = launch(Job(["python", "train.py"], cwd=copy, steps=50, timeout=60), folder)
    trace = read_trace(outcome.trace)

`launch.py` runs a job, `reader.py` reads a trace folder into the types of `trace.py`, and
`totals.py` adds them up by line. `diagnosis.py` turns a trace into a report.
"""
