"""Print how the findings on the corpus differ between a git revision and the working tree."""

import argparse
import collections
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import corpus

REPOSITORY = Path(__file__).parents[1]


def export_source(revision, target):
    command = ["git", "archive", "--format=zip", revision, "src"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True)
    if done.returncode:
        sys.exit(f"cannot read revision {revision}: {done.stderr.decode().strip()}")
    zipfile.ZipFile(io.BytesIO(done.stdout)).extractall(target)
    return target / "src"


def by_place(package, source, min_impact):
    env = os.environ | {"PYTHONPATH": str(source)}
    found = corpus.findings(package, "--min-impact", min_impact, env=env)
    return {(f["path"], f["line"], f["column"], f["rule"]): f for f in found}


def differences(old, new):
    """(sign, finding): + is new, - is gone, and ~ has another impact or message."""
    for place in sorted(old.keys() | new.keys()):
        if place not in old:
            yield "+", new[place]
        elif place not in new:
            yield "-", old[place]
        elif any(old[place][field] != new[place][field] for field in ("impact", "message")):
            yield "~", new[place]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", nargs="?", default="HEAD")
    parser.add_argument("--min-impact", default="medium", choices=["low", "medium", "high"])
    corpus.add_option(parser)
    args = parser.parse_args()

    tally, total = collections.Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        old_source = export_source(args.revision, Path(scratch))
        for package in corpus.packages(args.corpus):
            old = by_place(package, old_source, args.min_impact)
            new = by_place(package, REPOSITORY / "src", args.min_impact)
            total += len(new)
            for sign, found in differences(old, new):
                tally[found["rule"], sign] += 1
                place = f"{package.name}: {found['path']}:{found['line']}"
                print(f"{sign} {place}: {found['rule']} [{found['impact']}] {found['message']}")
    for rule in sorted({rule for rule, _ in tally}):
        print(f"{rule:24}" + "".join(f"{sign}{tally[rule, sign]:<6}" for sign in "+-~"))
    print(f"{total} findings; {tally.total()} differ from {args.revision}")


if __name__ == "__main__":
    main()
