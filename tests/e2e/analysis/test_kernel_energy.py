"""Joules per kernel and per range. tests/unit/test_energy_fit.c simulates each kind of sensor."""
import bisect
import gzip
import json
import random
import re
import zlib
from datetime import timezone
from pathlib import Path

import pytest
from pytest import approx

from cuda import use_cuda
from harness import BUILD, eventually, notes, rows
from logs import START, event, stamp

EPOCH_US = int(START.replace(tzinfo=timezone.utc).timestamp()) * 10**6
IDLE = 70


@pytest.mark.parametrize("run, by_the_meter", [("square_A100", 747), ("step_A100", 1188),
                                               ("step_3090", 2578), ("step_K40m", 595)])
def test_against_an_external_meter(gpuwhy, samples, run, by_the_meter):
    gpuwhy.env["TZ"] = "Etc/GMT-1"
    files = [samples / "meter" / run / name for name in ("nvidia-smi.csv", "kernels.json")]
    for order in files, files[::-1]:
        report = gpuwhy.analyze(*order)
        assert report["kernels"][0]["energy_j"] == approx(by_the_meter, rel=0.1)
        assert sum(part["energy_j"] for part in report["energy_breakdown"]) == approx(
            report["energy_j"])
        assert len(report["gpus"]) == 1


def test_the_a100s_window_is_found(gpuwhy, samples):
    gpuwhy.env["TZ"] = "Etc/GMT-1"
    run = samples / "meter/square_A100"
    gpu, = gpuwhy.analyze(run / "nvidia-smi.csv", run / "kernels.json")["gpus"]
    assert gpu["power_sensor"]["window_s"] == approx(0.025, abs=0.005)


def write(events, watts_of, seconds, outside=IDLE, gpus=1):
    """The trace, and an H100's log of it: every 100 ms, the mean of the last 25."""
    changes = sorted((each["ts"] + end * each["dur"], (1 - 2 * end) * (watts_of(each) - IDLE))
                     for each in events if each["cat"] in ("kernel", "gpu_memset", "gpu_memcpy")
                     for end in (0, 1))
    times, energy, watts = [-1e9], [0], [outside]
    began, ended = changes[0][0], changes[-1][0]
    for time, change in [(began, IDLE - outside), *changes, (ended, outside - IDLE)]:
        energy.append(energy[-1] + watts[-1] * (time - times[-1]))
        times.append(time)
        watts.append(watts[-1] + change)

    def drawn(time):
        at = bisect.bisect_right(times, time) - 1
        return energy[at] + watts[at] * (time - times[at])

    noise = random.Random(1)
    readings = [(drawn(at) - drawn(at - 25_000)) / 25_000 + noise.uniform(-2, 2)
                for at in range(0, seconds * 10**6, 100_000)]
    Path("smi.csv").write_text("timestamp, index, power.draw [W]\n" + "".join(
        f"{stamp(poll / 100 + 0.005)}, {gpu}, {readings[poll // 10]:.2f}\n"
        for poll in range(seconds * 100) for gpu in range(gpus)))
    Path("trace.json").write_text(json.dumps([{**each, "ts": EPOCH_US + each["ts"]}
                                              for each in events]))


def by_name(**watts):
    return lambda each: watts[each["name"]]


@pytest.mark.heavy
def test_joules_per_step_of_a_real_model(gpuwhy, samples):
    real = [each for each in json.load(gzip.open(samples / "traces/h100_qwen.json.gz"))[
        "traceEvents"] if each.get("cat") in ("kernel", "gpu_memset", "gpu_memcpy")]
    began = min(each["ts"] for each in real)
    events = []
    for step in range(120):
        start = 2e6 + step * 53_700
        events += [event("user_annotation", "step", start, 50_000),
                   event("cuda_runtime", "cudaGraphLaunch", start + 1, 5, correlation=step + 1)]
        events += [event("kernel", each["name"][:150], start + 20 + round(each["ts"] - began, 3),
                         each["dur"], correlation=step + 1) for each in real]

    def watts_of(each):
        return 250 + zlib.crc32(each["name"].encode()) % 400

    write(events, watts_of, seconds=11)
    truth = sum(watts_of(each) * each["dur"] for each in events if each["cat"] == "kernel") / 1e6
    report = gpuwhy.analyze("smi.csv", "trace.json")
    step = rows(report, "ranges")["step"]
    assert step["energy_j"] == approx(truth, rel=0.05) and step["energy_basis"] == "integrated"
    assert abs(step["energy_j"] - truth) <= step["energy_error_j"]
    assert report["energy_breakdown"][0]["kind"] == "group"
    assert report["kernels"][0]["energy_basis"] == "group"
    assert "energy_j" not in report["kernels"][0]


def test_kernels_that_overlap_share_what_was_drawn(gpuwhy):
    write([event("kernel", "a", 2e6, 6e6), {**event("kernel", "b", 5e6, 6e6), "tid": 8}],
          by_name(a=200, b=200), seconds=14)
    report = gpuwhy.analyze("smi.csv", "trace.json")
    both = 3 * (200 + 330 + 200)
    assert sum(part["energy_j"] for part in report["energy_breakdown"] if part["names"]) == approx(
        both, rel=0.03)
    assert [row["energy_j"] for row in report["kernels"]] == approx([both / 2] * 2, rel=0.03)
    assert "(idle)" in gpuwhy("analyze", "smi.csv", "trace.json").stdout


def test_short_ranges_that_alternate_are_fitted(gpuwhy):
    events, dice, now = [], random.Random(2), 2e6
    while now < 30e6:
        name = "a" if dice.random() < 0.2 + 0.6 * (now // 2e6 % 2) else "b"
        link = len(events) + 1
        events += [event("user_annotation", f"in {name}", now, 8000),
                   event("cuda_runtime", "cudaLaunchKernel", now + 1, 5, correlation=link),
                   event("kernel", name, now + 10, 8000, correlation=link)]
        now += 8010
    write(events, by_name(a=400, b=150), seconds=32)
    for name, row in rows(gpuwhy.analyze("smi.csv", "trace.json"), "ranges").items():
        truth = {"in a": 400, "in b": 150}[name] * row["gpu_ns"] / 1e9
        assert row["energy_j"] == approx(truth, rel=0.05) and row["energy_basis"] == "fitted"


def test_a_busy_gpu_beside_the_trace_is_not_taken_for_idle(gpuwhy):
    write([event("kernel", "a", 4e6 + i * 700_000, 400_000) for i in range(8)], by_name(a=300),
          seconds=14, outside=280)
    parts = {part["kind"]: part for part in gpuwhy.analyze("smi.csv", "trace.json")[
        "energy_breakdown"]}
    assert parts["row"]["energy_j"] == approx(3.2 * 300, rel=0.05)
    assert parts["idle"]["energy_j"] == approx(2.1 * IDLE, rel=0.15)
    assert parts["remainder"]["energy_j"] == approx(8.7 * 280, rel=0.05)


def test_a_load_that_the_sensor_cannot_follow_is_unresolved(gpuwhy):
    write([event("kernel", "a", i * 5000, 1500) for i in range(2000)], by_name(a=400), seconds=10)
    report = gpuwhy.analyze("smi.csv", "trace.json")
    assert report["kernels"][0]["energy_basis"] == "unresolved"
    assert "energy_j" not in report["kernels"][0]
    assert "(unresolved)" in gpuwhy("analyze", "smi.csv", "trace.json").stdout


@pytest.mark.parametrize("zone, gpus, code", [("Etc/GMT-1", 1, "power-elsewhen"),
                                              ("UTC", 2, "gpus-unmatched")])
def test_files_that_do_not_match_say_why(gpuwhy, zone, gpus, code):
    write([event("kernel", "a", 2e6, 3e6)], by_name(a=200), seconds=7, gpus=gpus)
    gpuwhy.env["TZ"] = zone
    report = gpuwhy.analyze("smi.csv", "trace.json")
    assert code in notes(report) and report["energy_breakdown"] == []


@pytest.mark.vendor
def test_profile_needs_nothing_more(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    client = BUILD / "libexec/nvtx-client"

    def profile_on_time():
        """A run in which the sampler was kept from its core is made again."""
        errors = gpuwhy("profile", "--force-overwrite", "-o", "p.gpuwhy", client, "cuda",
                        10_000).stderr
        report = gpuwhy.analyze("p.gpuwhy")
        assert report["gpus"][0]["energy"]["reading_interval_s"] < 0.01
        read = re.findall(r"only the (\d+)%", notes(report).get("energy-partial", ""))
        assert not read or int(read[0]) > 96
        return errors, rows(report, "ranges")["step"]

    errors, step = eventually(profile_on_time)
    assert step["energy_j"] == approx(200.5 * step["gpu_ns"] / 1e9, rel=0.05)
    assert "GPU energy: " in errors
