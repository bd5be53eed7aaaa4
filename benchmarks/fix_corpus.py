"""Fix a copy of every project in a folder, and check that nothing broke.

    python benchmarks/fix_corpus.py FOLDER [--only NAME ...] [--patches DIR] [--reasons]

Each project is fixed at the default impact, then at `--min-impact low`. Every changed file must
still compile and have no new undefined name, and a second pass must change nothing. Prints the
share of each rule's findings that got a fix, and exits 1 if a check failed. Needs pyflakes.
"""

import argparse
import ast
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedLocal, UndefinedName

import unstall
from unstall import checking
from unstall.fixing.api import is_fault, plan_fixes, unified_diff
from unstall.rewrite.script import is_plain_python
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection
from unstall.source.read import decode, parse

SOURCES = (".py", ".ipynb", ".toml", ".gitignore")


def copy_sources(project: Path, copy: Path) -> dict[Path, bytes]:
    originals = {}
    for path in project.rglob("*"):
        if path.name.endswith(SOURCES) and path.is_file():
            target = copy / path.relative_to(project)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
            originals[target] = target.read_bytes()
    return originals


def changed_since(contents: dict[Path, bytes]) -> dict[Path, bytes]:
    return {path: new for path, old in contents.items() if (new := path.read_bytes()) != old}


def run_fix(copy: Path, impact: str) -> list[str]:
    command = [sys.executable, "-m", "unstall", "check", "--fix", "--unsafe-fixes", "--isolated"]
    command += ["--min-impact", impact, "--output-format", "concise"]
    result = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    output = (result.stdout + result.stderr).splitlines()
    problems = [line for line in output if "internal error" in line or "not settled" in line]
    return problems or ([] if result.returncode < 2 else [result.stderr])


def undefined_names(tree: ast.Module) -> set[str]:
    messages = Checker(tree).messages
    return {it.message_args[0] for it in messages if isinstance(it, UndefinedName | UndefinedLocal)}


def damage(path: Path, old: bytes, new: bytes) -> list[str]:
    """Python 2 files and notebooks are held to unstall's own parser, as `compile` refuses them."""
    before, after = decode(path.name, old), decode(path.name, new)
    names = undefined_names(parse(after)) - undefined_names(parse(before))
    problems = [f"{path}: undefined name {name}" for name in sorted(names)]
    stopped_compiling = is_plain_python(before.text) and not is_plain_python(after.text)
    if stopped_compiling or len(after.broken_lines) > len(before.broken_lines):
        problems.append(f"{path}: does not compile")
    return problems


class Tally:
    def __init__(self) -> None:
        self.found: Counter[tuple[str, bool]] = Counter()
        self.fixed: Counter[tuple[str, bool]] = Counter()
        self.reasons: Counter[tuple[str, str]] = Counter()
        self.problems: list[str] = []
        self.files = 0

    def count(self, copy: Path) -> None:
        def note(finding: unstall.Finding, error: Exception) -> None:
            self.reasons[finding.rule, str(error)] += 1
            if is_fault(error):
                self.problems.append(f"{finding.path}:{finding.line}: {error!r}")

        settings = SettingsResolver(
            config=None, isolated=True, selection=Selection(), min_impact=None
        )
        with checking.Checker(checking.plan([copy], settings), cache=False) as checker:
            findings = checker.report().findings
            fixes = plan_fixes(findings, checker.known, on_decline=note)
        self.found.update((it.rule, it.at_least("medium")) for it in findings)
        self.fixed.update((it.finding.rule, it.finding.at_least("medium")) for it in fixes)

    def share(self, rule: str, *levels: bool) -> str:
        found = sum(self.found[rule, level] for level in levels)
        fixed = sum(self.fixed[rule, level] for level in levels)
        return f"{fixed} of {found} ({fixed / found:.0%})" if found else "none found"


def try_project(project: Path, tally: Tally, patches: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, project.name).resolve()
        originals = copy_sources(project, copy)
        if not originals:
            return
        tally.count(copy)
        for impact in ("medium", "low"):
            before = originals | changed_since(originals)
            tally.problems += run_fix(copy, impact)
            if first_pass := changed_since(before):
                tally.problems += run_fix(copy, impact)
                again = changed_since(before | first_pass)
                tally.problems += [f"{path}: changed by a second pass" for path in again]
        fixed = changed_since(originals)
        for path, content in fixed.items():
            tally.problems += damage(path, originals[path], content)
        tally.files += len(fixed)
        if patches and fixed:
            patch = unified_diff(fixed, originals, copy).encode("utf-8", "surrogateescape")
            patches.mkdir(parents=True, exist_ok=True)
            (patches / f"{project.name}.patch").write_bytes(patch)
        print(f"{project.name}: {len(fixed)} files changed", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds one folder per project")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these projects")
    parser.add_argument("--patches", type=Path, help="write each project's diff here")
    parser.add_argument("--reasons", action="store_true", help="count why fixes declined")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    tally = Tally()
    for project in sorted(args.folder.iterdir()):
        if project.is_dir() and (not args.only or project.name in args.only):
            try_project(project, tally, args.patches)

    print("| Rule | Medium and high | All |\n|---|---|---|")
    for rule in sorted({rule for rule, _ in tally.found}):
        print(f"| `{rule}` | {tally.share(rule, True)} | {tally.share(rule, True, False)} |")
    if args.reasons:
        for (rule, reason), count in sorted(tally.reasons.items()):
            print(f"{count:5} {rule}: {reason}")
    print(f"{tally.files} files changed, {len(tally.problems)} problems", *tally.problems, sep="\n")
    return int(bool(tally.problems))


if __name__ == "__main__":
    sys.exit(main())
