"""Whatever goes wrong around it, the job is unharmed and what was measured is kept."""
import os
import resource
import signal
from pathlib import Path

import pytest

from harness import (HOLD, children, counts, notes, peak, peaks, recorder_of, release,
                     samples_of_each, wait_for)


def start_job(gpuwhy, output="r.gpuwhy", **options):
    return gpuwhy.start("run", "-o", output, "sh", "-c", f"{HOLD}; echo done; exit 7", **options)


def ends_unharmed(job):
    """Returns gpuwhy's warnings."""
    out, errors = release(job)
    assert (job.returncode, out) == (7, "done\n"), errors
    return [line for line in errors.splitlines() if line.startswith("gpuwhy:")]


def only_warning(job):
    """One that comes while the job runs."""
    warning = b""
    while not warning.endswith(b"\n"):
        warning += os.read(job.stderr.fileno(), 1) or pytest.fail("there was no warning")
    assert ends_unharmed(job) == []
    return warning.decode()


def strike(gpuwhy, fault):
    """Starts a job, and then a fault once each GPU has been read. Returns the job."""
    gpuwhy.double(f"{fault},while=fault")
    job = start_job(gpuwhy)
    gpuwhy.reaches("r.gpuwhy", samples_of_each(8))
    Path("fault").touch()
    return job


@pytest.mark.parametrize("output, cause", [("/dev/full", "No space left"),
                                           ("file/r.gpuwhy", "Not a directory")])
def test_output_that_cannot_be_written(gpuwhy, output, cause):
    Path("file").touch()
    warning = only_warning(start_job(gpuwhy, output))
    assert output in warning and cause in warning


@pytest.mark.unsanitized
@pytest.mark.parametrize("output", ["r.gpuwhy", "r.csv"])
def test_a_disk_that_fills_midway(gpuwhy, output):
    limit = 6000
    assert "cannot write" in only_warning(start_job(
        gpuwhy, output,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))))
    report = gpuwhy.analyze(output)
    assert not report["complete"] and peaks(report, "power_w") == [200.5, 210.5]


def test_an_output_that_never_opens(gpuwhy):
    os.mkfifo("pipe")
    [warning] = ends_unharmed(start_job(gpuwhy, "pipe"))
    assert "left behind" in warning
    with open("pipe", "rb") as pipe:
        assert b"GPUWHY" in pipe.read()


@pytest.mark.parametrize("settings, cause", [("init=9", "Driver Not Loaded"),
                                             ("init=18", "mismatch"), ("gpus=0", "no GPU found")])
def test_no_driver(gpuwhy, settings, cause):
    gpuwhy.double(settings)
    assert cause in only_warning(start_job(gpuwhy))
    report = gpuwhy.analyze("r.gpuwhy")
    assert report["gpus"] == [] and "energy_j" not in report
    assert peak(report["hosts"][0], "ram_total_bytes") > 0


def test_no_library(gpuwhy):
    Path("libnvidia-ml.so.1").write_text("not a library")
    gpuwhy.env["LD_LIBRARY_PATH"] = str(gpuwhy.folder)
    assert "no GPU found" in only_warning(start_job(gpuwhy))


def test_a_recorder_that_crashes(gpuwhy):
    assert "recorder stopped" in only_warning(strike(gpuwhy, "crash="))
    report = gpuwhy.analyze("r.gpuwhy")
    assert not report["complete"] and min(counts(report)) >= 8


@pytest.mark.threads
def test_a_driver_that_never_starts(gpuwhy):
    gpuwhy.double("hang=Init")
    job = start_job(gpuwhy)
    gpuwhy.reaches("r.gpuwhy", lambda report: report["hosts"][0]["samples"] > 1)
    ends_unharmed(job)
    report = gpuwhy.analyze("r.gpuwhy")
    assert report["complete"] and "NVIDIA driver" in notes(report)["call-hung"]


@pytest.mark.threads
def test_a_gpu_that_is_lost(gpuwhy):
    job = strike(gpuwhy, "lose=:1")
    gpuwhy.reaches("r.gpuwhy", lambda report: counts(report)[0] >= counts(report)[1] + 8)
    assert ends_unharmed(job) == []
    report = gpuwhy.analyze("r.gpuwhy")
    assert report["lost"]["samples"] >= 7 and "GPU 1 was lost" in notes(report)["gpu-lost"]
    assert report["gpus"][1]["metrics"]["power_w"]["min"] == 210.5


@pytest.mark.threads
def test_a_gpu_that_hangs(gpuwhy):
    job = strike(gpuwhy, "gpus=3,hang=:1")
    gpuwhy.reaches("r.gpuwhy", lambda report: min(counts(report)[::2]) >= counts(report)[1] + 20)
    assert ends_unharmed(job) == []
    report = gpuwhy.analyze("r.gpuwhy")
    assert report["complete"] and [each["gpus"] for each in report["findings"]
                                   if each["id"] == "hardware-error"] == [[1]]


@pytest.mark.threads
def test_a_hung_call_costs_that_reading_alone(gpuwhy):
    gpuwhy.double("hang=Utilization:0")
    report = gpuwhy.watch(samples_of_each(13))
    assert peaks(report, "util_pct") == [None, 51]
    assert peaks(report, "temp_c") == [60, 61]


@pytest.mark.threads
def test_a_call_that_comes_back_is_used_again(gpuwhy):
    gpuwhy.double("hang=Utilization:0,while=fault")
    Path("fault").touch()
    gpuwhy.start("monitor", "-o", "m.gpuwhy", "-i", "0.01")
    gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "util_pct") == [None, 51])
    Path("fault").unlink()
    gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "util_pct") == [50, 51])


@pytest.mark.threads
def test_a_gpu_that_hangs_while_it_is_opened(gpuwhy):
    gpuwhy.double("hang=GetName:0")
    job = start_job(gpuwhy)
    gpuwhy.reaches("r.gpuwhy", lambda report: report["findings"][0]["message"]
                   == "GPU 0 stopped answering before it was first read.")
    ends_unharmed(job)
    assert [(gpu["index"], gpu["samples"] > 0) for gpu in gpuwhy.analyze("r.gpuwhy")["gpus"]] == [
        (0, False), (1, True)]


@pytest.mark.parametrize("output", ["r.gpuwhy", "r.csv"])
def test_kill_9_of_everything(gpuwhy, output):
    process = gpuwhy.start("run", "-o", output, "sleep", "600")
    wait_for(lambda: gpuwhy.recorded_so_far(output) >= 10)
    os.kill(recorder_of(process), signal.SIGKILL)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    report = gpuwhy.analyze(output)
    assert not report["complete"] and counts(report)[0] >= 10
    assert "cut short" in gpuwhy("analyze", output).stdout


def test_kill_9_of_the_recorder_alone(gpuwhy):
    job = start_job(gpuwhy)
    wait_for(lambda: "sh" in children(job.pid))
    os.kill(recorder_of(job), signal.SIGKILL)
    assert "recorder stopped" in only_warning(job)


def test_energy_that_a_slow_driver_missed_is_named(gpuwhy):
    gpuwhy.double("hang=Init,while=fault")
    Path("fault").touch()
    job = start_job(gpuwhy)
    began = gpuwhy.reaches("r.gpuwhy", lambda report: "pid" in report["ranks"][0])["duration_s"]
    gpuwhy.reaches("r.gpuwhy", lambda report: report["duration_s"] > began + 0.5)
    Path("fault").unlink()
    gpuwhy.reaches("r.gpuwhy", samples_of_each(5))
    ends_unharmed(job)
    report = gpuwhy.analyze("r.gpuwhy")
    energy = report["gpus"][0]["energy"]
    assert 0.5 < energy["gaps_s"] <= report["runs"][0]["duration_s"] - energy["covered_s"] + 0.01
    assert "energy-gap" in notes(report)
