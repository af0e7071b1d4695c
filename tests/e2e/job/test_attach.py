"""Which GPUs and processes belong to the job of monitor --pid."""
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, wait_for


def test_its_own_variable_names_its_gpus(gpuwhy):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                          env={"CUDA_VISIBLE_DEVICES": "1", "PASSWORD": "swordfish"}) as job:
        wait_for(Path(f"/proc/{job.pid}/environ").read_bytes)
        gpuwhy.env["CUDA_VISIBLE_DEVICES"] = "0"
        gpuwhy("monitor", "--pid", job.pid, "--duration", 0.2, "-o", "m.gpuwhy")
    assert [gpu["in_job"] for gpu in gpuwhy.analyze("m.gpuwhy")["gpus"]] == [False, True]
    content = subprocess.run(["zstd", "-dc", "m.gpuwhy"], capture_output=True).stdout
    assert b"GPU-0100abcd" in content and b"swordfish" not in content


@pytest.mark.heavy
def test_the_children_of_pid_1_count(gpuwhy):
    gpuwhy.double("gpus=2")
    script = """sleep "$1" & echo $! 1 500 50 >jobs
                "$0" monitor --pid 1 --no-stacks --duration 0.2 -o m.gpuwhy && echo $!"""
    child = subprocess.run(["unshare", "-rpf", "--mount-proc", "sh", "-c", script, BINARY,
                            str(PATIENCE)], env=gpuwhy.env, capture_output=True, check=True,
                           timeout=PATIENCE).stdout
    assert [[(each["pid"], each["owner"]) for each in gpu["processes"]]
            for gpu in gpuwhy.analyze("m.gpuwhy")["gpus"]] == [[], [(int(child), "job")]]
