"""`unstall report` on the traces of `torch.profiler`."""

import gzip
import json
import random
from pathlib import Path

import pytest
from gpu_traces import Job

from unstall.cli.main import main

SOURCE = """\
import torch


def load(index):
    return resize(read(index))


def forward(model, batch):
    return model(batch)


def train(model, loader):
    for batch in loader:
        loss = forward(model, batch.to("cuda"))
        loss.backward()
        print(loss.item())
"""
TRAIN, FORWARD, LOAD = "train.py(12): train", "train.py(8): forward", "train.py(4): load"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(SOURCE)

    def run(trace, *options, layout="json", status=(0, 1)):
        path = trace.write(Path("profile.json")) if isinstance(trace, Job) else trace
        with pytest.raises(SystemExit) as stopped:
            main(["report", str(path), "--output-format", layout, *options])
        out, err = capsys.readouterr()
        assert stopped.value.code in status, err
        return json.loads(out) if layout == "json" and out else out or err

    return run


def training(step, steps=6, **options):
    job = Job(**options)
    with job.function("train.py(16): <module>"):
        with job.function("torch/profiler/profiler.py(800): start"):
            job.work(5)
        with job.function(TRAIN):
            for number in range(steps):
                with job.annotation(f"ProfilerStep#{number}"):
                    step(job)
    return job


def model(job, kernels=20, length=500):
    with job.function(FORWARD), job.function("nn.Module: Net_0"):
        for _ in range(kernels):
            job.launch(length)


def busy(job):
    model(job)
    job.read()


def starved(job, length=9000):
    with (
        job.function("torch/utils/data/dataloader.py(700): __next__"),
        job.annotation(LOADER),
        job.function(LOAD),
        job.function("PIL/Image.py(2200): resize"),
    ):
        job.work(length)
    job.upload()
    busy(job)


def launching(job):
    model(job, 200, 4)
    job.read()


def refilling(job):
    model(job, 100, 3)
    model(job, 1, 4000)
    job.read()


def reading_elements(job):
    for _ in range(50):
        job.read()


def within(name, category="python_function"):
    def step(job):
        with job.span(category, name):
            job.work(9000)
        busy(job)

    return step


def slow_backward(job):
    model(job, 2, 20)
    with job.function("torch/_tensor.py(570): backward"), job.on_autograd_thread():
        for _ in range(200):
            job.launch(4, operator="MmBackward0")


@pytest.mark.parametrize("vendor", ["cuda", "rocm"])
@pytest.mark.parametrize(
    ("step", "cause", "line", "words"),
    [
        (starved, "input-wait", 5, "prepares input, mostly in `resize`"),
        (launching, "per-item-work", 8, "1,200 kernels, half of them shorter than 4"),
        (refilling, "device-wait", 16, "6 waits in all, the costliest in `item`"),
        (reading_elements, "device-wait", 16, "300 waits"),
        (slow_backward, "per-item-work", 15, "cannot launch"),
        (within("torch/_dynamo/convert_frame.py(700): _compile"), "recompilation", 12, "compiles"),
        (within("torch/serialization.py(850): save"), "blocking-io", 12, "saves"),
        (within("cudaFree", "cuda_runtime"), "device-wait", 12, "frees memory"),
        (within("scipy/optimize/_lsap.py(9): match"), "slow-path", 12, "mostly in `match`"),
    ],
)
def test_idle_time_is_blamed_on_the_users_line(report, vendor, step, cause, line, words):
    (finding,) = report(training(step, vendor=vendor))["findings"]
    assert (finding["cause"], finding["path"], finding["line"]) == (cause, "train.py", line)
    assert words in finding["message"]


@pytest.mark.parametrize("vendor", ["cuda", "rocm"])
def test_a_long_wait_for_a_busy_device_is_no_stall(report, vendor):
    found = report(training(busy, vendor=vendor), "--min-impact", "low")
    assert found["findings"] == []
    assert found["device"]["idle_share"] < 0.02


def test_work_that_was_queued_in_time_is_not_the_hosts_fault(report):
    def stalled_stream(job):
        job.device_free += 50_000
        busy(job)

    text = report(training(stalled_stream), "--min-impact", "low", layout="full", status=(0,))
    assert "waited for another stream" in text


def test_the_figures_merge_overlaps_and_count_copies(report):
    job, rng = Job(), random.Random(0)
    covered = set()
    for number in range(300):
        start, length = rng.randrange(10_000), rng.randrange(1, 40)
        category = ("kernel", "gpu_memcpy", "gpu_memset")[number % 3]
        job.device.append(job.event(category, category, start, length, number % 4, bytes=10))
        covered.update(range(start, start + length))
    job.device.append(job.event("gpu_user_annotation", "ProfilerStep#1", 0, 20_000, 7))

    device = report(job)["device"]
    assert (device["kernels"], device["copies"][0]["bytes"]) == (100, 1000)
    assert device["busy_seconds"] == pytest.approx(len(covered) / 1e6)
    assert device["idle_share"] == pytest.approx(
        1 - len(covered) / (max(covered) + 1 - min(covered))
    )


def test_without_stacks_it_names_operators_and_says_how_to_record_them(report):
    text = report(training(refilling, stacks=False), layout="full")
    assert "the costliest in `aten::item`" in text
    assert "--> profile.json:1" in text
    assert "with_stack=True" in text


def test_code_that_is_elsewhere_or_has_changed_is_named_and_not_quoted(report):
    Path("train.py").unlink()
    (finding,) = report(training(starved))["findings"]
    assert (finding["path"], finding["line"], finding["scope"]) == ("train.py", 4, "load")

    def in_a_library(job):
        with job.function("models/images.py(30): preprocess"):
            job.work(9000)
        busy(job)

    Path("models").mkdir()
    Path("models/images.py").write_text("def preprocess():\n" + "    pass\n" * 40)
    (finding,) = report(training(in_a_library))["findings"]
    assert finding["line"] == 12
    assert [(it["path"], it["line"]) for it in finding["chain"]][-1] == ("models/images.py", 30)


def test_a_finding_can_be_silenced_or_left_out(report):
    assert report(training(refilling), "--ignore", "device-wait")["findings"] == []
    Path("train.py").write_text(SOURCE.replace("item())", "item())  # unstall: ignore"))
    assert report(training(refilling))["findings"] == []


def ranks(delay_of, count=3):
    jobs = [Job(rank=it, start=1e9) for it in range(count)]
    for step in range(6):
        for job in jobs:
            with job.function(TRAIN):
                starved(job, delay_of(job.rank, step))
        last = max(it.arrival for it in jobs)
        for job in jobs:
            job.all_reduce(last)
            job.read()
    for job in jobs:
        for event in (*job.host, *job.device):
            event["ts"] += job.rank * 7e6  # No two machines have one clock.
        job.write(Path(f"ranks/host{count - job.rank}.pt.trace.json.gz"))
    return Path("ranks")


def test_a_late_rank_is_named_with_what_kept_it(report):
    found = report(ranks(lambda rank, step: 9000 if rank == 1 else 10))
    late, own = found["findings"]
    assert (late["cause"], late["path"], late["line"]) == ("contention", "train.py", 5)
    assert late["message"].startswith("rank 1 is late")
    assert own["message"].startswith("on rank 1, the device idles")
    assert [it["rank"] for it in found["device"]["ranks"]] == [0, 1, 2]
    (collective,) = found["device"]["communication"]
    assert collective["exposed_seconds"] == pytest.approx(collective["seconds"])


def test_ranks_that_keep_pace_are_not_late_and_those_that_take_turns_are(report):
    assert report(ranks(lambda rank, step: 10))["findings"] == []
    found = report(ranks(lambda rank, step: 9000 if rank == step % 3 else 10))["findings"]
    assert "take turns" in found[0]["message"]


def test_communication_that_a_kernel_overlaps_is_not_exposed(report):
    job = Job()
    job.all_reduce(job.arrival, 1000)
    job.device.append(job.event("kernel", "gemm", job.device[0]["ts"], 750, 8))
    (collective,) = report(job)["device"]["communication"]
    assert collective["exposed_seconds"] == pytest.approx(250e-6)


@pytest.mark.parametrize("name", ["profile.json", "profile.json.gz"])
def test_a_truncated_trace_gives_what_it_holds(report, name):
    path = training(starved).write(Path(name))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 19 // 20])
    found = report(path)
    assert 60 < found["device"]["kernels"] < 120
    assert found["findings"][0]["cause"] == "input-wait"
    assert "cut short" in found["warnings"][0]

    path.write_bytes(whole[: len(whole) // 4])
    assert "those of the device come last" in report(path)["warnings"][0]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"bytes"', '"bandwidth": inf, "share": NaN, "bytes"').encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode().replace(b'python"', b'pyth\xf6n"'),
        lambda text: json.dumps(json.loads(text)["traceEvents"][::-1]).encode(),
        lambda text: (
            text.replace('"kernel"', '"Kernel"').replace("cuda_runtime", "Runtime").encode()
        ),
        lambda text: text.replace(
            'Events": [', 'Events": [1, {"ph": "X", "cat": "kernel"},'
        ).encode(),
    ],
)
def test_other_ways_to_save_it_give_the_same(report, saved):
    job = training(starved)
    clean = report(job)
    Path("profile.json").write_bytes(saved(json.dumps(job.document())))
    assert report(Path("profile.json")) == clean


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b'{"name": "settings"}', "no event of torch.profiler's"),
        (b"\x89PNG\r\n", "no event of torch.profiler's"),
        (b'{"traceEvents": [{"ph"', "cut short or damaged before its first event"),
    ],
)
def test_what_is_no_trace_is_a_clear_error(report, content, reason):
    Path("profile.json").write_bytes(content)
    assert reason in report(Path("profile.json"), status=(2,))


def test_a_folder_skips_other_files_and_older_traces_of_a_rank(report):
    training(starved, rank=0).write(Path("logs/worker.100.pt.trace.json"))
    training(busy, rank=0).write(Path("logs/worker.200.pt.trace.json"))
    Path("logs/config.json").write_text("{}")
    found = report(Path("logs"))
    assert (found["findings"], found["skipped"][0]["path"]) == ([], "logs/config.json")
    assert "left out: logs/worker.100" in found["warnings"][0]
    assert "--against compares runs" in report(Path("logs"), "--against", "logs", status=(2,))


def test_the_page_has_a_timeline_and_keeps_names_as_text(report):
    job = training(starved)
    job.launch(9000, name="<script>alert(1)</script>")
    page = report(job, layout="html")
    assert '<path class="idle-0"' in page
    assert "idle: preparing input" in page
    assert "<script>" not in page
