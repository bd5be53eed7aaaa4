"""Which files a check reads, and which of them it reports on."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from unstall import checking
from unstall.errors import UsageError
from unstall.settings.files import SettingsResolver
from unstall.source import projects
from unstall.source.walk import Budget


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names, **texts):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()
        for name, text in texts.items():
            make(name)
            Path(name).write_text(text)

    return make


def plan(*paths, **options):
    return checking.plan(paths, SettingsResolver(), **options)


def names(paths):
    return sorted(checking.relative(path) for path in paths)


def focus(*paths, **options):
    return names(plan(*paths, **options).focus)


def read_with(path):
    (project,) = plan(path).projects
    return checking.relative(project.root), names(project.files)


def test_scripts_and_notebooks_are_found(tree):
    tree("a.py", "my dir/b c.ipynb", "données/é.py", "notes.txt", "stub.pyi", "._a.py")
    assert focus(".") == ["a.py", "données/é.py", "my dir/b c.ipynb"]


def test_environments_and_generated_copies_are_left_out(tree):
    tree("any-name/pyvenv.cfg", "any-name/a.py", "conda/conda-meta/history", "conda/a.py")
    tree(".venv/a.py", "build/lib/a.py", "x/.ipynb_checkpoints/a.ipynb", "x/site-packages/a.py")
    tree("env/cartpole.py", "dist/all_reduce.py", "build/model.py")
    assert focus(".") == ["build/model.py", "dist/all_reduce.py", "env/cartpole.py"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("logs/\n/a.py\n", ""),
        ("*.py\n!keep.py\n", "!a.py\n"),
        ("*\n!*/\n!keep.py\n", ""),
        ("src/**\n!src/keep.py\n", ""),
        ("src/*\n!src/logs\n", ""),
        ("**/logs/*.py\n", "/keep.py\n"),
        ("logs/\n", "!logs/\n"),
        ("logs\r\n# a.py\r\n", ""),
        ("\ufeffa.py\n", ""),
        ("!\n[z-a\nbad\\\na.py\n", ""),
    ],
)
def test_ignore_files_mean_what_they_mean_to_git(tree, outer, inner):
    folders = ("", "logs/", "src/", "src/logs/", "src/deep/")
    tree(*(folder + name for folder in folders for name in ("a.py", "keep.py")))
    tree(**{".gitignore": outer, "src/.gitignore": inner})
    subprocess.run(["git", "init", "-q"], check=True)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore", "*.py"]
    assert focus(".") == sorted(subprocess.check_output(listing, text=True).split())


def test_ignore_files_above_the_named_directory_count(tree):
    tree("lib/pyproject.toml", "lib/src/a.py", "lib/src/gen_a.py", "lib/src/mine.py")
    tree(**{".gitignore": "gen_*.py", ".git/info/exclude": "mine.py"})
    assert focus("lib/src") == ["lib/src/a.py"]


def test_links_end_and_give_no_file_twice(tree):
    tree("project/a.py", "elsewhere/b.py")
    os.symlink("..", "project/up")
    os.symlink("loop.py", "project/loop.py")
    os.symlink("gone.py", "project/dangling.py")
    os.symlink("a.py", "project/alias.py")
    os.symlink("../elsewhere/b.py", "project/shared.py")
    os.mkfifo("project/pipe.py")
    assert focus("project") == ["project/a.py", "project/shared.py"]


def test_a_named_file_is_read_with_its_project(tree):
    tree("p/pyproject.toml", "p/train.py", "p/lib/util.py", "other.py")
    assert focus("p/lib/util.py") == ["p/lib/util.py"]
    assert read_with("p/lib/util.py") == ("p", ["p/lib/util.py", "p/train.py"])


def test_named_paths_bypass_exclusions_unless_forced(tree):
    tree("vendor/a.py", "b.py", **{"unstall.toml": 'extend-exclude = ["vendor"]'})
    assert focus(".") == ["b.py"]
    assert focus("vendor/a.py") == focus("vendor") == ["vendor/a.py"]
    assert focus("vendor/a.py", "b.py", force_exclude=True) == ["b.py"]


def test_an_installed_package_is_not_part_of_the_project_around_it(tree):
    package = ".venv/lib/site-packages/pkg"
    files = [f"{package}/{name}" for name in ("__init__.py", "sub/__init__.py", "sub/a.py")]
    tree(".git/HEAD", "train.py", ".venv/lib/site-packages/other.py", *files)
    assert read_with(f"{package}/sub") == (package, files)


def test_a_home_directory_under_git_is_not_a_project(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tree(".git/HEAD", "loose.py", "work/a.py", "work/b.py", "games/c.py", **{".gitignore": "/*/"})
    assert read_with("work/a.py") == ("work", ["work/a.py", "work/b.py"])
    assert read_with("loose.py") == (".", ["loose.py"])


def test_a_file_in_no_project_is_read_with_the_working_directory(tree):
    tree("train.py", "lib/util.py")
    assert read_with("lib/util.py") == (".", ["lib/util.py", "train.py"])


def test_loose_directories_named_together_are_one_program(tree):
    tree("src/a.py", "scripts/b.py", "unnamed/c.py")
    (project,) = plan("src", "scripts").projects
    assert names(project.files) == ["scripts/b.py", "src/a.py"]
    assert project.root == Path.cwd()


def test_separate_projects_stay_apart_and_overlaps_count_once(tree):
    tree("a/.git", "a/x.py", "b/pyproject.toml", "b/x.py")
    assert names(project.root for project in plan("a", "b", "a/x.py").projects) == ["a", "b"]
    assert focus(".", "b/x.py", "b") == ["a/x.py", "b/x.py"]


def test_a_huge_project_is_read_whole_only_when_named(tree, monkeypatch):
    monkeypatch.setattr(projects, "PROJECT_BUDGET", Budget(files=3, entries=100))
    monkeypatch.setattr(projects, "FOLDER_BUDGET", Budget(files=2, entries=100))
    tree(".git/HEAD", "mine/a.py", "mine/b.py", *(f"theirs/{n}.py" for n in range(5)))
    assert read_with("mine/a.py") == ("mine", ["mine/a.py", "mine/b.py"])
    assert "too big" in plan("mine/a.py").warnings[0]
    assert len(focus(".")) == 7
    assert plan(".").warnings == ()


def test_a_missing_path_is_an_error_with_the_nearest_name(tree):
    tree("train.py")
    with pytest.raises(UsageError, match=r"trian\.py does not exist; did you mean train\.py\?"):
        plan("trian.py")
    with pytest.raises(UsageError, match="an empty path does not exist"):
        plan("")


def test_a_directory_without_python_gets_a_warning(tree):
    tree("docs/index.md")
    assert plan("docs").warnings == ("no Python files or notebooks in docs",)
