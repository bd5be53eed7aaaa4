"""`verify --try` and `--against`. The jobs sleep, so that a busy machine changes no verdict."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from unstall.rewrite.diffs import file_diff

UNSTALL = (sys.executable, "-m", "unstall")
JOB = """\
import datetime
import logging
import resource
import time

logging.basicConfig(level="INFO", format="%(asctime)s %(lineno)d %(message)s")
start, began = time.perf_counter(), datetime.datetime.now()
time.sleep(0.6)
total = 40 + 2
pause = 0.0
time.sleep(pause)
if total < 0:
    unused = 5 + 5
with open("scores.csv", "w") as file:
    file.write(f"a,{7 / 3}")
logging.info("checked %d rows", 9)
print("total", total, f"in {time.perf_counter() - start:.1f}")
print("minutes", round((datetime.datetime.now() - began).total_seconds() / 60, 2))
print("peak", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 50_000)
"""
GOOD = ("time.sleep(0.6)", "# No pause.\n\npass")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("pyproject.toml").touch()
    Path("job.py").write_text(JOB)


def patch(name, *edits, extra=""):
    old = new = Path("job.py").read_text()
    for edit in edits:
        assert edit[0] in new
        new = new.replace(*edit)
    Path("..", name).write_text(file_diff("job.py", old.encode(), new.encode()) + extra)
    return f"--try=../{name}"


def verify(*options, given=None, program="job.py"):
    fixed = ("verify", "--yes", "--repeats=30", "--output-format=json")
    command = [*UNSTALL, *fixed, *options, "--", sys.executable, program]
    done = subprocess.run(command, input=given or "", capture_output=True, text=True)
    done.report = json.loads(done.stdout or "{}")
    done.verdicts = [it["verdict"] for it in done.report.get("changes", ())]
    return done


def git(*arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("init")
    git("add", ".")
    git("commit", "-m", "first")


def test_each_patch_gets_its_own_verdict_and_only_the_proved_one_is_applied():
    done = verify(
        "--apply",
        patch("printed", GOOD, ("40 + 2", "40 + 3")),
        patch("good", GOOD),
        patch("written", GOOD, ("7 / 3", "7 / 4")),
        patch("logged", GOOD, ('rows", 9', 'rows", 8')),
        patch("broken", ("40 + 2", "40 / 0")),
        patch("comment", ("total = ", "# The sum.\ntotal  =  ")),
    )
    assert done.returncode == 1
    changed = "changed-results"
    assert done.verdicts == [changed, "faster", changed, changed, "failed", "no-gain"]
    changes = done.report["changes"]
    assert changes[2]["reason"] == "in `scores.csv`, `a,2.3333333333333335` became `a,1.75`"
    assert changes[1]["work"]["ratio"] > changes[1]["gain"]["ratio"] > 1
    assert [it["kept"] for it in changes] == [False, True, False, False, False, False]
    assert Path("job.py").read_text() == JOB.replace(*GOOD)
    assert re.search(r"round 2 \(\d+( to \d+)? s left\)", done.stderr)


def test_a_patch_from_standard_input_may_add_and_remove_files():
    Path("old.py").write_text("X = 1\n")
    extra = file_diff("parts/new.py", None, b"PAUSE = 0\n") + file_diff("old.py", b"X = 1\n", None)
    patch("all", ("time.sleep(0.6)", "from parts.new import PAUSE"), extra=extra)
    done = verify("--try=-", "--apply", given=Path("../all").read_text())
    assert done.report["warnings"] == []
    assert (done.returncode, done.verdicts) == (0, ["faster"])
    assert sorted(map(str, Path().rglob("*.*"))) == ["job.py", "parts/new.py", "pyproject.toml"]


def test_patches_are_kept_together_only_once_they_have_run_together():
    Path("job.py").write_text(JOB.replace("pause = 0.0", "\n" * 8 + "pause = 0.4"))
    both = (GOOD, ("pause = 0.4", "pause = 0"))
    rival = patch("rival", ("sleep(0.6)", "sleep(0.25)"))
    done = verify("--apply", patch("one", both[0]), patch("other", both[1]), rival)
    assert (done.returncode, done.verdicts) == (0, ["faster"] * 3)
    assert "the same code" in done.report["changes"][2]["reason"]
    assert all(new in Path("job.py").read_text() for _, new in both)


def test_less_memory_is_leaner():
    Path("job.py").write_text(JOB.replace("pause = 0.0", "pause = 0 * len(b'1' * (total << 21))"))
    same_time = ("time.sleep(pause)", "time.sleep(max(start + 1 - time.perf_counter(), 0.3))")
    Path("job.py").write_text(Path("job.py").read_text().replace(*same_time))
    done = verify(patch("lean", ("0 * len(b'1' * (total << 21))", "0")))
    assert (done.returncode, done.verdicts) == (0, ["leaner"])
    assert done.report["changes"][0]["memory"]["ratio"] > 4


def test_a_patch_of_code_that_never_runs_is_told_so():
    done = verify(patch("idle", ("5 + 5", "10")), "--repeats=3")
    assert (done.returncode, done.verdicts) == (1, ["not-exercised"])


@pytest.mark.parametrize("where", ["the project", "a library"])
def test_work_that_moves_into_an_import_is_no_gain(where, tmp_path, monkeypatch):
    module = b"import time\ntime.sleep(0.6)\n"
    (tmp_path / "table.py").write_bytes(module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    extra = file_diff("table.py", None, module) if where == "the project" else ""
    done = verify(patch("moved", ("time.sleep(0.6)", "import table"), extra=extra), "--repeats=4")
    assert done.verdicts in (["no-gain"], ["inconclusive"])
    assert (done.report["changes"][0]["basis"] == "whole") or where == "the project"
    assert (done.report["changes"][0]["work"]["ratio"] > 2) == (where == "a library")


def test_a_time_limit_does_not_make_a_result_pass_for_a_clock():
    Path("job.py").write_text(
        "import time\nstart, steps = time.time(), 0\n"
        "while steps < 10 and time.time() - start < 3:\n    time.sleep(0.1)\n    steps += 1\n"
        "print('spread', 0.5)\nprint('made', steps)\n"
    )
    assert verify(patch("short", ("steps < 10", "steps < 2"))).verdicts == ["changed-results"]


def test_an_excused_file_is_not_compared():
    other = patch("other", GOOD, ("scores.csv", "scores.tsv"))
    assert "--excuse 'scores.csv'" in verify(other).report["changes"][0]["reason"]
    (change,) = verify(other, "--excuse=scores.csv").report["changes"]
    assert (change["verdict"], change["remarks"]) == ("faster", ["`scores.tsv` is new"])


def test_what_a_run_writes_in_the_project_itself_is_compared_and_reported():
    Path("job.py").write_text(JOB.replace("scores.csv", f"{Path.cwd()}/scores.csv"))
    done = verify(patch("wrong", GOOD, ("7 / 3", "7 / 4")))
    assert done.verdicts == ["changed-results"]
    assert "(scores.csv)" in done.report["warnings"][0]


def test_a_program_may_save_its_own_code():
    Path("job.py").write_text(JOB + "import shutil\nshutil.copy(__file__, 'code.txt')\n")
    assert verify(patch("good", GOOD)).verdicts == ["faster"]


def test_the_budget_bounds_the_comparing():
    ending = "open('big.txt', 'w').write('0.5 ' * 7_000_000 + str(start))\n"
    Path("job.py").write_text(JOB.replace(*GOOD) + ending)
    (change,) = verify(patch("any", ("5 + 5", "10")), "--budget=3").report["changes"]
    assert change["verdict"] == "inconclusive" and "budget" in change["reason"]


def test_the_working_tree_is_judged_against_a_revision(monkeypatch):
    Path("tools").mkdir()
    Path("tools/pause.py").write_text("import time\ntime.sleep(0.6)\n")
    Path("job.py").write_text(JOB.replace("time.sleep(0.6)", "import tools.pause"))
    commit()
    assert verify("--against=HEAD").verdicts == ["no-gain"]
    Path("tools/pause.py").unlink()
    Path("job.py").write_text(JOB.replace("time.sleep(0.6)", "import untracked"))
    Path("untracked.py").touch()
    monkeypatch.chdir("tools")
    done = verify("--against=HEAD", program="../job.py")
    assert (done.returncode, done.verdicts) == (0, ["faster"])
    assert done.report["changes"][0]["files"] == ["../job.py", "pause.py"]


@pytest.mark.parametrize(
    ("source_end", "resave"),
    [
        (b"\n", lambda data: data.replace(b"\n", b"\r\n")),
        (b"\n", lambda data: b"\xef\xbb\xbf" + data),
        (b"\n", lambda data: data.rstrip(b"\n")),
        (b"\n", lambda data: b"Subject: tidy\n\n```diff\n" + data + b"```\n"),
        (b"\r\n", lambda data: data),
        (b"\r\n", lambda data: re.sub(rb"\r?\n", b"\r\n", data)),
    ],
)
def test_a_patch_applies_as_people_save_it(source_end, resave):
    old = b"# caf\xc3\xa9\nprint(1)\n".replace(b"\n", source_end)
    Path("job.py").write_bytes(old)
    Path("../p").write_bytes(resave(file_diff("job.py", old, old.replace(b"caf", b"th")).encode()))
    (change,) = verify("--try=../p").report["changes"]
    assert "only comments" in change["reason"]
    assert change["diff"] == file_diff("job.py", old, old.replace(b"caf", b"th"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--try=absent"], "cannot read the patch absent"),
        (["--try=job.py"], "job.py holds no patch"),
        (["--try=../stale"], "../stale does not apply"),
        (["--try=../outside"], "../outside does not apply"),
        (["--try=../stale", "--patch=../stale"], "being tried"),
        (["--try=../stale", "--against=HEAD"], "choose one"),
        (["--against=nowhere"], "no revision `nowhere`"),
        (["--against=--output=x"], "no revision"),
        (["--against=HEAD", "--apply"], "--apply has no use"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    commit()
    Path("../stale").write_text(file_diff("job.py", b"a\n", b"b\n"))
    Path("../outside").write_text(file_diff("../../escaped", None, b"b\n"))
    done = verify(*options)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "run 1" not in done.stderr


def test_the_skills_commands_work():
    page = subprocess.check_output([*UNSTALL, "skill"], text=True)
    assert page.startswith("---\nname: unstall\n") and len(page.splitlines()) <= 60
    slow = JOB.replace("time.sleep(0.6)", "for _ in range(30):\n    time.sleep(0.02)")
    fast = JOB.replace(*GOOD)
    Path("train.py").write_text(slow)
    commit()
    Path("fix.diff").write_text(file_diff("train.py", slow.encode(), fast.encode()))
    commands = re.findall(r"```sh\nunstall (.*)\n```", page)
    assert len(commands) == 4
    for command in commands:
        Path("train.py").write_text(fast if "--against" in command else slow)
        words = [sys.executable if it == "python" else it for it in shlex.split(command)]
        subprocess.run([*UNSTALL, *words], check=True, capture_output=True)
    assert Path("train.py").read_text() == fast
    run, proof = (json.loads(Path(it).read_text()) for it in ("run.json", "verify.json"))
    known = {*run, *run["findings"][0], *proof, *proof["changes"][0]}
    named = {it.partition(".")[0] for it in re.findall(r"`([a-z_]+(?:\.(?:ratio|share))?)`", page)}
    assert named - known == {"verify", "faster", "leaner", "failed", "slower", "inconclusive"}
