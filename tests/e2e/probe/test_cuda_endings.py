"""What is kept when a CUDA trace ends early: the job dies, CUPTI fails, or the job wants CUPTI."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from cuda import CONTEXT, ENTER, EXIT, FATAL, HUNG, KERNEL, REPLAY, WORKER, line, replay, use_cuda
from harness import BUILD, PYTHON, ROOT, children, findings, notes, rows, tally

pytestmark = pytest.mark.threads
OF_A_BUSY_HOST = {"cpu-starved"}  # the finding that other tests can rightly cause


def test_a_killed_job_keeps_its_kernels(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", REPLAY, stdin=subprocess.PIPE)
    process.stdin.write(line(CONTEXT) + line(KERNEL, 0, 700, "k") * 10 + "wait\n")
    process.stdin.flush()
    gpuwhy.reaches("p.gpuwhy", lambda report: tally(report, "kernels") == {"k": 10})
    os.kill(children(process.pid)["cuda-replay"], 9)
    assert "Kernels: 10" in process.communicate()[1] and process.returncode == 137


@pytest.mark.unsanitized
@pytest.mark.parametrize("ending, count", [("sys.exit()", 0), ("os._exit(0)", 1),
                                           ("os.execlp('true', 'true')", 1)])
def test_a_missed_last_flush_is_noted_once(gpuwhy, ending, count):
    use_cuda(gpuwhy, "13.0")
    gpuwhy.env["SIM_CUPTI"] = "13.0.48"  # which is not flushed by the timer
    Path("worker.py").write_text(WORKER + ending)
    report = gpuwhy.profile("sh", "-c", f"{PYTHON} worker.py && {PYTHON} worker.py")
    assert [note["code"] for note in report["notes"]].count("cuda-unflushed") == count


def test_a_kernel_that_never_ends_is_counted_at_exit(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    report = replay(gpuwhy, line(KERNEL, 0, 700, "k") * 10 + line(HUNG, -1, -1, "hung"))
    assert rows(report, "kernels")["k"]["count"] == 10 and report["lost"]["events"] == 1


WORKERS = """
import ctypes, multiprocessing, sys

def work(gpu):
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu)
    cuda.cuCtxSetCurrent(context)
    for _ in range(20):
        for _ in range(10):
            cuda.cuLaunchKernel(b"step", 1, 1, 1, 32, 1, 1, 0, None, None, None)
        cuda.cuCtxSynchronize()

if __name__ == "__main__":
    method = multiprocessing.get_context(sys.argv[1])
    if sys.argv[2] == "pool":
        with method.Pool(2) as pool:
            pool.map(work, [0, 1], 1)
    else:
        for worker in [method.Process(target=work, args=[gpu]) for gpu in (0, 1)]:
            worker.start()
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize("kind", ["processes", "pool"])
def test_pythons_workers_keep_all_that_they_waited_for(gpuwhy, method, kind):
    use_cuda(gpuwhy, "12.9")
    Path("workers.py").write_text(WORKERS)
    assert tally(gpuwhy.profile(PYTHON, "workers.py", method, kind), "kernels") == {"step": 400}


@pytest.mark.parametrize("call", [{"a": 126}, {"a": 137, "b": 1}, {"a": 31, "b": 1}])
def test_a_process_that_waited_and_then_left_gets_no_note(gpuwhy, call):
    use_cuda(gpuwhy, "12.9")
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", REPLAY, stdin=subprocess.PIPE)
    process.stdin.write(line(CONTEXT) + line(KERNEL, 0, 700, "k"))
    process.stdin.flush()
    gpuwhy.reaches("p.gpuwhy", lambda report: bool(report["kernels"]))
    process.communicate(line(KERNEL, 0, 700, "k") + line(ENTER, **call) + line(EXIT, **call)
                        + "_exit\n")
    report = gpuwhy.analyze("p.gpuwhy")
    assert tally(report, "kernels") == {"k": 2} and "cuda-unflushed" not in notes(report)


def test_the_cupti_that_can_crash_in_a_flush_is_asked_only_at_exit(gpuwhy):
    use_cuda(gpuwhy, "13.0")
    gpuwhy.env["SIM_CUPTI"] = "13.0.48"
    report = replay(gpuwhy, line(KERNEL, 0, 700, "k") + line(ENTER, a=17) + line(EXIT, a=17))
    assert tally(report, "kernels") == {"k": 1} and "13.0.85" in notes(report)["cuda-late-flush"]


def test_a_cupti_that_has_shut_down_is_not_called_again(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    report = replay(gpuwhy, line(FATAL))
    assert re.search("s into the job, CUPTI gave up.*out of device", notes(report)["cupti-failed"])


PROFILING = """
import ctypes, sys, time
from kineto import Kineto

def launch(name, count):
    for _ in range(count):
        cuda.cuLaunchKernel(name, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    cuda.cuCtxSynchronize()

cuda, cupti = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcupti.so.12")
if sys.argv[1] == "unseen":
    cupti.cuptiActivityRegisterCallbacks, cupti.cuptiActivityRegisterTimestampCallback
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
launch(b"before", 100)
with Kineto(cupti, subscribes=sys.argv[1] == "subscribes") as profiler:
    sys.stdin.read()
    launch(b"during", 200)
launch(b"after", 300)
print(len(profiler.kernels), abs(profiler.kernels[0][0] - time.time_ns()) < 600e9)
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("kineto, code, on_cuptis_clock", [
    ("subscribes", "cupti-gave-way", True), ("registers", "cupti-gave-way", False),
    ("unseen", "cupti-displaced", False)])
def test_the_jobs_own_profiler_comes_first(gpuwhy, kineto, code, on_cuptis_clock):
    use_cuda(gpuwhy, "12.9")
    gpuwhy.env["PYTHONPATH"] = str(ROOT / "tests/doubles")
    job = gpuwhy.start("profile", "-o", "p.gpuwhy", PYTHON, "-c", PROFILING, kineto,
                       stdin=subprocess.PIPE)
    gpuwhy.reaches("p.gpuwhy", lambda report: code in notes(report))
    out, errors = job.communicate("")
    assert out == f"200 {on_cuptis_clock}\n"
    report = gpuwhy.analyze("p.gpuwhy")
    assert tally(report, "kernels") == {"before": 100} and report["lost"]["events"] == 0
    [note] = [note for note in report["notes"] if note["code"].startswith(("cupti-", "cuda-"))]
    assert re.match(r"[\d.]+ m?s into the job, ", note["message"]) and note["message"] in errors
    assert 0 < note["at_s"] <= report["duration_s"] and set(findings(report)) <= OF_A_BUSY_HOST


@pytest.mark.unsanitized
@pytest.mark.parametrize("kineto", ["subscribes", "registers"])
def test_a_profiler_that_starts_before_cuda_keeps_cupti(gpuwhy, kineto):
    use_cuda(gpuwhy, "12.9")
    gpuwhy.env["PYTHONPATH"] = str(ROOT / "tests/doubles")
    script = PROFILING.replace("cuda.cuInit(0)\n", "").replace("sys.stdin.read()", "cuda.cuInit(0)")
    assert gpuwhy("profile", "-o", "p.gpuwhy", PYTHON, "-c", script, kineto).stdout[:4] == "200 "
    report = gpuwhy.analyze("p.gpuwhy")
    assert "cupti-taken" in notes(report) and report["kernels"] == []


@pytest.mark.unsanitized
def test_work_that_was_not_traced_is_no_gap(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    gpuwhy.env["PYTHONPATH"] = str(ROOT / "tests/doubles")
    Path("job.py").write_text(PROFILING)
    report = gpuwhy.profile("sh", "-c", f"for n in 1 2; do {PYTHON} job.py new </dev/null; done")
    assert tally(report, "kernels") == {"before": 200}
    assert set(findings(report)) <= OF_A_BUSY_HOST and "trace-partial" in notes(report)
    errors = gpuwhy("analyze", "p.gpuwhy", "--fail-on", "warning", status=1).stderr
    assert "could not judge gaps, copies and launches" in errors
    gpuwhy("analyze", "p.gpuwhy", "--fail-on", "error")


@pytest.mark.unsanitized
@pytest.mark.parametrize("binding", ["-Wl,-z,now", "-Wl,-z,lazy", "-fno-plt"])
def test_a_profiler_that_is_linked_with_cupti_can_subscribe(gpuwhy, binding):
    use_cuda(gpuwhy, "12.9")
    Path("main.c").write_text("int cuInit(), cuptiSubscribe(); void *subscriber; int main() { "
                              "cuInit(0); return cuptiSubscribe(&subscriber, main, 0); }")
    subprocess.run(["gcc", binding, "main.c", BUILD / "doubles/cupti-12.9/libcupti.so",
                    BUILD / "doubles/cuda/libcuda.so"], check=True)
    assert "cupti-gave-way" in notes(gpuwhy.profile("./a.out"))
