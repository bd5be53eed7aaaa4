"""A run's HTML page, in a real browser, and its exports."""

import json
import platform
import subprocess

import pytest
from browser import measure_in_browser

JOB = """
    import sys, time

    def short():
        time.sleep(0.3)  # <b>as it ran</b>

    def long():
        time.sleep(float(sys.argv[1]))

    kept = b"x" * (60 << 20)
    short()
    long()
"""
MEASURES = """
    text: page.body.innerText,
    colours: ["backgroundColor", "color"].map((it) => frames[0].getComputedStyle(page.body)[it]),
    columns: all(".beside")[0] && [...all(".beside")[0].children].map((it) => it.offsetLeft),
    zoom: ["all", "short", "all"].map((name) => {
      const call = (name) => all(".flame label").find((it) => it.textContent.startsWith(name));
      call(name).click();
      return ["short", "long"].map((it) => width(call(it)) / width(call("all")));
    }),
"""


@pytest.fixture(scope="module")
def ran(new_workspace):
    workspace = new_workspace()
    workspace.write("job.py", JOB)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init -q", "add job.py", "commit -qm job"):
        subprocess.run([*git, *words.split()], cwd=workspace.folder, check=True)
    workspace.measure("--trace", "old", "job.py", 0.3)
    workspace.measure("--trace", "new", "job.py", 0.9, "--hf_token=abc", "s3://me:abc@bucket")
    workspace.write("job.py", "print('edited since')")
    return workspace


def shown(workspace, output_format, *arguments):
    return workspace.unstall("report", "new", "--output-format", output_format, *arguments).stdout


def brightness(colour):
    return sum(map(int, colour.strip("rgb()").split(","))) / 765


def test_the_page_at_a_phones_width_in_the_dark(ran, tmp_path):
    page = measure_in_browser(shown(ran, "html"), MEASURES, tmp_path, 380, dark=True)
    assert (page["overflow"], page["fetched"], page["console"]) == (0, 0, [])
    background, text = map(brightness, page["colours"])
    assert background < 0.2 < 0.8 < text

    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ran.folder, text=True)
    for fact in ("job.py 0.9", commit[:12], f"Python {platform.python_version()}", " UTC"):
        assert fact in page["text"]
    assert ("=abc" in page["text"], ":abc" in page["text"]) == (False, False)
    assert "# <b>as it ran</b>" in page["text"]
    assert "edited since" not in page["text"]

    whole, zoomed, again = page["zoom"]
    assert 0 < whole[0] < whole[1] < 1
    assert zoomed == [1, 0]
    assert again == whole


def test_two_runs_stand_side_by_side(ran, tmp_path):
    page = measure_in_browser(shown(ran, "html", "--against", "old"), MEASURES, tmp_path, 1200)
    assert (page["overflow"], page["console"]) == (0, [])
    assert page["columns"][1] - page["columns"][0] > 300
    assert "job.py 0.3" in page["text"]
    assert "times slower" in page["text"]


def test_a_run_of_64_processes_makes_a_small_page(workspace):
    job = """
        import os, time

        for rank in range(63):
            if not os.fork():
                exec(f"def part_{rank}(): time.sleep(1)\\npart_{rank}()")
                os._exit(0)
        for rank in range(63):
            os.wait()
    """
    workspace.write("job.py", job)
    assert workspace.measure("job.py")["stats"]["processes"] == 64
    assert len(workspace.unstall("report", "--output-format", "html").stdout) < 2_000_000


def test_speedscope_gets_each_calls_time(ran):
    document = json.loads(shown(ran, "speedscope"))
    (profile,) = document["profiles"]
    names = [it["name"] for it in document["shared"]["frames"]]
    seconds = {
        names[it[-1]]: weight
        for it, weight in zip(profile["samples"], profile["weights"], strict=True)
    }
    assert seconds["long (job.py:7)"] > seconds["short (job.py:4)"] > 0.1
    assert sum(profile["weights"]) == pytest.approx(profile["endValue"])


def test_perfetto_gets_nested_slices_and_the_memory(ran):
    events = json.loads(shown(ran, "perfetto"))["traceEvents"]
    spans = {it["name"]: (it["ts"], it["ts"] + it["dur"]) for it in events if it["ph"] == "X"}
    inner, outer = spans["long (job.py:7)"], spans["<module> (job.py:11)"]
    assert outer[0] <= inner[0] < inner[1] <= outer[1] <= spans["all"][1]
    assert max(it["args"]["MiB"] for it in events if it["ph"] == "C") > 60
