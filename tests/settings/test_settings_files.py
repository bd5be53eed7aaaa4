from pathlib import Path

import pytest

from unstall.declarations import Declarations
from unstall.errors import UsageError
from unstall.rules.catalog import RULE_NAMES
from unstall.settings.describe import describe
from unstall.settings.files import SettingsResolver
from unstall.settings.patterns import PathPattern
from unstall.settings.selection import Selection


@pytest.fixture(autouse=True)
def _in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def settings_for(name="a.py", **options):
    return SettingsResolver(**options).for_path(Path(name).absolute())


def rules_for(name):
    return settings_for(name).rules_for(Path(name).absolute())


def test_defaults():
    assert settings_for().rules == set(RULE_NAMES)
    assert settings_for().min_impact == "medium"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('select = ["graph"]', {"graph-growth-in-loop", "graph-retained"}),
        ('select = ["graph"]\nignore = ["graph-g"]', {"graph-retained"}),
        ('select = ["graph-retained"]\nignore = ["graph"]', {"graph-retained"}),
        ('select = ["retrace"]\nignore = ["retrace"]', set()),
        ('ignore = ["ALL"]\nextend-select = ["r"]', {"retrace"}),
        ("select = []", set()),
    ],
)
def test_the_longer_selector_wins(text, expected):
    write("unstall.toml", text)
    assert settings_for().rules == expected


def test_flags_win_over_the_file():
    write("unstall.toml", 'select = ["graph"]\nignore = ["retrace"]\nmin-impact = "high"')
    assert settings_for(selection=Selection(("r",))).rules == {"retrace"}
    extended = Selection(extend_select=("retrace",), ignore=("graph-g",))
    assert settings_for(selection=extended).rules == {"retrace", "graph-retained"}
    assert settings_for(min_impact="low").min_impact == "low"


def test_each_file_goes_by_the_nearest_settings_alone():
    write("pyproject.toml", '[tool.unstall]\nselect = ["retrace"]\nmin-impact = "high"')
    write("plain/pyproject.toml", '[project]\ndependencies = ["unstall"]')
    write("broken/pyproject.toml", "[project")
    write("own/pyproject.toml", '[tool.unstall]\nselect = ["serial-map"]')
    write("own/unstall.toml", 'select = ["split-fetch"]')
    assert rules_for("plain/deep/a.py") == rules_for("broken/a.py") == {"retrace"}
    assert rules_for("own/a.py") == {"split-fetch"}
    assert settings_for("own/a.py").min_impact == "medium"


def test_extend_inherits_with_patterns_anchored_where_they_were_written():
    write("base.toml", 'select = ["graph"]\nmin-impact = "low"\nextend-exclude = ["sub/old"]')
    write("sub/unstall.toml", 'extend = "../base.toml"\nignore = ["graph-r"]\nextend-exclude=["x"]')
    settings = settings_for("sub/a.py")
    assert (settings.rules, settings.min_impact) == ({"graph-growth-in-loop"}, "low")
    assert settings.excludes(Path("sub/old").absolute())
    assert settings.excludes(Path("sub/x").absolute())


def test_config_and_isolated_pass_over_the_nearest_file():
    write("unstall.toml", "this is not TOML")
    write("ci/strict.toml", 'min-impact = "low"\nexclude = ["lib/old"]')
    assert settings_for(isolated=True).min_impact == "medium"
    settings = settings_for(config=Path("ci/strict.toml"))
    assert settings.min_impact == "low"
    assert settings.excludes(Path("lib/old").absolute())
    assert not settings.excludes(Path(".venv").absolute())


def test_per_file_ignores():
    write(
        "unstall.toml",
        'select = ["graph", "retrace"]\n[per-file-ignores]\n'
        '"tests" = ["graph"]\n"!src/*" = ["retrace"]\nbench.py = ["ALL"]',
    )
    assert rules_for("src/deep/a.py") == {"graph-growth-in-loop", "graph-retained", "retrace"}
    assert rules_for("src/tests/a.py") == {"retrace"}
    assert rules_for("a.py") == {"graph-growth-in-loop", "graph-retained"}
    assert rules_for("src/bench.py") == set()


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("old", "a/old", True),
        ("old/", "a/old", True),
        ("old", "a/older", False),
        ("*_pb2.py", "a/b_pb2.py", True),
        ("a/*.py", "a/b/c.py", True),
        ("a/*.py", "x/a/c.py", False),
        ("./a", "a", True),
        ("./a", "x/a", False),
        ("**/gen/*", "gen/a.py", True),
        ("a\\b", "a/b", True),
        ("../sibling", "../sibling", True),
    ],
)
def test_patterns(pattern, path, expected):
    base = Path("/work [1]/project")
    assert PathPattern(pattern, base).matches((base / path).resolve()) is expected


def test_declarations():
    write(
        "unstall.toml",
        'step-hooks = ["app.Agent.act"]\n[costly-calls]\n'
        '"zoo.load" = "model-load-in-loop"\nzoo.io.save = "save-every-step"',
    )
    assert settings_for().declarations == Declarations(
        {"zoo.load": "model-load-in-loop", "zoo.io.save": "save-every-step"}, ("app.Agent.act",)
    )


@pytest.mark.parametrize(
    "text", ['\ufeffmin-impact = "low"\r\n', '[tool.unstall]\nmin-impact = "low"']
)
def test_files_as_people_save_them(text):
    write("unstall.toml", text)
    assert settings_for().min_impact == "low"


def test_the_description_is_itself_a_settings_file():
    write(
        "unstall.toml",
        'select = ["s"]\nexclude = ["é"]\nper-file-ignores = { "!a" = ["sy"] }\n'
        'costly-calls = { "a.b" = "sync-in-loop" }\nstep-hooks = ["a.c"]\n'
        'fast-twins = { "a.b(X)[0]" = "a.c(X, \'first\')" }',
    )
    before = settings_for()
    write("unstall.toml", describe(before))
    assert settings_for() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selcet = []", "unknown setting `selcet`; did you mean `select`?"),
        ('min_impact = "low"', "did you mean `min-impact`?"),
        ('min-impact = "hgih"', "unknown impact `hgih`; did you mean `high`?"),
        ("min-impact = 3", "the choices are low, medium, high"),
        ('ignore = ["sync-in-lop"]', "unknown rule `sync-in-lop`; did you mean `sync-in-loop`?"),
        ('ignore = ["no-grad"]', "did you mean `missing-no-grad`?"),
        ('select = "retrace"', '`select` must be a list of strings, such as ["retrace"]'),
        ("exclude = [1]", "`exclude` must be a list of strings"),
        ("per-file-ignores = []", "`per-file-ignores` must be a table"),
        ('costly-calls = { "a.b" = "model-load" }', "did you mean `model-load-in-loop`?"),
        ('costly-calls = { "a.b" = ["sync-in-loop"] }', "maps a function to one rule"),
        ('fast-twins = { "a.b(X)" = 1 }', "maps a slow call to a fast one"),
        ('fast-twins = { "a.b(X" = "a.c(X)" }', "`a.b(X` is not a Python expression"),
        ('fast-twins = { "X + Y" = "a.c(X)" }', "it must call a function or a method"),
        ('fast-twins = { "a.b(x)" = "a.c(x)" }', "write `x` in capitals"),
        ('fast-twins = { "a.b(X)" = "a.c(Y)" }', "`Y` is only in the fast form"),
        ('fast-twins = { "a.b(lambda: X)" = "a.c(X)" }', "cannot hold `lambda: X`"),
        ('step-hooks = ["step"]', "`step` in `step-hooks` is not a qualified name"),
        ('extend = "gone.toml"', "names gone.toml, which is not a file"),
        ('extend = "unstall.toml"', "in a circle"),
        ("select = [", "is not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(text, message):
    write("unstall.toml", text)
    with pytest.raises(UsageError) as raised:
        settings_for()
    assert "unstall.toml" in str(raised.value)
    assert message in str(raised.value)
