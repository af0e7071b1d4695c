"""A GPU that runtime power management has suspended is left asleep."""
import ctypes
import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from harness import BINARY, counts, notes, peak, peaks, samples_of_each
from machines import AMD, pretend
from sysfs_trees import amd_gpu, intel_gpu, rewrite, write

IN_ACCESS = 1
WAKING_FILES = ["hwmon/*/*_input", "hwmon/*/power*", "gpu_metrics", "*_busy_percent", "*_link_*",
                "config"]
POWER_FILES = {"power/control": "auto", "power/runtime_status": "suspended"}


@pytest.fixture
def root(gpuwhy):
    gpuwhy.no_nvidia()
    return gpuwhy.folder / "sys"


@pytest.fixture(params=["amd", "intel"])
def card(request, root):
    if request.param == "amd":
        device = amd_gpu(root, bus=0x1a, current_link_speed=16)
    else:
        device = intel_gpu(root, files={"hwmon/hwmon0/temp1_input": 58000,
                                        "hwmon/hwmon0/power1_max": 500_000_000})
    write(device, POWER_FILES)
    return device


@contextmanager
def never_read(card):
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        for path in (path for pattern in WAKING_FILES for path in card.glob(pattern)):
            assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_ACCESS) > 0
        yield
        assert events.read(4096) is None


@pytest.mark.threads
def test_it_is_read_only_while_it_is_awake(gpuwhy, card):
    def more_ticks(report):
        return gpuwhy.reaches("m.gpuwhy", samples_of_each(counts(report)[0] + 30))

    with never_read(card):
        gpuwhy.start("monitor", "-i", 0.02, "-o", "m.gpuwhy")
        report = gpuwhy.reaches("m.gpuwhy", samples_of_each(5))
    assert list(report["gpus"][0]["metrics"]) == ["suspended"]
    assert report["gpus"][0]["metrics"]["suspended"]["min"] == 1

    rewrite(card / "power/runtime_status", "active")
    report = gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "temp_c") == [58])
    assert report["gpus"][0]["metrics"]["suspended"]["min"] == 0

    rewrite(card / "power/runtime_status", "suspended")
    report = more_ticks(gpuwhy.analyze("m.gpuwhy"))
    with never_read(card):
        report = more_ticks(report)
    assert [note["code"] for note in report["notes"]].count("gpu-suspended") == 1


def test_no_command_wakes_it(gpuwhy, card):
    pretend(gpuwhy, [[AMD]], really=False)
    with never_read(card):
        gpuwhy("topo")
        gpuwhy("bind", "true")
        gpuwhy("run", "-o", "r.gpuwhy", "true")
        gpuwhy("power", "-o", "p.csv", "--", "true")


@pytest.mark.heavy
def test_hwloc_does_not_scan_its_bus(gpuwhy, root):
    cpu = max(os.sched_getaffinity(0))
    card = amd_gpu(root, config=bytes(256), local_cpulist=cpu, **{"class": "0x038000"})
    write(card, POWER_FILES)
    with never_read(card):
        [gpu] = json.loads(subprocess.check_output(
            ["unshare", "-rm", "sh", "-c",
             'mount -t tmpfs none /sys/bus && mkdir -p /sys/bus/pci/devices && '
             'ln -s "$1" /sys/bus/pci/devices && exec "$0" topo --json', BINARY, card],
            env=gpuwhy.env))["gpus"]
    assert (gpu["pci"], gpu["cpus"], gpu["usable"]) == ("0000:c1:00.0", [cpu], True)


@pytest.mark.parametrize("files", [
    {"power/control": "on", "power/runtime_status": "active"},
    {"power/runtime_status": "unsupported"}, {}])
def test_a_card_that_cannot_be_suspended_does_not_report_it(gpuwhy, root, files):
    write(amd_gpu(root), files)
    assert peaks(gpuwhy.watch(samples_of_each(1)), "suspended") == [None]


def test_suspended_dies_of_an_mi250x_are_still_counted_once(gpuwhy, root):
    dies = [amd_gpu(root, 0, 0xc1, 0x7408, node=1),
            amd_gpu(root, 1, 0xc6, 0x7408, node=2, power1_average=0)]
    for die in dies:
        write(die, POWER_FILES)
    gpuwhy.start("monitor", "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "suspended") == [1, 1])
    for die in dies:
        rewrite(die / "power/runtime_status", "active")
    report = gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "power_w")[0] == 250
                            and peaks(report, "util_pct") == [83, 83])
    assert peak(report["gpus"][1], "power_w") is None and "shared-package" in notes(report)
