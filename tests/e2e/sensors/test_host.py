"""What /proc says of the job and the host."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import BINARY, HOLD, MIB, PYTHON, notes, peak, release
from sysfs_trees import write

WORKERS = """
import mmap, os, sys, time

def filled(mib, flags=mmap.MAP_PRIVATE):
    return mmap.mmap(-1, mib << 20, flags=flags | mmap.MAP_POPULATE)

workers, inherited, own = map(int, sys.argv[1:])
shared = filled(inherited)
for _ in range(workers):
    if os.fork() == 0:
        private = own and filled(own)
        break
while not os.path.exists(".released"):
    time.sleep(0.2)
"""


def job_memory(report):
    return peak(report["ranks"][0], "job_ram_bytes") / MIB


@pytest.mark.threads
@pytest.mark.parametrize("workers, inherited, own", [(60, 200, 0), (4, 100, 100)])
def test_shared_pages_count_once(gpuwhy, workers, inherited, own):
    least = inherited + workers * own
    job = gpuwhy.start("run", "-o", "r.gpuwhy", PYTHON, "-c", WORKERS, workers, inherited, own)
    gpuwhy.reaches("r.gpuwhy", lambda report: job_memory(report) >= least + workers / 4)
    release(job)
    report = gpuwhy.analyze("r.gpuwhy")
    assert job_memory(report) < least + 20 + 4 * workers
    assert "job-memory-estimated" not in notes(report)


@pytest.mark.heavy
def test_processes_too_large_to_walk_are_estimated(gpuwhy):
    if os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 8000 * MIB:
        pytest.skip("this needs 8 GiB of free memory")
    job = gpuwhy.start("run", "-o", "r.gpuwhy", PYTHON, "-c", WORKERS, 3, 4200, 0)
    report = gpuwhy.reaches("r.gpuwhy", lambda report: "job-memory-estimated" in notes(report))
    release(job)
    assert job_memory(report) == approx(4200, rel=0.05)


@pytest.mark.heavy
@pytest.mark.parametrize("disks", [["nvme0n1"], ["nvme0c0n1", "nvme0n1", "nvme0n1p1"]])
def test_nvme_multipath_counts_once(gpuwhy, disks):
    """The disks read twice what a plain one writes."""
    write(Path("block"), {f"{disk}/device": "" for disk in ["sda", *disks] if "p" not in disk})

    def set_counters(sectors):
        lines = [f"259 0 {disk} 1 0 {2 * sectors:12} 0 0 0 0 0 0 0 0\n" for disk in disks]
        with open("diskstats", "r+") as file:
            file.write("".join(lines) + f"8 0 sda 0 0 0 0 1 0 {sectors:12} 0 0 0 0\n")

    Path("diskstats").touch()
    set_counters(0)
    gpuwhy.started.append(subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", "mount --bind block /sys/class/block && "
         'mount --bind diskstats /proc/diskstats && exec "$0" monitor -o m.gpuwhy', BINARY],
        env=gpuwhy.env, start_new_session=True))
    gpuwhy.reaches("m.gpuwhy", lambda report: peak(report["hosts"][0],
                                                   "disk_read_bytes_per_s") == 0)
    set_counters(10**6)
    [host] = gpuwhy.reaches("m.gpuwhy", lambda report: peak(report["hosts"][0],
                                                            "disk_write_bytes_per_s") > 0)["hosts"]
    assert peak(host, "disk_read_bytes_per_s") == approx(2 * peak(host, "disk_write_bytes_per_s"))


def test_a_worker_whose_cgroup_names_no_job_is_matched_by_its_slurmstepd(gpuwhy):
    """Its environment is no help, as another user's cannot be read."""
    for name in "srun", "slurmstepd":
        shutil.copy("/bin/bash", name)
    Path("jobs").touch()
    gpuwhy.env["SLURM_JOB_ID"] = "7"
    job = gpuwhy.start("run", "-o", "r.gpuwhy", "./srun", "-c", f"touch began; {HOLD}")
    gpuwhy.reaches("r.gpuwhy", lambda report: Path("began").exists())
    steps = [subprocess.Popen([f"slurmstepd: [{number}.0]", "-c",
                               f"sh -c 'echo $$ {gpu} 500 50 >> jobs; {HOLD}'; true"],
                              executable="./slurmstepd", env={"PATH": os.environ["PATH"]})
             for gpu, number in enumerate([8, 7])]
    gpuwhy.reaches("r.gpuwhy", lambda report: report["gpus"][1]["processes"] != [])
    release(job, *steps)
    assert [gpu["in_job"] for gpu in gpuwhy.analyze("r.gpuwhy")["gpus"]] == [False, True]
