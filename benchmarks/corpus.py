"""The packages of corpus.txt or held_out.txt, each unpacked as a project of its own."""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
DEFAULT_FOLDER = HERE.parent / ".ecosystem" / "corpus"


def add_option(parser):
    parser.add_argument(
        "--corpus", type=Path, default=DEFAULT_FOLDER, help="where the packages are, or will go"
    )


def packages(folder, listing="corpus"):
    """Each package's folder. Those that are missing are downloaded first."""
    lines = (HERE / f"{listing}.txt").read_text(encoding="utf-8").splitlines()
    found = []
    for pin in (line for line in lines if line and not line.startswith("#")):
        found.append(folder.resolve() / pin.partition("==")[0])
        if not found[-1].is_dir():
            _unpack(pin, found[-1])
    return found


def _unpack(pin, target):
    print(f"downloading {pin}", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        # Some ask for a newer Python, but they are only read.
        options = ["--no-deps", "--only-binary", ":all:", "--ignore-requires-python"]
        download = [sys.executable, "-m", "pip", "download", "--quiet", *options]
        subprocess.run([*download, "--dest", scratch, pin], check=True)
        unpacked = Path(scratch, "unpacked")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(unpacked)
        (unpacked / ".git").mkdir()  # marks a project's root
        unpacked.rename(target)


def findings(package, *options, env=None):
    """What `unstall check` reports on one package, as JSON objects."""
    command = [sys.executable, "-m", "unstall", "check", "--isolated", "--no-cache", *options]
    done = subprocess.run(
        [*command, "--output-format", "json"], cwd=package, env=env, capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        sys.exit(f"unstall failed on {package.name}:\n{done.stderr}")
    report = json.loads(done.stdout)
    for skipped in report["skipped"]:
        print(f"{package.name}: skipped {skipped['path']}: {skipped['reason']}", file=sys.stderr)
    return report["findings"]
