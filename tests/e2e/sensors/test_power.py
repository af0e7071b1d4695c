"""`gpuwhy power`, used as HWEnergyTracer is and beyond."""
import csv
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest
from pytest import approx

from harness import (BINARY, HOLD, PATIENCE, counts, eventually, peaks, release,
                     samples_of_each, wait_for)
from sysfs_trees import amd_gpu

COLUMNS = "Time(s) Power(W) Temperature(C) Util.gpu(%) Util.mem(%)"


def read_trace(path):
    lines = Path(path).read_bytes().decode().split("\n")
    assert lines.pop() == ""
    assert all(re.fullmatch(r"\d+\.\d{6}( (\d+|NaN))+", line) for line in lines[5:])
    return lines[:5], [line.split(" ", 1) for line in lines[5:]]


def wait_for_rows(path, since):
    """The time of the last row that has been written, once that is `since` or later."""
    def last_time():
        lines = Path(path).read_text().splitlines()[:-1] if Path(path).exists() else []
        time = float(lines[-1].split()[0]) if len(lines) > 5 else 0 if len(lines) > 3 else -1
        assert time >= since
        return time
    return eventually(last_time, 0.02)


@pytest.mark.parametrize("vendor, title, columns, row, watts", [
    ("NVIDIA", "NVIDIA NVML", " Clock.sm(MHz) Clock.memory(MHz)", "201 60 50 16 1410 1593", 200.5),
    ("amd", "ROCM SMI", "", "250 58 83 25", 250)])
def test_its_own_recipe(gpuwhy, vendor, title, columns, row, watts):
    amd_gpu(gpuwhy.folder / "sys")
    script = f'"$0" power -v {vendor} & pid=$!; {HOLD}; kill -2 $pid; wait $pid'
    shell = subprocess.Popen(["bash", "-c", script, BINARY], env=gpuwhy.env)
    wait_for(lambda: gpuwhy.recorded_so_far("power.csv") > 1500)
    release(shell)
    assert shell.returncode == 0

    header, rows = read_trace("power.csv")
    assert header[:3] == [f"{title} Power Trace", "device_id 0", "sample_rate 1.0"]
    assert header[4] == COLUMNS + columns
    assert rows[0][0] == "0.000000" and {values for _, values in rows} == {row}
    key, joules = header[3].split(" ")
    report = gpuwhy.analyze("power.csv")
    seconds = float(rows[-1][0]) - report["gpus"][0]["energy"]["gaps_s"]
    assert key == "total_energy" and float(joules) == approx(watts * seconds, rel=0.12)
    assert counts(report) == [len(rows)]


def test_long_options(gpuwhy):
    gpuwhy("power", "--vendor", "nvidia", "--device_id", "1", "--sample_rate", "20",
           "--flush_rate", "0.1", "--output", "p.txt", "--duration", "0.1")
    assert read_trace("p.txt")[0][1:3] == ["device_id 1", "sample_rate 20.0"]


def test_each_tick_is_read_or_counted_as_lost(gpuwhy):
    """A loop that slept for the interval would drift by a tenth."""
    process = gpuwhy.start("power", "-o", "p.gpuwhy")
    gpuwhy.reaches("p.gpuwhy", samples_of_each(2000))
    process.terminate()
    process.wait()
    report = gpuwhy.analyze("p.gpuwhy")
    gpuwhy("export", "p.gpuwhy", "-o", "p.csv")
    with open("p.csv") as file:
        ticks = [datetime.fromisoformat(row["time"]).timestamp() for row in csv.DictReader(file)
                 if row["power_w"]]
    assert counts(report)[0] + report["lost"]["samples"] == approx(
        1000 * (max(ticks) - min(ticks)), rel=0.03)


def test_it_is_flushed_within_a_second_unless_asked_otherwise(gpuwhy):
    """The rows that come together show the period, in the trace's own time."""
    seldom = gpuwhy.start("power", "-f", "1h", "-o", "seldom.csv")
    wait_for_rows("seldom.csv", 0)
    process = gpuwhy.start("power")
    times = [wait_for_rows("power.csv", 0)]
    while len(times) < 2 or min(b - a for a, b in zip(times, times[1:])) > 1:
        times.append(wait_for_rows("power.csv", times[-1] + 0.1))
        assert len(times) < 8
    assert wait_for_rows("seldom.csv", 0) < times[-1]
    assert Path("power.csv").read_text().splitlines()[3].strip() == "total_energy"
    for each in process, seldom:
        each.terminate()
        assert each.wait() == 0


@pytest.mark.threads
def test_unknown_readings_are_nan(gpuwhy):
    gpuwhy.double("unsupported=Utilization")
    gpuwhy("power", "--duration", "0.1")
    assert read_trace("power.csv")[1][0][1] == "201 60 NaN NaN 1410 1593"


@pytest.mark.threads
def test_a_lost_gpus_readings_become_nan(gpuwhy):
    gpuwhy.double("lose=:0,while=fault")
    gpuwhy.start("power")
    wait_for(lambda: gpuwhy.recorded_so_far("power.csv"))
    Path("fault").touch()
    wait_for(lambda: Path("power.csv").read_text().endswith(" NaN" * 6 + "\n"))


@pytest.mark.parametrize("choice, names", [
    ("GPU-0200abcd", {"power.csv": "221"}), ("0000:1B:00.0", {"power.csv": "211"}),
    ("2,0", {"power.gpu0.csv": "201", "power.gpu2.csv": "221"}),
    ("all", {"power.gpu0.csv": "201", "power.gpu1.csv": "211", "power.gpu2.csv": "221",
             "power.amd-gpu0.csv": "250"})])
def test_choosing_gpus(gpuwhy, choice, names):
    gpuwhy.double("gpus=3")
    amd_gpu(gpuwhy.folder / "sys")
    gpuwhy("power", "-d", choice, "--duration", "0.1")
    assert {path.name: read_trace(path)[1][0][1][:3] for path in Path().glob("power*")} == names


def test_the_vendor_is_found(gpuwhy):
    gpuwhy.no_nvidia()
    amd_gpu(gpuwhy.folder / "sys")
    assert gpuwhy("power", "-o", "-", "--duration", "0.1").stdout.startswith("ROCM SMI Power Trace")


@pytest.mark.parametrize("words, complaint", [(["-d", "7"], "no GPU '7'; this host has nvidia 0"),
                                              (["-v", "AMD"], "no amd GPU '0'")])
def test_a_gpu_that_is_not_there(gpuwhy, words, complaint):
    assert complaint in gpuwhy("power", *words, status=1).stderr
    assert complaint in gpuwhy("power", *words, "--", "sh", "-c", "exit 4", status=4).stderr
    assert not Path("power.csv").exists()


@pytest.mark.threads
def test_a_recording_has_full_precision_and_the_sensors_true_period(gpuwhy):
    gpuwhy.double("square,costs")
    process = gpuwhy.start("power", "-d", "all", "-o", "p.gpuwhy")

    def check(report):
        periods = [gpu["energy"]["update_period_s"] for gpu in report["gpus"]]
        assert report["duration_s"] > 2 and periods == approx([0.1] * 2, rel=0.05)

    assert all(watts % 1 != 0 for watts in peaks(gpuwhy.reaches("p.gpuwhy", check), "power_w"))
    process.terminate()
    assert "changed only every" in process.communicate()[1]


def test_a_command_with_a_baseline(gpuwhy):
    gpuwhy.double("follow")
    times = gpuwhy("power", "--idle", "0.8", "-o", "p.gpuwhy", "--", "bash", "-c",
                   "echo $$ 0 500 90 > jobs; echo $EPOCHREALTIME; sleep 2; echo $EPOCHREALTIME; "
                   ": > jobs; exit 3", status=3).stdout.split()
    seconds = float(times[1]) - float(times[0])
    report = gpuwhy.analyze("p.gpuwhy")
    energy = report["gpus"][0]["energy"]
    assert report["duration_s"] >= 1.6 + seconds and energy["idle_w"] == approx(60, abs=1.5)
    assert energy["above_idle_j"] == approx(279 * seconds, rel=0.15)
    assert energy["command_j"] == approx(339 * seconds, rel=0.15)


def test_cost_and_carbon_only_when_asked(gpuwhy):
    log = "timestamp, power.draw [W]\n2024/01/01 10:00:00, 500\n2024/01/01 12:00:00, 500\n"
    assert not {"cost", "co2_g"} & set(gpuwhy.analyze_text(log)["energy"])
    rates = ["--price", "0.25", "--carbon-intensity", "400"]
    energy = gpuwhy.analyze_text(log, *rates)["energy"]
    assert (energy["total_wh"], energy["cost"], energy["co2_g"]) == (1000, 0.25, 400)
    assert "0.250 at 0.25 per kWh; 400 g of CO2" in gpuwhy("analyze", "log.txt", *rates).stdout


def test_a_driver_that_never_answers_is_a_failure(gpuwhy):
    gpuwhy.double("hang=Init")
    assert "no GPU had answered" in gpuwhy("power", "--duration", "0.1", status=1).stderr


def test_it_ends_when_its_pipe_closes(gpuwhy):
    process = gpuwhy.start("power", "-f", "0.1", "-o", "-")
    assert process.stdout.readline() == "NVIDIA NVML Power Trace\n"
    process.stdout.close()
    assert process.wait(PATIENCE) == 1
