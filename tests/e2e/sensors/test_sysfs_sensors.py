"""AMD and Intel GPUs, RAPL, Cray and Grace, on made-up trees."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from harness import BINARY, notes, peak, peaks, processes, samples_of_each
from sysfs_trees import amd_gpu, counting, intel_gpu, metrics_table, pci_chain, rewrite, write

NO_WRAP = 1 << 62


@pytest.fixture
def root(gpuwhy):
    gpuwhy.no_nvidia()
    return gpuwhy.folder / "sys"


def watts(device):
    return device["energy_j"] / device["energy"]["covered_s"]


def meters(report):
    return {meter["kind"]: watts(meter) for meter in report["meters"]}


def test_plain_files_come_before_the_table(gpuwhy, root):
    amd_gpu(root)
    [gpu] = gpuwhy.monitor()["gpus"]
    assert [peak(gpu, name) for name in ("power_w", "util_pct", "temp_c", "power_limit_w")] == [
        250, 83, 58, 500]
    assert (gpu["pci"], gpu["name"]) == ("0000:c1:00.0", "Made-up MI200")


@pytest.mark.parametrize("revision", [1, 3, 4, 5, 6, 7, 8, 9])
def test_the_table_gives_what_they_lack(gpuwhy, root, revision):
    amd_gpu(root, gpu_metrics=metrics_table(revision) + bytes(100), power1_average=None,
            gpu_busy_percent=None, temp1_input=None, temp2_input=None)
    [gpu] = gpuwhy.monitor()["gpus"]
    assert [peak(gpu, name) for name in ("power_w", "util_pct", "temp_c", "energy_counter_j")] == [
        255, 77, 61, approx(15300 if revision < 4 else 10**9 / 2**16, abs=1e-6)]
    assert peak(gpu, "mem_temp_c") is None


@pytest.mark.parametrize("table", [metrics_table(10), metrics_table()[:9], metrics_table(9)[:-1],
                                   b""])
def test_an_unknown_or_short_table_leaves_hwmon(gpuwhy, root, table):
    amd_gpu(root, gpu_metrics=table, power1_average=None, power1_input=410_000_000)
    [gpu] = gpuwhy.monitor()["gpus"]
    assert peak(gpu, "power_w") == 410 and peak(gpu, "energy_counter_j") is None


@pytest.mark.parametrize("second_die", [0, None])
def test_an_mi250x_is_counted_once(gpuwhy, root, second_die):
    amd_gpu(root, 0, 0xc1, 0x7408, node=1)
    amd_gpu(root, 1, 0xc6, 0x7408, node=2, power1_average=second_die)
    report = gpuwhy.watch(lambda report: "energy_j" in report)
    assert peaks(report, "power_w") == [250, None] and "shared-package" in notes(report)
    assert report["energy_j"] == report["gpus"][0]["energy_j"]

    gpuwhy.env["ROCR_VISIBLE_DEVICES"] = "1"
    report = gpuwhy.run("true", until=lambda report: "energy_j" in report)
    assert [gpu["in_job"] for gpu in report["gpus"]] == [False, True]
    assert report["energy_j"] == report["gpus"][0]["energy_j"]


def test_rocms_order_and_processes(gpuwhy, root):
    amd_gpu(root, 0, 0xc1, node=2)
    amd_gpu(root, 1, 0xd1, node=1)
    report = gpuwhy.run("cd sys/class/kfd/kfd/proc; mkdir $$; echo 0 > $$/vram_1001;"
                        "echo 4096 > $$/vram_1002; cd -", until=processes(1))
    assert [gpu["in_job"] for gpu in report["gpus"]] == [True, False]
    assert report["gpus"][0]["processes"][0]["peak_memory_bytes"] == 4096

    shutil.rmtree(root / "class/kfd/kfd/proc" / str(report["ranks"][0]["pid"]))
    gpuwhy.env["HIP_VISIBLE_DEVICES"] = "0"
    assert [gpu["in_job"] for gpu in gpuwhy.run("true")["gpus"]] == [False, True]


def test_three_vendors_on_one_host(gpuwhy, root):
    gpuwhy.double("gpus=1")
    amd_gpu(root)
    card = root / "class/drm/card5/device"
    write(card, {"uevent": "DRIVER=xe\nPCI_ID=8086:E20B\nPCI_SLOT_NAME=0000:09:00.0"})
    with counting({card / "hwmon/hwmon7/energy1_input": (40e6, NO_WRAP)}):
        report = gpuwhy.watch(lambda report: list(map(watts, report["gpus"])) == approx(
            [200.5, 250, 40], rel=0.12))
    assert [gpu["vendor"] for gpu in report["gpus"]] == ["nvidia", "amd", "intel"]
    assert report["energy_j"] == approx(sum(gpu["energy_j"] for gpu in report["gpus"]))


CHAINS = {
    "Arc": ([("8086:460d", 8, 4), ("8086:4fa0", 8, 4), ("8086:4fa4", 2.5, 1),
             ("8086:56a0", 2.5, 1)], [3, 4]),
    "Arc in a virtual machine": ([("8086:460d", 16, 16), ("8086:56a0", 2.5, 1)], [None, None]),
    "MI210": ([("1022:1483", 8, 4), ("1022:14c7", 8, 4), ("1002:14c8", 16, 16),
               ("1002:740f", 16, 16)], [3, 4]),
    "Vega": ([("1022:1483", 5, 4), ("1022:1470", 5, 4), ("1022:1471", 8, 16),
              ("1002:687f", 8, 16)], [2, 4]),
    "Polaris on a chipset": ([("1022:1483", 16, 4), ("1022:57ad", 16, 4), ("1022:57a3", 8, 1),
                              ("1002:67df", 8, 1)], [3, 1]),
}


@pytest.mark.parametrize("card", CHAINS)
def test_the_pcie_link_is_the_slots(gpuwhy, root, card):
    devices, link = CHAINS[card]
    pci_chain(root, *devices)
    [gpu] = gpuwhy.monitor()["gpus"]
    assert [peak(gpu, "pcie_gen"), peak(gpu, "pcie_width")] == link


@pytest.mark.parametrize("limits, chosen", [
    ({"power1_max": 150, "power1_cap": 190, "power2_max": 95}, 150),
    ({"power1_max": 0, "power1_cap": 190}, 190), ({"power2_max": 95}, 95),
    ({"power1_crit": 380, "power1_cap": 190}, 190), ({"power1_max": 0, "power1_crit": 300}, 300),
    ({"power2_crit": 300, "power2_rated_max": 120}, 120), ({"power1_max": 0}, None)])
def test_intels_power_limits(gpuwhy, root, limits, chosen):
    card = pci_chain(root, ("8086:56a0", 2.5, 1))
    write(card / "hwmon/hwmon0", {name: limit * 10**6 for name, limit in limits.items()})
    assert peaks(gpuwhy.monitor(), "power_limit_w") == [chosen]


@pytest.mark.parametrize("card, expected", [(0, 30), (45, 45)])
def test_intels_package_counter_stands_in_for_a_still_card(gpuwhy, root, card, expected):
    hwmon = intel_gpu(root, model=0xe20c) / "hwmon/hwmon0"

    def check(report):
        [gpu] = report["gpus"]
        assert watts(gpu) == approx(expected, rel=0.12) and "power_w" in gpu["metrics"]
        assert ("package-power" in notes(report)) == (card == 0)

    with counting({hwmon / "energy1_input": (card * 1e6, NO_WRAP),
                   hwmon / "energy2_input": (30e6, NO_WRAP)}):
        gpuwhy.watch(check)


def test_intels_energy_does_not_jump_between_the_two_counters(gpuwhy, root):
    hwmon = intel_gpu(root, model=0xe20c) / "hwmon/hwmon0"
    rewrite(hwmon / "energy1_input", 9000 * 10**12)
    with counting({hwmon / "energy2_input": (30e6, NO_WRAP)}):
        report = gpuwhy.watch(lambda report: "package-power" in notes(report))
    counter = report["gpus"][0]["metrics"]["energy_counter_j"]
    assert counter["min"] == 9 * 10**9 < counter["max"]


def test_i915s_hwmon_for_one_tile_is_not_the_cards(gpuwhy, root):
    intel_gpu(root, files={"hwmon/hwmon0/name": "i915_gt0", "hwmon/hwmon1/name": "i915",
                           "hwmon/hwmon1/energy1_input": 7 * 10**6})
    assert peaks(gpuwhy.monitor(), "energy_counter_j") == [7]


def rapl(root, limit):
    zones = {"intel-rapl:0": ("package-0", 100), "intel-rapl:0:0": ("core", 70),
             "intel-rapl:0:1": ("dram", 10), "intel-rapl:1": ("psys", 300),
             "intel-rapl-mmio:0": ("package-0", 100)}
    for zone, (name, _) in zones.items():
        write(root / "class/powercap" / zone, {"name": name, "max_energy_range_uj": limit})
    return {root / "class/powercap" / zone / "energy_uj": (power * 1e6, limit)
            for zone, (_, power) in zones.items()}


def test_rapl_across_wraps(gpuwhy, root):
    gpuwhy.double("gpus=1")

    def check(report):
        assert report["duration_s"] > 1.5 and meters(report) == approx({"cpu": 100, "dram": 10},
                                                                       rel=0.05)

    with counting(rapl(root, limit=120_000_000)):
        report = gpuwhy.watch(check)
    energy = report["energy"]
    assert energy["total_j"] == approx(energy["gpu_j"] + energy["cpu_j"] + energy["dram_j"])
    assert report["energy_j"] == energy["gpu_j"]


@pytest.mark.unsanitized
def test_an_unreadable_rapl_gets_one_line_and_no_estimate():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for path in rapl(Path(folder), NO_WRAP):
            path.touch(mode=0)
        result = subprocess.run(
            [shutil.copy(BINARY, folder), "monitor", "--duration", "0.2", "-o", "/dev/null"],
            env={"GPUWHY_SYSFS": folder}, user=65534 if os.geteuid() == 0 else None,
            capture_output=True, text=True, check=True)
    assert result.stderr.count("sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj") == 1
    assert "CPU sockets" not in result.stderr


def test_a_cray_nodes_total_already_holds_its_parts(gpuwhy, root):
    gpuwhy.double("gpus=1")
    folder = root / "cray/pm_counters"
    powers = {"": 900, "cpu_": 150, "memory_": 50, "accel0_": 230}
    write(folder, {f"{part}power": f"{power} W 1700000000000000 us"
                   for part, power in powers.items()})

    def check(report):
        energy, seconds = report["energy"], report["duration_s"]
        assert energy["total_j"] == energy["node_j"] == approx(900 * seconds, rel=0.1)
        assert energy["cpu_j"] == approx(150 * seconds, rel=0.1)

    with counting({**rapl(root, NO_WRAP),
                   **{folder / f"{part}energy": (power, NO_WRAP)
                      for part, power in powers.items()}}):
        gpuwhy.watch(check)


def test_a_grace_module_already_holds_its_gpu(gpuwhy, root):
    gpuwhy.double("gpus=1,counter_gain=1.7")
    for number, (name, power) in enumerate({"Module": 340, "Grace": 90, "CPU": 70}.items()):
        write(root / f"class/hwmon/hwmon{number}/device",
              {"power1_oem_info": f"{name} Power Socket 0", "power1_average": power * 10**6})
    report = gpuwhy.watch(lambda report: "counter-disagrees" in notes(report)
                          and len(meters(report)) == 2)
    assert meters(report) == approx({"module": 340, "cpu": 90})
    assert report["energy"]["total_j"] == report["energy"]["module_j"]
    assert watts(report["gpus"][0]) == approx(200.5)


def test_a_gpu_that_is_asleep_at_launch(gpuwhy, root):
    amd_gpu(root, power1_average=b"", gpu_metrics=b"")
    report = gpuwhy.run("echo 90000000 > sys/class/drm/card0/device/hwmon/hwmon0/power1_average",
                        until=lambda report: peaks(report, "power_w") == [90])
    assert report["complete"]


def test_a_card_that_reads_0_w_at_launch_is_no_second_die(gpuwhy, root):
    amd_gpu(root, 0, 0xc1, node=1)
    amd_gpu(root, 1, 0xc6, node=2, power1_average=0)
    gpuwhy.start("monitor", "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", samples_of_each(3))
    with open(root / "class/drm/card1/device/hwmon/hwmon1/power1_average", "r+") as file:
        file.write("90000000\n")
    report = gpuwhy.reaches("m.gpuwhy", lambda report: peaks(report, "power_w") == [250, 90])
    assert "shared-package" not in notes(report)
    assert report["gpus"][1]["metrics"]["power_w"]["min"] == 90
