"""What is read from NVIDIA's library, across cards and drivers."""
import os
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from harness import (HOLD, MIB, notes, notes_but_of_stalls, peak, peaks, release, samples_of_each,
                     wait_for)

STEADY = {
    "util_pct": 51, "mem_util_pct": 17, "mem_used_bytes": 1100 * MIB,
    "mem_total_bytes": 81920 * MIB, "power_w": 210.5, "power_limit_w": 400, "temp_c": 61,
    "mem_temp_c": 66, "sm_clock_mhz": 1410, "mem_clock_mhz": 1593, "pstate": 0,
    "throttle_reasons": 4, "pcie_gen": 4, "pcie_width": 8, "pcie_gen_max": 5, "pcie_width_max": 16,
    "pcie_rx_bytes_per_s": 2048 * MIB, "pcie_tx_bytes_per_s": 512 * MIB, "nvlink_links": 4,
    "ecc_corrected": 3, "ecc_uncorrected": 0,
}


def watch_until_steady(gpuwhy, expected):
    def check(report):
        assert {name: peak(report["gpus"][1], name) for name in expected} == expected
    return gpuwhy.watch(check)["gpus"][1]


def test_every_reading(gpuwhy):
    gpu = watch_until_steady(gpuwhy, STEADY)
    assert peak(gpu, "fan_pct") is None and peak(gpu, "sm_active_pct") is None
    assert [gpu[key] for key in ("name", "pci", "serial", "vbios", "driver")] == [
        "Simulated", "0000:1b:00.0", "1320000000001", "92.00.00.00.01", "590.00.00"]


@pytest.mark.parametrize("settings", [
    "", "nvlink5", "gpm", "gpm,unsupported=GpmSampleGet", "gpm,fail=GpmSampleGet",
    "gpm,fail=GpmMetricsGet,error=17", "nvlink5,fail=NvLinkState@0-0.15"])
def test_traffic_by_each_route(gpuwhy, settings):
    def check(report):
        metrics = report["gpus"][0]["metrics"]
        assert metrics["nvlink_tx_bytes_per_s"]["mean"] == approx(8192 * MIB, rel=0.1)
        assert metrics["nvlink_rx_bytes_per_s"]["mean"] == approx(4096 * MIB, rel=0.1)
        assert metrics["pcie_rx_bytes_per_s"]["mean"] == 2048 * MIB
        assert peak(report["gpus"][0], "tensor_active_pct") == (25 if settings == "gpm" else None)

    gpuwhy.double(settings)
    gpuwhy.watch(check)


def test_gpm_can_be_left_alone(gpuwhy):
    gpuwhy.double("gpm")
    gpuwhy.env["GPUWHY_GPM"] = "0"
    assert peaks(gpuwhy.monitor(), "sm_active_pct") == [None, None]


def test_what_a_card_lacks_is_absent(gpuwhy):
    gpuwhy.double("geforce,unsupported=ClockInfo,fail=PerformanceState")
    gpu = gpuwhy.monitor()["gpus"][0]
    assert peak(gpu, "fan_pct") == 104 and peak(gpu, "power_w") == 200.5
    assert "serial" not in gpu
    assert not {"mem_temp_c", "nvlink_links", "ecc_corrected", "sm_clock_mhz", "pstate"} & set(
        gpu["metrics"])


def test_an_old_driver_with_missing_symbols(gpuwhy):
    gpuwhy.double(driver="nvml-440")
    watch_until_steady(gpuwhy, {**STEADY, "mem_used_bytes": 1700 * MIB})


@pytest.mark.parametrize("error", [999, 17])
@pytest.mark.parametrize("call, expected", [
    ("GetFieldValues", {"power_w": 210.5}), ("GetMemoryInfo_v2", {"mem_used_bytes": 1700 * MIB}),
    ("GetTemperatureV", {"temp_c": 61}), ("ClocksEventReasons", {"throttle_reasons": 4})])
def test_a_newer_call_that_always_fails_gives_way_to_the_older(gpuwhy, call, expected, error):
    gpuwhy.double(f"fail={call},error={error}")
    watch_until_steady(gpuwhy, expected)


def test_a_newer_call_that_begins_to_fail_and_then_recovers(gpuwhy):
    def memory(report):
        return report["gpus"][1]["metrics"]["mem_used_bytes"]

    gpuwhy.double("fail=GetMemoryInfo_v2,while=fault")
    gpuwhy.start("monitor", "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", lambda report: memory(report)["max"] == 1100 * MIB)
    Path("fault").touch()
    gpuwhy.reaches("m.gpuwhy", lambda report: memory(report)["mean"] > 1400 * MIB)
    Path("fault").unlink()
    gpuwhy.reaches("m.gpuwhy", lambda report: memory(report)["mean"] < 1400 * MIB)


def test_traffic_that_no_call_gives_is_noted(gpuwhy):
    gpuwhy.double("fail=GetFieldValues")
    gpuwhy.watch(lambda report: "NVLink traffic" in notes(report)["reading-failed"])


@pytest.mark.parametrize("driver", ["nvml", "nvml-535", "nvml-440"])
def test_process_lists_of_each_generation(gpuwhy, driver):
    gpuwhy.double(driver=driver)
    many = "".join(f"{5000000 + n} 1 {n} 0\n" for n in range(100))
    Path("jobs").write_text(f"{many}{os.getpid()} 0 -1 0\n{os.getpid()} 0 -1 0 G\n")
    first, second = gpuwhy.monitor()["gpus"]
    [process] = first["processes"]
    assert process["pid"] == os.getpid() and "peak_memory_bytes" not in process
    assert [entry["peak_memory_bytes"] for entry in second["processes"]] == [
        n * MIB for n in range(100)]


@pytest.mark.parametrize("driver, settings, power", [
    ("nvml", "gpm", {"nvmlDeviceGetFieldValues", "FieldPower"}),
    ("nvml", "geforce", {"nvmlDeviceGetFieldValues", "FieldPower"}),
    ("nvml-440", "", {"nvmlDeviceGetPowerUsage"})])
def test_profile_hurries_only_power(gpuwhy, driver, settings, power):
    gpuwhy.double(f"gpus=1,calls=calls,{settings}", driver)
    job = gpuwhy.start("profile", "-o", "p.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("p.gpuwhy", lambda report: report["duration_s"] > 2)

    def hurried():
        calls = Counter(Path("calls").read_text().split())
        calls["nvmlDeviceGetNvLinkState"] /= 18  # One reading asks about every link,
        calls["nvmlDeviceGetClockInfo"] /= 2  # or about both clocks.
        usual = calls["nvmlDeviceGetUtilizationRates"]
        return {name for name, count in calls.items() if count > 2 * usual}

    wait_for(lambda: hurried() == power)
    release(job)


@pytest.mark.parametrize("words, fewest, most", [([], 0, 32), (["-i", "5ms"], 150, 210)])
def test_profile_asks_a_slow_driver_less_often(gpuwhy, words, fewest, most):
    gpuwhy.double("gpus=1,power_cost=0.0004")
    job = gpuwhy.start("profile", *words, "-o", "p.gpuwhy", "sh", "-c", HOLD)
    gpuwhy.reaches("p.gpuwhy", samples_of_each(40 + fewest))
    release(job)
    report = gpuwhy.analyze("p.gpuwhy")
    [gpu] = report["gpus"]
    assert gpu["samples"] <= most * report["duration_s"]
    assert gpu["samples"] + report["lost"]["samples"] >= fewest * gpu["energy"]["covered_s"]


def test_mig(gpuwhy):
    gpuwhy.double("mig")
    Path("jobs").write_text("5000000 0 700 0\n")
    gpu = gpuwhy.monitor()["gpus"][0]
    assert peak(gpu, "util_pct") is None and peak(gpu, "power_w") == 200.5
    assert [peak(part, "mem_used_bytes") for part in gpu["mig"]] == [1000 * MIB, 16 * MIB]
    assert [process["pid"] for process in gpu["processes"]] == [5000000]


def test_a_denied_gpu_is_skipped_quietly(gpuwhy):
    gpuwhy.double("gpus=3,denied=1")
    report = gpuwhy.monitor()
    assert [gpu["index"] for gpu in report["gpus"]] == [0, 2] and not notes_but_of_stalls(report)


def test_xid(gpuwhy):
    gpuwhy.double("xid=79")
    gpuwhy.watch(lambda report: notes(report)["xid"] == "GPU 0 reported Xid 79.")


@pytest.mark.parametrize("settings, source", [("", "counter"), ("counter_gain=1.6", "integrated"),
                                              ("counter_reset=0.5", "counter"),
                                              ("unsupported=TotalEnergy", "integrated")])
def test_energy(gpuwhy, settings, source):
    def check(report):
        gpu = report["gpus"][0]
        assert gpu["energy"]["covered_s"] > 1.5 and gpu["energy"]["source"] == source
        assert gpu["energy_j"] == approx(200.5 * gpu["energy"]["covered_s"], abs=41)

    gpuwhy.double(settings)
    gpuwhy.watch(check)
