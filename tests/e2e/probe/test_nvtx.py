"""Real NVTX clients, with no double."""
import os
import re
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from pytest import approx

from cuda import use_cuda
from harness import (BINARY, BUILD, NVTX_HEADERS, ROOT, VENDOR, children, main_thread_ticks, notes,
                     recorder_of, rows, state, tally, wait_for)

pytestmark = [pytest.mark.vendor, pytest.mark.threads]
CLIENT = BUILD / "libexec/nvtx-client"
PROBE = BUILD / "lib/gpuwhy/libgpuwhy-probe.so"
CONDA_PYTHON = VENDOR.parent / "python/bin/python"


def test_every_kind_of_call(gpuwhy):
    result = gpuwhy("profile", "-o", "p.gpuwhy", CLIENT, "everything")
    report = gpuwhy.analyze("p.gpuwhy", "--events")
    assert tally(report, "ranges") == {
        "outer": 1, "wide é中😀": 1, "first": 2, "other": 3, "bad ?\x1b[31m <b>\"": 1, "": 1,
        "io:read": 2, "across threads": 1, "left open by its thread": 1, "never ended": 1}
    assert tally(report, "marks") == {"here": 1, "io:read": 1}
    ranges = rows(report, "ranges")
    assert {name for name in ranges if "unfinished" in ranges[name]} == {
        "left open by its thread", "never ended"}
    assert ranges["outer"]["total_ns"] > ranges["wide é中😀"]["total_ns"] >= 20e6
    assert ranges["io:read"]["max_ns"] >= 20e6
    assert report["events"][0]["thread_name"] == "mäin"
    assert "\x1b" not in result.stderr and "never ended (1 unfinished)" in result.stderr


def test_numeric_payloads(gpuwhy):
    report = gpuwhy.profile(CLIENT, "numbers", 20_000)
    assert {name: row.get("payload_sum") for name, row in rows(report, "ranges").items()} == {
        "typed": 2**40 + 10.75, "plain": None, "counted": sum(range(20_000))}
    assert report["marks"][0]["payload_sum"] == 3


@pytest.mark.parametrize("scene, threads, pairs", [("threads", 8, 50_000), ("crowd", 1000, 10)])
def test_threads(gpuwhy, scene, threads, pairs):
    report = gpuwhy.profile(CLIENT, scene, pairs)
    assert tally(report, "ranges") == {"thread": threads, "pair": threads * pairs}
    assert report["lost"]["events"] == 0 and "events-late" not in notes(report)


def test_fork_and_exec_through_a_shell(gpuwhy):
    gpuwhy.profile("sh", "-c", f"'{CLIENT}' forks 20; true")
    report = gpuwhy.analyze("p.gpuwhy", "--events")
    assert tally(report, "ranges") == {
        "parent": 1, "pair": 210, "before exec": 1, "early": 1, "middle": 1, "late": 1}
    ends = {event["name"]: event["start_ns"] + event["duration_ns"] for event in report["events"]}
    assert ends["before exec"] < ends["late"]
    assert report["lost"]["events"] == 0


def test_a_range_ends_at_exec_however_late_the_recorder_sees_that(gpuwhy):
    gpuwhy.profile_script(f"'{CLIENT}' forks 0", late=True)
    ends = {event["name"]: event["start_ns"] + event["duration_ns"]
            for event in gpuwhy.analyze("p.gpuwhy", "--events")["events"]}
    assert ends["parent"] < ends["before exec"] < ends["early"]


@pytest.mark.heavy
def test_cpp(gpuwhy):
    subprocess.run(["g++", "-std=c++17", "-pthread", "-isystem", NVTX_HEADERS,
                    ROOT / "tests/programs/nvtx_client.cpp", "-ldl"], check=True)
    report = gpuwhy.profile("./a.out")
    assert tally(report, "ranges") == {"whole": 1, "solver:iterate": 4000, "inner": 4000}
    assert tally(report, "marks") == {"solver:converged": 1}


PYTHON_JOB = """
import multiprocessing, nvtx, threading, time

@nvtx.annotate("item", domain="loader")
def item(_):
    with nvtx.annotate("decode"):
        pass

def several():
    for i in range(100):
        item(i)

with nvtx.annotate("epoch"):
    item(0)
    threads = [threading.Thread(target=several) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(item, range(500))
began = time.monotonic_ns()
timed = nvtx.start_range("timed", payload=4096)
time.sleep(0.5)
nvtx.end_range(timed)
print(time.monotonic_ns() - began)
"""


@pytest.mark.heavy
def test_python_with_threads_and_forked_workers(gpuwhy):
    own_time = int(gpuwhy("profile", "-o", "p.gpuwhy", CONDA_PYTHON, "-c", PYTHON_JOB).stdout)
    report = gpuwhy.analyze("p.gpuwhy")
    assert tally(report, "ranges") == {"epoch": 1, "loader:item": 801, "decode": 801, "timed": 1}
    assert 0.5e9 <= rows(report, "ranges")["timed"]["total_ns"] <= own_time + 1e5
    assert rows(report, "ranges")["timed"]["payload_sum"] == 4096


@pytest.mark.heavy
def test_nvtx_2(gpuwhy):
    library = next((VENDOR.parent / "cuda12").rglob("libnvToolsExt.so.1"))
    report = gpuwhy.profile("python3", "-c", f"import ctypes; n = ctypes.CDLL('{library}'); "
                            "n.nvtxRangePushA(b'old'); n.nvtxRangePop()")
    assert tally(report, "ranges") == {"old": 1}


@pytest.mark.unsanitized
@pytest.mark.slow
def test_millions_of_names(gpuwhy):
    # A child of pytest would be charged with pytest's own peak.
    result = subprocess.run(["time", "-f%M", "-o", "peak", BINARY, "profile", "-o", "p.gpuwhy",
                             CLIENT, "distinct", "2000000"], env=gpuwhy.env, capture_output=True,
                            text=True, check=True)
    assert int(Path("peak").read_text()) < 300_000
    assert re.search(r" 1\d{6} .* op\n", result.stderr)
    report = gpuwhy.analyze("p.gpuwhy")
    ranges = tally(report, "ranges")
    assert set(ranges) == {"op", "(other)"} and sum(ranges.values()) == 2_000_000
    assert ranges["op"] > 1_000_000
    assert "too-many-names" in notes(report)


def test_a_killed_job_keeps_every_finished_range(gpuwhy):
    gpuwhy("profile", "-o", "p.gpuwhy", CLIENT, "killed", 123_456, status=137)
    report = gpuwhy.analyze("p.gpuwhy")
    assert tally(report, "ranges") == {"pair": 123_456, "open": 1} and report["complete"]


def start_obedient(gpuwhy, pairs, **options):
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", CLIENT, "obedient", pairs,
                           stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "ready\n"
    return process, recorder_of(process)


def make_pairs(process):
    process.stdin.write("go\n")
    process.stdin.flush()
    assert process.stdout.readline() == "ready\n"


def run_for_a_tick(pid):
    """Lets a stopped process use the least CPU time that /proc shows, unless it ends first."""
    with suppress(OSError):
        used = main_thread_ticks(pid)
        os.kill(pid, signal.SIGCONT)
        while state(pid) != "Z" and main_thread_ticks(pid) == used:
            time.sleep(0.001)
        os.kill(pid, signal.SIGSTOP)


@pytest.mark.unsanitized
def test_a_slow_recorder_is_waited_for(gpuwhy):
    """As on a crowded node, it runs for a moment each second, with many threads' events to read."""
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", "sh", "-c",
                           f"echo; read go; '{CLIENT}' crowd 1000; echo", stdin=subprocess.PIPE)
    process.stdout.readline()
    recorder = recorder_of(process)
    os.kill(recorder, signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    for _ in range(6):
        run_for_a_tick(recorder)
        time.sleep(0.7)
    with suppress(ProcessLookupError):
        os.kill(recorder, signal.SIGCONT)
    assert "left behind" not in process.communicate()[1]
    assert tally(gpuwhy.analyze("p.gpuwhy"), "ranges") == {"thread": 1000, "pair": 1_000_000}


def is_asleep(pid):
    """A process that was preempted on its way out of a wait still has the state S."""
    return Path(f"/proc/{pid}/syscall").read_text() != "running\n" and state(pid) == "S"


def test_a_suspended_gpuwhy_still_reports(gpuwhy):
    """It is stopped while it waits for the recorder, for longer than its patience."""
    process, recorder = start_obedient(gpuwhy, 1)
    os.kill(recorder, signal.SIGSTOP)
    process.stdin.close()
    # It reaps the job and the sentinels, tells the recorder to stop, and only then sleeps again.
    wait_for(lambda: list(children(process.pid)) == ["gpuwhy-recorder"] and is_asleep(process.pid))
    process.send_signal(signal.SIGSTOP)
    os.kill(recorder, signal.SIGCONT)
    wait_for(lambda: state(recorder) == "Z")
    time.sleep(3.5)
    process.send_signal(signal.SIGCONT)
    assert "Saved." in process.stderr.read() and process.wait() == 0


def test_the_job_outlives_a_killed_recorder_and_stops_buffering(gpuwhy):
    process, recorder = start_obedient(gpuwhy, 2_000_000)
    os.kill(recorder, signal.SIGKILL)
    make_pairs(process)
    status = Path(f"/proc/{children(process.pid)['nvtx-client']}/status").read_text()
    assert int(re.search(r"RssShmem:\s*(\d+)", status)[1]) < 10_000
    assert "recorder stopped" in process.communicate()[1] and process.returncode == 0


def test_full_buffers_drop_events_and_count_them(gpuwhy):
    process, recorder = start_obedient(gpuwhy, 300_000, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (2 << 20, 2 << 20)))
    os.kill(recorder, signal.SIGSTOP)
    make_pairs(process)
    os.kill(recorder, signal.SIGCONT)
    make_pairs(process)
    process.communicate()
    report = gpuwhy.analyze("p.gpuwhy")
    assert process.returncode == 0 and "events-dropped" in notes(report)
    assert report["lost"]["events"] > 150_000
    # A push that was kept, with its pop dropped at the very end, is closed and counted as well.
    assert tally(report, "ranges")["pair"] + report["lost"]["events"] == approx(600_000, abs=1)


@pytest.mark.unsanitized
@pytest.mark.parametrize("threads, file_size, words", [
    (5000, resource.RLIM_INFINITY, "buffers for 4095."), (100, 2 << 20, "31 under ulimit -f")])
def test_the_limit_on_threads_is_named(gpuwhy, threads, file_size, words):
    gpuwhy("profile", "-o", "p.gpuwhy", CLIENT, "assembly", threads,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size)))
    report = gpuwhy.analyze("p.gpuwhy")
    assert words in notes(report)["too-many-threads"] and "events-dropped" not in notes(report)
    assert tally(report, "ranges")["pair"] + report["lost"]["events"] == threads


def test_ranges_that_begin_or_end_with_a_payload(gpuwhy):
    report = gpuwhy.profile(CLIENT, "payloads")
    assert tally(report, "ranges") == {"NCCL:ncclCommInitRank": 1, "NCCL:(payload)": 2}
    assert not [row for row in report["ranges"] if "unfinished" in row]


@pytest.mark.heavy
@pytest.mark.parametrize("peer", ["caller", "thread", "zero"])
def test_a_kernel_that_gives_the_wrong_peer(gpuwhy, peer):
    """As gVisor has."""
    gpuwhy.env.update(LD_PRELOAD=str(BUILD / "doubles/gvisor/libgvisor.so"), SIM_PEER=peer)
    report = gpuwhy.profile("sh", "-c", f"""mkfifo go ready
        '{CLIENT}' obedient 10 < go > ready & exec 3> go 4< ready; read line <&4
        '{CLIENT}' threads 1; echo >&3; read line <&4; echo $! > pid; exec 3>&-; wait""")
    assert tally(report, "ranges") == {"first": 1, "pair": 18, "thread": 8}
    first = gpuwhy.analyze("p.gpuwhy", "--events")["events"][0]
    assert first["pid"] == int(Path("pid").read_text())


@pytest.mark.heavy
@pytest.mark.parametrize("late", [False, True])
def test_processes_in_namespaces_of_their_own_are_told_apart(gpuwhy, late):
    """Each is pid 1 to itself. A late recorder hears of them when they have ended."""
    inside = f"unshare -rpf --mount-proc '{CLIENT}' threads 1000"
    gpuwhy.profile_script(f"{inside} & {inside}; wait", late=late)
    report = gpuwhy.analyze("p.gpuwhy", "--events")
    assert tally(report, "ranges") == {"pair": 16_000, "thread": 16}
    assert len({event["pid"] for event in report["events"]} - {1}) == 2


def test_with_no_recorder_the_probe_is_off(gpuwhy):
    for setting in {}, {"GPUWHY_PROBE": "nobody 1 3 0 9 0 "}, {"GPUWHY_PROBE": "x" * 5000}:
        result = subprocess.run([CLIENT, "threads", "100"], capture_output=True,
                                env={**gpuwhy.env, **setting, "NVTX_INJECTION64_PATH": PROBE})
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@pytest.mark.parametrize("words, ends", [
    (["-y", "1000ms", "-d", "1"], True), (["--delay=1"], False)])
def test_delay_and_duration(gpuwhy, words, ends):
    """The job ticks every 10 ms or more."""
    gpuwhy.profile(*words, CLIENT, "ticks", 250)
    events = gpuwhy.analyze("p.gpuwhy", "--events")["events"]
    ticks = [int(event["name"]) for event in events]
    assert ticks == list(range(ticks[0], ticks[-1] + 1)) and events[0]["start_ns"] >= 1e9
    assert ticks[0] <= 100 and (ticks[-1] < 249) == ends
    assert not ends or events[-1]["start_ns"] - events[0]["start_ns"] < 1e9


def test_gpu_time_under_ranges(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    report = gpuwhy.profile(CLIENT, "cuda", 3000)
    assert {row["name"]: row["gpu_ns"] // 100_000 for row in report["ranges"]} == {
        "job": 12_003, "step": 12_000, "forward": 9000}
    assert report["kernels"][0]["name"] == "void gemm<float>(float*, int)"


def test_a_new_stack_is_taken_after_the_flushing_thread_has_sent_one(gpuwhy):
    """Nothing but the test orders the two threads, so ThreadSanitizer sees all that they share."""
    use_cuda(gpuwhy, "12.9")
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", CLIENT, "two-lines", stdin=subprocess.PIPE)
    gpuwhy.reaches("p.gpuwhy", lambda report: "cuLaunchKernel" in tally(report, "api"))
    errors = process.communicate("\n")[1]
    assert process.returncode == 0, errors
    launches = [row for row in gpuwhy.analyze("p.gpuwhy")["lines"] if row["gpu_ns"]]
    assert [(row["function"], row["gpu_ns"]) for row in launches] == [("two_lines", 100_000)] * 2


@pytest.mark.parametrize("words, ranges, kernels", [
    (["-c", "nvtx", "-p", "forward"], {"forward": 5}, 15),
    (["--capture-range=nvtx", "--nvtx-capture=step@*"], {"step": 5, "forward": 5}, 20),
    (["-c", "cudaProfilerApi"], {"step": 5, "forward": 5}, 20)])
def test_capture_ranges(gpuwhy, words, ranges, kernels):
    use_cuda(gpuwhy, "12.9")
    report = gpuwhy.profile(*words, CLIENT, "cuda", 5)
    assert tally(report, "ranges") == ranges and sum(tally(report, "kernels").values()) == kernels
    pauses = [each for each in gpuwhy.analyze("p.gpuwhy", "--events")["events"]
              if each["kind"] == "pause"]
    assert len(pauses) == (1 if "cudaProfilerApi" in words else 5)


def test_a_host_with_no_gpu_is_not_said_to_have_a_failed_sensor(gpuwhy):
    gpuwhy.no_nvidia()
    text = gpuwhy("profile", "-o", "p.gpuwhy", CLIENT, "everything").stderr
    assert "Could not judge the GPUs (none could be read)." in text and "sensor" not in text
