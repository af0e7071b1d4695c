"""A Spark job whose driver works alone between stages, on one doubled GPU and on three."""
import subprocess
from pathlib import Path

import pytest

import spark
from harness import findings, tally

JOB = """
import ctypes, os, sys, time
from pyspark import BarrierTaskContext, SparkContext

def train(_):
    task = BarrierTaskContext.get()
    gpu, = task.resources()["gpu"].addresses
    with open(JOBS, "a") as jobs:
        print(os.getpid(), gpu, 1000, 100, file=jobs)
    nvtx = ctypes.CDLL(NVTX)
    nvtx.nvtxRangePushA(b"train")
    time.sleep(1.5 / GPUS)
    nvtx.nvtxRangePop()
    task.barrier()
    open(JOBS, "w").close()
    yield gpu

def merge_models(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(10000))

began = time.monotonic()
context = SparkContext()
for stage in range(2):
    context.parallelize(range(GPUS), GPUS).barrier().mapPartitions(train).collect()
    # Longer than Spark took to start, however crowded the machine is.
    merge_models(0.2 if stage else time.monotonic() - began + 3)
print(context.applicationId)
"""


def run(gpuwhy, gpus, **variables):
    nvtx = next((spark.ROOT / ".deps/cuda12").rglob("libnvToolsExt.so.1"))
    script = f"GPUS, JOBS, NVTX = {gpus}, '{gpuwhy.folder}/jobs', '{nvtx}'\n{JOB}"
    result = spark.submit(gpuwhy, script, gpus, JAVA_HOME=spark.INTEGRATION / "java-home",
                          GPUWHY_RECORD=f"on{gpus}", **variables)
    assert f"for the driver and its executors: gpuwhy analyze on{gpus}/" in result.stderr
    return result.stdout.split()[-1]


@pytest.mark.heavy
@pytest.mark.slow
def test_three_gpus_gain_nothing_and_the_driver_is_why(gpuwhy):
    gpuwhy.double("gpus=3,follow")
    applications = [run(gpuwhy, 1), run(gpuwhy, 3, GPUWHY_PROFILE="1")]
    for gpus, application in zip((1, 3), applications):
        report = gpuwhy.analyze(*Path().glob("on?/*"), "--job", application)
        assert (report["job"], report["exit_code"]) == (application, 0)
        assert sum(gpu["in_job"] for gpu in report["gpus"]) == gpus
        finding = findings(report)["cpu-bound"]
        assert "and the driver did" in finding["message"] and "batch" not in finding["fix"]
        assert finding["where"][0]["function"] == "merge_models"
        assert max(report["lines"], key=lambda line: line["idle_ns"])["function"] != "read_int"
        assert finding["evidence"]["no_gpu_busy_pct"] > 50
        assert not {"low-utilization", "slow-start", "job-failed"} & set(findings(report))
    assert tally(report, "ranges") == {"train": 6}

    diff = gpuwhy.json("diff", "--json", "on1", "on3")
    assert (diff["scaling"]["gpus_before"], diff["scaling"]["gpus_after"]) == (1, 3)
    assert diff["scaling"]["no_gpu_busy_pct"] > 50
    assert "No GPU worked for" in diff["verdict"] and "and the driver did" in diff["verdict"]
    assert diff["after"]["exit_code"] == 0
    assert [job["job"] for job in gpuwhy.json("jobs", "--json", ".")["jobs"]] == applications


@pytest.fixture
def java(gpuwhy):
    """Runs the wrapper, in front of a Java that prints its home and its arguments."""
    Path("bin").mkdir()
    Path("bin/java").write_text('#!/bin/sh\necho "$JAVA_HOME" "$@"\n')
    Path("bin/java").chmod(0o755)
    gpuwhy.env.update(GPUWHY_JAVA_HOME=".", GPUWHY_RECORD="records", JAVA_HOME="wrapper")
    return lambda *words: subprocess.check_output(
        ["sh", "-c", '"$@" && exit', "sh", spark.INTEGRATION / "java-home/bin/java", *words],
        env=gpuwhy.env, text=True)


SUBMIT = "org.apache.spark.deploy.SparkSubmit"


def test_the_launcher_and_a_cluster_modes_client_are_not_recorded(java):
    assert java("org.apache.spark.launcher.Main", SUBMIT, "job.py").startswith("wrapper ")
    assert "GPUWHY" not in java(SUBMIT, "--deploy-mode", "cluster", "job.py")
    assert not Path("records").exists()


def test_a_python_that_starts_its_own_java_is_the_driver(gpuwhy, java):
    assert f"-Dspark.executorEnv.GPUWHY_RECORD={gpuwhy.folder}/records " in java(
        SUBMIT, "pyspark-shell")
    report = gpuwhy.reaches("records", lambda report: report["complete"])
    assert report["runs"][0]["command"].startswith("sh -c ")
