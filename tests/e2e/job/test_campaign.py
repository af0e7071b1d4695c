"""Faults around a traced job. Each time its result is unchanged, the file opens, and any loss is
counted. `scripts/test --faults` kills at 1,000 moments, in place of 15."""
import functools
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import BINARY, BUILD, children, notes, recorder_of, tally, wait_for

pytestmark = pytest.mark.heavy
JOB = BUILD / "libexec/fault-job"
KILLS = int(os.environ.get("GPUWHY_KILLS", 15))
STEPS = 300_000


@functools.cache
def result_of(mode, count):
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([JOB, mode, str(count)], cwd=folder, capture_output=True,
                              text=True, input="").stdout.split()[1]


def steps_finished():
    return int.from_bytes(Path("progress").read_bytes()[:8], "little")


def has_content(path):
    return os.path.exists(path) and os.path.getsize(path) > 0


class Run:
    def __init__(self, gpuwhy, mode="steps", count=STEPS, output="p.gpuwhy", job=JOB, **options):
        self.gpuwhy, self.expected = gpuwhy, result_of(mode, count)
        self.process = gpuwhy.start("profile", "--force-overwrite", "-o", output, job, mode, count,
                                    stdin=subprocess.PIPE, **options)
        self.job = int(self.process.stdout.readline())

    def is_sampling(self):
        self.gpuwhy.reaches("p.gpuwhy", lambda report: report["hosts"][0]["samples"] > 1)
        return self

    def signal(self, number, *names):
        pids = {**children(self.process.pid), "job": self.job, "supervisor": self.process.pid}
        for name in set(names) & set(pids):
            try:
                os.kill(pids[name], number)
            except ProcessLookupError:
                pass

    def wait(self):
        self.process.stdin.close()
        self.out, self.errors = self.process.stdout.read(), self.process.stderr.read()
        return self.process.wait()

    def ends_unharmed(self):
        assert (self.wait(), self.out.strip()) == (7, self.expected), self.errors
        return self

    def is_accounted_for(self, path="p.gpuwhy"):
        """Each finished range is there or counted as lost, unless the file says that it was cut."""
        report = self.gpuwhy.analyze(path)
        finished = steps_finished()
        kept = tally(report, "ranges").get("step", 0)
        assert kept <= finished + 1
        assert not report["complete"] or kept + report["lost"]["events"] >= finished
        return report


@pytest.mark.parametrize("moment", range(KILLS))
def test_kill_9(gpuwhy, moment):
    victims = [["job"], ["gpuwhy-recorder"], ["job", "gpuwhy-recorder"]][moment % 3]
    run = Run(gpuwhy)
    steps = random.Random(moment).randrange(STEPS)
    # The job does not wait for long on a recorder that has yet to begin its file.
    while steps_finished() < steps or not has_content("p.gpuwhy"):
        time.sleep(0.001)
    run.signal(signal.SIGKILL, *victims)
    if "job" in victims:
        assert run.wait() == 137
    else:
        run.ends_unharmed()
    report = run.is_accounted_for()
    assert victims != ["job"] or (report["complete"] and report["lost"]["events"] == 0)


def test_a_disk_that_fills(gpuwhy):
    Path("small").mkdir()
    script = ('mount -t tmpfs -o size=64k none small && "$@"; status=$?; cp small/p.gpuwhy .; '
              'exit $status')
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", BINARY, "profile", "-o", "small/p.gpuwhy", JOB,
         "steps", str(STEPS)], env=gpuwhy.env, capture_output=True, text=True, input="")
    assert (result.returncode, result.stdout.split()[1]) == (7, result_of("steps", STEPS))
    assert result.stderr.count("nearly full") == 1 and not gpuwhy.analyze("p.gpuwhy")["complete"]


def test_a_disk_that_stalls(gpuwhy):
    os.mkfifo("slow")
    reader = open(os.open("slow", os.O_RDONLY | os.O_NONBLOCK), "rb")
    run = Run(gpuwhy, count=5 * STEPS, output="slow")
    run.process.stdin.close()
    assert run.process.stdout.readline().strip() == run.expected
    os.set_blocking(reader.fileno(), True)
    Path("p.gpuwhy").write_bytes(reader.read())
    assert run.wait() == 7 and run.is_accounted_for()["complete"]


@pytest.mark.parametrize("fault", ["hang=Init", "hang=@0.1"])
def test_a_driver_that_hangs(gpuwhy, fault):
    gpuwhy.double(fault)
    report = Run(gpuwhy).is_sampling().ends_unharmed().is_accounted_for()
    # Which of the two it is depends on how long the GPUs were silent.
    assert report["complete"] and ("call-hung" in notes(report) or any(
        "stopped answering" in finding["message"] for finding in report["findings"]))


@pytest.mark.parametrize("stopped", [["gpuwhy-recorder"], ["job"],
                                     ["job", "gpuwhy-recorder", "supervisor"]])
def test_sigstop(gpuwhy, stopped):
    run = Run(gpuwhy).is_sampling()
    run.signal(signal.SIGSTOP, *stopped)
    time.sleep(1.5)  # the fault's length: 300 ticks
    run.signal(signal.SIGCONT, *stopped)
    report = run.ends_unharmed().is_accounted_for()
    assert report["complete"] and report["lost"]["events"] == 0
    assert report["lost"]["samples"] > 100 or stopped == ["job"]


def test_a_recorder_that_stays_stopped_is_left_behind(gpuwhy):
    run = Run(gpuwhy)
    recorder = recorder_of(run.process)
    os.kill(recorder, signal.SIGSTOP)
    try:
        assert "left behind" in run.ends_unharmed().errors
    finally:
        os.kill(recorder, signal.SIGCONT)
    wait_for(lambda: run.is_accounted_for()["complete"])


@pytest.mark.parametrize("hours", [1, -1])
def test_a_step_of_the_wall_clock(gpuwhy, hours):
    Path("offset").write_text("+0")
    gpuwhy.env.update(LD_PRELOAD=str(next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))),
                      FAKETIME_TIMESTAMP_FILE="offset", FAKETIME_NO_CACHE="1",
                      FAKETIME_DONT_FAKE_MONOTONIC="1", FAKETIME_FORCE_MONOTONIC_FIX="0")
    run = Run(gpuwhy).is_sampling()
    Path("offset.new").write_text(f"{hours * 3600:+}")
    Path("offset.new").rename("offset")
    report = run.ends_unharmed().is_accounted_for()
    offset = report["hosts"][0]["metrics"]["clock_offset_s"]
    assert report["duration_s"] < 600 and round((offset["max"] + offset["min"]) / 3600) == hours


@pytest.mark.slow
@pytest.mark.parametrize("mode, count", [("threads", 1000), ("children", 10_000)])
def test_crowds(gpuwhy, mode, count):
    report = Run(gpuwhy, mode, count).ends_unharmed().is_accounted_for()
    assert report["complete"] and tally(report, "ranges") == {"step": count + 1}


def test_a_hello_that_comes_just_after_a_false_end_of_file(gpuwhy):
    subprocess.run(["strace", "-f", "-o", "calls", "-e", "trace=recvmsg", "-e",
                    "inject=recvmsg:retval=0:when=1", BINARY, "profile", "-o", "p.gpuwhy", JOB,
                    "steps", "5"], env=gpuwhy.env, capture_output=True, input=b"")
    assert "INJECTED" in Path("calls").read_text()
    assert tally(gpuwhy.analyze("p.gpuwhy"), "ranges") == {"step": 6}


def test_more_processes_than_can_wait_for_a_stopped_recorder(gpuwhy):
    report = gpuwhy.profile("sh", "-c", f"""recorder=$(pgrep -P $PPID -x gpuwhy-recorder)
        kill -STOP $recorder; {JOB} children 4200 < /dev/null; kill -CONT $recorder""")
    assert report["complete"] and "processes-missed" in notes(report)
    assert 0 < tally(report, "ranges")["step"] < 4200


def test_a_static_program(gpuwhy):
    Run(gpuwhy, job=f"{JOB}-static").ends_unharmed()
    report = gpuwhy.analyze("p.gpuwhy")
    assert report["complete"] and "static" in notes(report)["nothing-traced"]


def test_a_setuid_program(gpuwhy):
    shutil.copy(JOB, "job")
    shutil.chown("job", "nobody")
    os.chmod("job", 0o4755)
    os.chmod(".", 0o777)
    Run(gpuwhy, job="./job").ends_unharmed()
    report = gpuwhy.analyze("p.gpuwhy")
    assert report["complete"] and "setuid" in notes(report)["nothing-traced"]


@pytest.mark.parametrize("limit, value", [
    *((resource.RLIMIT_NOFILE, files) for files in (5, 6, 7, 8, 9, 10, 12, 16, 24)),
    *((resource.RLIMIT_AS, megabytes << 20) for megabytes in (40, 64, 128, 256, 512))])
def test_low_limits(gpuwhy, limit, value):
    run = Run(gpuwhy, preexec_fn=lambda: resource.setrlimit(limit, (value, value))).ends_unharmed()
    if has_content("p.gpuwhy"):
        report = gpuwhy.analyze("p.gpuwhy")
        whole = tally(report, "ranges").get("step", 0) + report["lost"]["events"] > STEPS
        assert whole or not report["complete"] or {"probe-no-memory", "nothing-traced"} & set(
            notes(report))
    else:
        assert "gpuwhy: " in run.errors
