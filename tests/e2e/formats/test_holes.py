"""Traces with holes: the time between a profiler's windows, and launches with no work."""
import json
from pathlib import Path

import pytest
from PIL import Image

from harness import findings, notes, tally
from logs import event, launched

BASE = 1767225600 * 10**9


def window(start, first_id, gpu=0, pid=200, step=3):
    host = {"pid": pid, "tid": pid}
    return [{**event("Trace", "PyTorch Profiler (0)", start, 10_100), "pid": "Spans"},
            {**event("user_annotation", f"ProfilerStep#{step}", start, 10_100), **host},
            {**event("cuda_runtime", "cudaLaunchKernel", start + 10, 5, correlation=first_id),
             **host},
            event("kernel", "matmul", start + 50, 10_000, correlation=first_id, device=gpu)]


def write(name, entries, **sections):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(
        {"baseTimeNanoseconds": BASE, **sections, "traceEvents": entries}))


def write_windows(ranks):
    for rank in range(ranks):
        info = {"distributedInfo": {"rank": rank, "world_size": ranks}}
        write(f"w/{rank}.early.json", window(5e9, 1, rank, 200 + rank), **info)
        write(f"w/{rank}.late.json", window(5.02e9, 901, rank, 200 + rank, step=53), **info)


def assert_two_windows(report, gpus):
    assert tally(report, "kernels") == {"matmul": 2 * gpus}
    assert [gpu["busy_ns"] for gpu in report["gpus"]] == [20_000_000] * gpus
    assert sum(cause["ns"] for cause in report["time"]) == 20_200_000 * gpus
    assert report["duration_s"] == pytest.approx(0.0202) and report["complete"]
    assert report["steps"]["count"] == 2 and not report["findings"]
    assert list(notes(report)) == ["trace-paused"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_ranks_windows_are_one_trace(gpuwhy, ranks):
    write_windows(ranks)
    assert_two_windows(gpuwhy.analyze("w"), ranks)
    assert_two_windows(gpuwhy.analyze(*sorted(Path("w").iterdir(), reverse=True)), ranks)


def test_windows_in_one_file(gpuwhy):
    write("t.json", window(5e9, 1) + window(5.02e9, 901, step=53))
    assert_two_windows(gpuwhy.analyze("t.json"), 1)


def test_windows_may_use_different_gpus(gpuwhy):
    write("w/a.json", window(5e9, 1, gpu=1))
    write("w/b.json", window(5.02e9, 901, gpu=0) + window(5.02e9, 902, gpu=1)[2:])
    assert [gpu["busy_ns"] for gpu in gpuwhy.analyze("w")["gpus"]] == [10_000_000, 20_000_000]


def test_a_second_run_with_the_same_pid_is_no_window(gpuwhy):
    info = {"distributedInfo": {"rank": 0, "world_size": 2}}
    write("w/a.json", window(5e9, 1), **info)
    write("w/b.json", window(5.02e9, 1), **info)
    report = gpuwhy.analyze("w")
    assert tally(report, "kernels") == {"matmul": 1}
    assert "1 earlier run of that name is left out" in notes(report)["other-jobs"]


def test_a_later_window_is_not_overwritten_by_an_export(gpuwhy):
    write_windows(1)
    assert "is one of the inputs" in gpuwhy("export", "w", "-o", "w/0.late.json", status=1).stderr


def steps(start, first_id, count=4):
    entries = []
    for i in range(2 * count):
        at, ids = start + 1000 * i, {"correlation": first_id + i}
        entries += [event("cuda_runtime", "cudaLaunchKernel", at, 5, **ids),
                    event("kernel", "ab"[i % 2], at + 10, 990, **ids)]
    return [event("cuda_runtime", "cudaProfilerStart", start - 1, 1), *entries]


def test_the_silence_before_a_profiler_starts_again_is_no_gap_and_no_step(gpuwhy):
    report = gpuwhy.analyze_text(json.dumps(steps(100, 1) + steps(9e6, 100)))
    assert "trace-paused" in notes(report) and not report["findings"]
    assert {step["duration_ns"] for step in report["steps"]["list"]} == {2_000_000}


def launches(call, recorded, count=10):
    entries = []
    for i in range(count):
        entries += [event("cuda_runtime", call, 5000 * i, 30, correlation=2 * i + 1),
                    event("cuda_runtime", "cudaStreamSynchronize", 5000 * i + 40, 4950,
                          correlation=2 * i + 2)]
        if i in recorded:
            entries.append(event("kernel", "decode", 5000 * i + 50, 4900, correlation=2 * i + 1))
    return entries


def causes(report):
    return {cause["cause"]: cause["ns"] for cause in report["time"]}


@pytest.mark.parametrize("call", ["cudaGraphLaunch", "hipGraphLaunch", "cudaLaunchKernel"])
@pytest.mark.parametrize("recorded", [(0, 9), (0, 1), (4, 7)])
def test_launches_with_no_work_leave_no_gap(gpuwhy, call, recorded):
    report = gpuwhy.analyze_text(json.dumps(launches(call, recorded)))
    assert notes(report)["work-missing"].startswith("8 of 10 launches")
    assert causes(report)["unrecorded"] >= 39_900_000 and not report["findings"]


def test_a_few_such_launches_hide_no_other_gap(gpuwhy):
    entries = launches("cudaGraphLaunch", set(range(20)) - {7}, 20) + [
        event("user_annotation", "save", 100_000, 50_000)]
    report = gpuwhy.analyze_text(json.dumps(entries))
    assert notes(report)["launches-without-work"].startswith("1 of 20 launches")
    assert causes(report)["unrecorded"] == pytest.approx(5_000_000, rel=0.02)
    assert findings(report)["gpu-gaps"]["where"][0]["name"] == "save"


def test_a_memset_with_no_work_puts_only_its_own_time_in_doubt(gpuwhy):
    entries = launches("cudaLaunchKernel", range(10)) + [
        event("cuda_runtime", "cudaMemset", 50_000, 10_000),
        event("user_annotation", "save", 60_000, 40_000)]
    report = gpuwhy.analyze_text(json.dumps(entries))
    assert causes(report)["unrecorded"] == 10_000_000
    assert findings(report)["gpu-gaps"]["where"][0]["name"] == "save"


def test_a_launch_that_is_captured_into_a_graph_has_no_work_to_miss(gpuwhy):
    entries = launches("cudaLaunchKernel", (0, 9)) + [
        event("cuda_runtime", "cudaStreamBeginCapture", 4995, 1),
        event("cuda_runtime", "cudaStreamEndCapture", 44_995, 1)]
    report = gpuwhy.analyze_text(json.dumps(entries))
    assert not report["notes"] and "gpu-gaps" in findings(report)


def test_runs_that_are_named_together_are_said_to_be_apart(gpuwhy):
    write("w/a.json", window(5e9, 1))
    write("w/b.json", window(5.02e9, 1))
    assert list(notes(gpuwhy.analyze("w/a.json", "w/b.json"))) == ["traces-apart"]


@pytest.mark.parametrize("in_time_order", [True, False])
def test_a_trace_that_was_cut_short_has_no_gap_that_its_job_had_not(gpuwhy, in_time_order):
    operators = [event("cpu_op", "aten::mm", 1000 * i, 5) for i in range(1, 101)]
    work = [each for i in range(1, 101) for each in launched("k", 1000 * i + 1, 995)]
    entries = operators + work
    text = json.dumps({"traceEvents": sorted(entries, key=lambda each: each["ts"])
                       if in_time_order else entries})
    report = gpuwhy.analyze_text(text[:len(text) * 2 // 3])
    assert not report["complete"] and "gpu-gaps" not in findings(report)
    assert ("work-missing" in notes(report)) != in_time_order
    assert ("works for 100%" in report["verdict"]) == in_time_order


def test_a_chart_has_no_line_in_a_pause(gpuwhy):
    write("t.json", window(5e9, 1) + window(5.02e9, 901, step=53))
    gpuwhy("analyze", "t.json", "-o", "t.png")
    picture = Image.open("t.png").convert("RGB")
    panel = picture.height - picture.width * 120 // 620  # The account is above it.
    middle = picture.crop((picture.width // 2, panel, picture.width * 3 // 4, picture.height))
    assert all(blue - red < 60 for red, _, blue in middle.getdata())


@pytest.mark.parametrize("name", ["cut.json", "cut.otf2"])
def test_an_export_ends_where_it_was_cut(gpuwhy, name):
    write("t.json", [event("user_annotation", "train", 0, 50_000),
                     *launches("cudaLaunchKernel", range(10))])
    gpuwhy("export", "t.json", "--to", "20ms", "-o", name)
    assert causes(gpuwhy.analyze(name)) == causes(gpuwhy.analyze("t.json", "--to", "20ms"))
    assert causes(gpuwhy.analyze(name, "--to", "1")) == causes(gpuwhy.analyze(name))


def test_a_step_that_an_export_cut_is_still_no_step(gpuwhy):
    write("t.json", [each for i in range(4) for each in window(10_100 * i, i + 1, step=i)[1:]])
    gpuwhy("export", "t.json", "--from", "5ms", "-o", "cut.json")
    assert gpuwhy.analyze("cut.json")["steps"]["count"] == 3
