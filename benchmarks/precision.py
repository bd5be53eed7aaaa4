"""Draw default-level findings from real packages for reading, or tally the verdicts on them."""

import argparse
import collections
import csv
import itertools
import random
import sys
from pathlib import Path

import corpus

COLUMNS = ["package", "path", "line", "rule", "verdict", "reason"]


def draw(packages, size, seed):
    """Shuffle, then take one finding from each (package, rule) in turn, to spread them evenly."""
    rng = random.Random(seed)
    groups = collections.defaultdict(list)
    for package in packages:
        for found in corpus.findings(package):
            groups[package.name, found["rule"]].append((package.name, found))
    piles = [rng.sample(group, len(group)) for group in groups.values()]
    rng.shuffle(piles)
    dealt = (entry for turn in itertools.zip_longest(*piles) for entry in turn if entry)
    print(f"{sum(map(len, piles))} findings to draw from", file=sys.stderr)
    rows = [(name, f["path"], f["line"], f["rule"]) for name, f in itertools.islice(dealt, size)]
    csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *sorted(rows)])


def tally(listing):
    verdicts_file = Path(__file__).with_name(f"{listing}_verdicts.tsv")
    lines = verdicts_file.read_text(encoding="utf-8").splitlines()
    rows = list(csv.DictReader((x for x in lines if not x.startswith("#")), delimiter="\t"))
    for rule in [*sorted({row["rule"] for row in rows}), "all"]:
        verdicts = [row["verdict"] for row in rows if rule in (row["rule"], "all")]
        print(f"{rule:24}{verdicts.count('right'):>4} of {len(verdicts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["draw", "tally"])
    parser.add_argument("listing", choices=["corpus", "held_out"])
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    corpus.add_option(parser)
    args = parser.parse_args()
    if args.action == "draw":
        draw(corpus.packages(args.corpus, args.listing), args.size, args.seed)
    else:
        tally(args.listing)


if __name__ == "__main__":
    main()
