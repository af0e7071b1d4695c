"""The demo, and gpu-check from inside the bundle."""
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from cluster import isolated
from cuda import use_cuda
from harness import PYTHON, ROOT, VENDOR

pytestmark = pytest.mark.heavy


@pytest.mark.slow
def test_demo():
    picture = ROOT / "build/demo/demo.png"
    picture.unlink(missing_ok=True)
    result = subprocess.run([ROOT / "scripts/demo"], capture_output=True, text=True, check=True)
    assert "Energy  GPUs" in result.stderr
    assert ("Simulated" in result.stderr) == ("simulated ones" in result.stdout)
    assert Image.open(picture).width > 1500
    assert ", 0 wrong" in result.stdout and "Bytes sent from rank to rank" in result.stdout
    # Which finding comes first, and whether the steps are even, is for test_examples, which has the
    # machine to itself.
    assert re.search("(Each|The mean) step takes", result.stderr)
    assert "waiting for input" in result.stderr
    assert "The median step takes" in result.stdout.split("$ gpuwhy diff")[1]


def gpu_check(gpuwhy, bundle, smi_settings, python):
    smi = shutil.copy(ROOT / "tests/doubles/nvidia-smi", "real-smi")
    # Its log starts later than the comparison would end, as on a node with no persistence daemon.
    Path("nvidia-smi").write_text(f"""#!/bin/sh
        case $* in *-lms*) sleep 3; esac; SIM_NVML={smi_settings} exec ./{smi} "$@" """)
    Path("nvidia-smi").chmod(0o755)
    env = {**gpuwhy.env, "PATH": f"{gpuwhy.folder}:{os.environ['PATH']}", "GPU_CHECK_SECONDS": "1",
           "PYTHONPATH": str(next(VENDOR.rglob("pynvml.py")).parent), "GPU_CHECK_PYTHON": python,
           "GPU_CHECK_STEPS": "30", "GPU_CHECK_WIDTH": "16",
           "GPU_CHECK_NCCL": str(ROOT / ".deps/nccl/lib/libnccl.so.2")}
    status = isolated(gpuwhy, "env", *map("=".join, env.items()), bundle / "scripts/gpu-check",
                      status=None).returncode
    with tarfile.open("gpu-check.tar.gz") as archive:
        report = archive.extractfile("gpu-check/report.txt").read().decode()
        archive.extractall()
    assert report == Path("gpu-check.txt").read_text() and (status == 1) == ("FAIL" in report)
    return report


def test_gpu_check_passes_over_the_doubles_and_pytorchs_cpu_build(gpuwhy, bundle):
    use_cuda(gpuwhy, "12.9")
    real, posing = ROOT / ".deps/torch/bin/python", ROOT / "tests/doubles/torch_on_doubles.py"
    Path("python").write_text(f"""#!/bin/sh
        case $1 in *training.py | *faults.py) exec '{real}' '{posing}' "$@"; esac
        exec '{real}' "$@" """)
    Path("python").chmod(0o755)
    report = gpu_check(gpuwhy, bundle, "", "./python")
    # How much a kill loses depends on how promptly this machine runs the recorder. The planted
    # faults get their verdicts, but a simulated GPU's pace says nothing of a card's.
    for fault in "loader", "launches", "item":
        assert f"{fault}: the fix saves" in report or f"no time left for '{fault}'" in report
    assert "FAIL" not in re.sub(r"(steps were lost|: the (first finding|fix saves) .*)  FAIL", "",
                                report), report
    assert report.count(" ok\n") > 85 and "DeviceGetTotalEnergyConsumption" in report
    for words in ('"pageable_bytes": 10485760,  ok', "J by the card's counter  ok",
                  "Slowdown under run:", "Slowdown under profile:", "400 kernels of 400  ok",
                  '"count": 10, "bytes": 10485760,  ok', "timed within 2% of 1 s",
                  "GPU time that has a Python line: 100%  ok",
                  *(f"{scene}: 390 kernels and copies, 390 by torch.profiler  ok"
                    for scene in ("eager", "graph", "compiled")),
                  "eager: 39.0 ms on the GPU, 39.0 ms by torch.profiler  ok",
                  "390 kernels and copies, 390 bare  ok", "ends the job  ok", "steps were lost"):
        assert words in report
    assert gpuwhy.analyze("gpu-check/workers.gpuwhy")["complete"]


def test_gpu_check_goes_on_after_a_failure(gpuwhy, bundle):
    report = gpu_check(gpuwhy, bundle, "idle", PYTHON)
    assert [line for line in report.splitlines() if "power_w" in line and line.endswith("FAIL")]
    assert "has no PyTorch with CUDA" in report and "The check took" in report
