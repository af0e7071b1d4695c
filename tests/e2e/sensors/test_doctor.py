"""What works on a host, and how to fix what does not."""
import re
import shutil
import subprocess
from pathlib import Path

from cuda import use_cuda
from harness import BINARY, wait_for
from sysfs_trees import write


def verdicts(gpuwhy):
    text = re.sub(r"\n {8}", " ", gpuwhy("doctor").stdout)
    return {subject: (verdict, words)
            for verdict, subject, words in re.findall(r"^(ok|FIX|-) +(.*?): (.*)$", text, re.M)}


def launcher(gpuwhy, script):
    Path("mpiexec").write_text(f"#!/bin/sh\n{script}\n")
    Path("mpiexec").chmod(0o755)
    gpuwhy.env["PATH"] = str(gpuwhy.folder)


def test_a_sensor_that_is_read_late_is_not_called_missing(gpuwhy):
    """PCIe traffic takes 40 ms to read, so the last GPU's turn comes after 1.2 s."""
    gpuwhy.double("gpus=32,costs")
    wait_for(lambda: verdicts(gpuwhy)["GPU 31"][1] == "Simulated, driver 590.00.00.")


def test_a_host_where_all_is_well(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    launcher(gpuwhy, "echo 'mpiexec (OpenRTE) 4.1.4'")
    write(gpuwhy.folder / "sys/class/powercap/intel-rapl:0",
          {"name": "package-0", "energy_uj": 5, "max_energy_range_uj": 10**9})
    said = verdicts(gpuwhy)
    del said["Stacks"]  # It depends on the kernel's settings, and tests/e2e/stacks has it.
    said.pop("monitor --pid", None)
    assert {subject: verdict for subject, (verdict, _) in said.items()} == dict.fromkeys(
        ["GPU 0", "GPU 1", "Other energy", "Probe", "CUPTI", "MPI"], "ok")
    assert said["GPU 0"][1] == "Simulated, driver 590.00.00."
    assert "cupti-12.9" in said["CUPTI"][1] and "Open MPI" in said["MPI"][1]


def test_a_host_with_nothing(gpuwhy):
    gpuwhy.double("init=9")
    gpuwhy.env["PATH"] = "/nonexistent"
    said = verdicts(gpuwhy)
    assert said["Driver"][0] == "FIX" and "Driver Not Loaded" in said["Driver"][1]
    assert said["RAPL"][0] == said["MPI"][0] == "-"


def test_a_cupti_that_is_taken_and_a_reading_that_is_missing(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    gpuwhy.env.update(SIM_CUPTI="taken", SIM_NVML="unsupported=Temperature:1")
    said = verdicts(gpuwhy)
    assert said["CUPTI"][0] == "FIX" and "another" in said["CUPTI"][1].lower()
    assert said["GPU 1"][1].endswith("It does not report temp_c.")


def test_a_program_that_was_copied_alone(gpuwhy):
    result = subprocess.run([shutil.copy(BINARY, "./gpuwhy"), "doctor"], env=gpuwhy.env,
                            capture_output=True, text=True)
    assert result.returncode == 1 and "libgpuwhy-probe.so" in result.stdout
