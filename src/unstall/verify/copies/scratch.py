"""Fresh copies of the project, and the command and environment that lead into them."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from unstall.errors import UsageError
from unstall.verify.copies.inventory import Inventory
from unstall.verify.copies.redirect import Redirection
from unstall.verify.copies.stamps import Stamps, changed_between, stamps_of
from unstall.writing import write_whole

_BOOT_FOLDER = Path(__file__).parents[1] / "boot"
_FICLONE = 0x40049409


class File(NamedTuple):
    data: bytes
    is_executable: bool | None = None
    """None to leave that as it is."""

    def mode_from(self, mode: int) -> int:
        return mode if self.is_executable is None else mode & ~0o111 | 0o111 * self.is_executable


Contents = Mapping[Path, File | None]
"""Files to put in place of the project's own, by absolute path. None removes one."""


@contextmanager
def scratch_space(inventory: Inventory) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="unstall-verify-") as folder:
        yield Scratch(inventory, Path(folder).resolve())


class Scratch:
    """Copies come from a snapshot, so that editing the project meanwhile changes no run."""

    def __init__(self, inventory: Inventory, folder: Path) -> None:
        self._inventory = inventory
        self.root = inventory.root
        self.folder = folder
        self._snapshot = folder / "snapshot"
        self._copy = folder / "copy" / (self.root.name or "project")
        self._shared = [self.root / it for it in (*inventory.linked, *inventory.environments)]
        self._redirected = Redirection(self.root, self._copy, self._shared)
        self._linked_stamps = stamps_of(self.root / it for it in inventory.linked)
        self._own_stamps = self._stamps_of_project()
        self._fresh_stamps: Stamps = {}
        self.changed_originals: set[Path] = set()
        self.cwd = self._copy / Path.cwd().resolve().relative_to(self.root)
        self._fill(self._snapshot, self.root)

    def renew(self, contents: Contents, *, with_shared: bool = True) -> None:
        """A new copy, always at the same path."""
        # Beside the copy too: the program may have written to `..`.
        remove(self._copy.parent)
        self._fill(self._copy, self._snapshot)
        for path, target in self._inventory.inner_links.items():
            link = self._copy / path
            link.symlink_to(os.path.relpath(self._copy / target, link.parent))
        for shared in self._shared if with_shared else ():
            (self._copy / shared.relative_to(self.root)).symlink_to(shared)
        self.cwd.mkdir(parents=True, exist_ok=True)
        for path, file in contents.items():
            put(self.in_copy(path), file)

    def begin_run(self) -> None:
        self._fresh_stamps = stamps_of([self._copy.parent], follows_links=False)

    def changed_in_copy(self) -> dict[Path, Path]:
        """The files written or removed since `begin_run`, each by its twin in the project."""
        before, after = self._fresh_stamps, stamps_of([self._copy.parent], follows_links=False)
        files = (
            it for it in changed_between(before, after) if after.get(str(it), before.get(str(it)))
        )
        return {self.root.parent / it.relative_to(self._copy.parent): it for it in files}

    def changed_in_project(self) -> list[Path]:
        """Since this was last asked. The program may reach it by a path that we did not see."""
        now = stamps_of(self.root / it for it in self._inventory.linked)
        if changed := changed_between(self._linked_stamps, now):
            raise UsageError(
                f"stopped, because {os.path.relpath(changed[0])} changed during a run. It is "
                "shared through --link, so that change is in your own tree; leave out --link to "
                "have it copied"
            )
        before, self._own_stamps = self._own_stamps, self._stamps_of_project()
        changed = changed_between(before, self._own_stamps)
        self.changed_originals.update(changed)
        return changed

    def original(self, path: Path) -> File | None:
        """As it was when the snapshot was taken."""
        return read(self._snapshot / self.in_copy(path).relative_to(self._copy))

    def holds(self, path: Path) -> bool:
        return self._twin(path).is_relative_to(self._copy)

    def _twin(self, path: Path) -> Path:
        return Path(os.path.realpath(self.cwd / self._redirected(str(path))))

    def in_copy(self, path: Path) -> Path:
        """The twin of one of the project's paths. It never leads back out of the copy."""
        twin = self._twin(path)
        if not twin.is_relative_to(self._copy):
            raise UsageError(
                f"{os.path.relpath(path)} is outside the copy of {self.root}: "
                "name a wider --root, or do not --link it"
            )
        return twin

    def command(self, words: Sequence[str]) -> list[str]:
        first, *rest = words
        if os.sep in first:
            # An interpreter must be started by its real path to find its environment.
            first = os.path.abspath(first)
        return [self._redirected(word) for word in (first, *rest)]

    def environment(self) -> dict[str, str]:
        environment = {name: self._redirected(value) for name, value in os.environ.items()}
        search_path = (str(_BOOT_FOLDER), environment.get("PYTHONPATH"))
        shared = [os.path.realpath(path) for path in self._shared]
        # Otherwise the order of a set of strings differs between any two runs.
        environment.setdefault("PYTHONHASHSEED", "0")
        return environment | {
            "PWD": str(self.cwd),
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "UNSTALL_COPY": "\n".join([str(self.root), str(self._copy), *shared]),
        }

    def _stamps_of_project(self) -> Stamps:
        folders = (self.root / it for it in self._inventory.outer_links)
        return {
            **stamps_of([self.root], without=[*self._shared, self.folder], follows_links=False),
            **stamps_of(folders, without=self._shared),
        }

    def _fill(self, destination: Path, source: Path) -> None:
        try:
            destination.mkdir(parents=True)
            for folder in self._inventory.folders:
                (destination / folder).mkdir()
            for file in self._inventory.files:
                _clone(source / file, destination / file)
        except OSError as error:
            raise UsageError(f"cannot copy the project: {error}") from None


def read(path: Path) -> File | None:
    if not path.is_file():
        return None
    return File(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


def put(path: Path, file: File | None) -> None:
    mode = path.stat().st_mode if path.exists() else 0o644
    path.unlink(missing_ok=True)
    if file is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, file.data, durable=False)
        path.chmod(file.mode_from(mode))


def _clone(source: Path, destination: Path) -> None:
    """A reflink shares the data until either side writes, and so is as safe as a copy."""
    if not _reflinked(source, destination):
        shutil.copyfile(source, destination)
    shutil.copystat(source, destination)


def _reflinked(source: Path, destination: Path) -> bool:
    if sys.platform == "linux":
        import fcntl

        with source.open("rb") as old, destination.open("wb") as new, suppress(OSError):
            fcntl.ioctl(new.fileno(), _FICLONE, old.fileno())
            return True
    return False


def remove(folder: Path) -> None:
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)  # The program may have made it read-only.
    if folder.exists():
        shutil.rmtree(folder)
