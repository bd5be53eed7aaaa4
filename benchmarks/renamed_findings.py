"""Rename every local variable and parameter of each package, and compare the high findings."""

import argparse
import ast
import sys
import tempfile
import warnings
from pathlib import Path

import corpus

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from renaming import renamed


def high_findings(trees):
    """Both versions are written from their trees, so that their lines agree."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".git").mkdir()
        for name, tree in trees.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_text(ast.unparse(tree), encoding="utf-8")
        found = corpus.findings(Path(scratch), "--min-impact", "high")
    return {(it["path"], it["line"], it["rule"]) for it in found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", choices=["corpus", "held_out"], nargs="?", default="corpus")
    corpus.add_option(parser)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    total = changed = 0
    for package in corpus.packages(args.corpus, args.listing):
        trees = {}
        for path in package.rglob("*.py"):
            try:
                trees[path.relative_to(package)] = ast.parse(path.read_bytes())
            except SyntaxError:
                print(f"left out: {path}", file=sys.stderr)
        before = high_findings(trees)
        renamed(list(trees.values()))
        after = high_findings(trees)
        for place in sorted(before ^ after):
            print("lost" if place in before else "new", package.name, *place, flush=True)
        total, changed = total + len(before), changed + len(before ^ after)
    print(f"{total} high findings, {changed} changed")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
