"""Draw default-level findings from real packages for reading, or tally the verdicts on them."""

import argparse
import collections
import csv
import random
import sys
from pathlib import Path

import corpus

COLUMNS = ["package", "path", "line", "rule", "verdict", "second_verdict", "reason"]
VERDICTS = ["merge", "minor", "false"]


def draw(packages, size, seed):
    found = [(package.name, it) for package in packages for it in corpus.findings(package)]
    print(f"{len(found)} findings to draw from", file=sys.stderr)
    drawn = random.Random(seed).sample(found, min(size, len(found)))
    rows = [(name, it["path"], it["line"], it["rule"]) for name, it in drawn]
    csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *sorted(rows)])


def tally(path):
    lines = path.read_text(encoding="utf-8")
    table = (line for line in lines.splitlines() if not line.startswith("#"))
    rows = list(csv.DictReader(table, delimiter="\t"))
    print(f"{path.stem:24}{'/'.join(VERDICTS)}, by the first and the second reading")
    for rule in [*sorted({row["rule"] for row in rows}), "all"]:
        own = [row for row in rows if rule in (row["rule"], "all")]
        counts = (collections.Counter(row[reading] for row in own) for reading in COLUMNS[4:6])
        print(f"{rule:24}", *("/".join(str(each[it]) for it in VERDICTS) for each in counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["draw", "tally"])
    parser.add_argument("--size", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    corpus.add_option(parser)
    args = parser.parse_args()
    if args.action == "draw":
        draw(corpus.packages(args.corpus, "held_out"), args.size, args.seed)
    else:
        for path in sorted(Path(__file__).parent.glob("*_verdicts.tsv")):
            tally(path)


if __name__ == "__main__":
    main()
