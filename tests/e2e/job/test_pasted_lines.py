"""Command lines of nsys and nvprof, with only the program's name changed."""
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from cuda import CONTEXT, KERNEL, REPLAY, line, use_cuda
from harness import HOLD, NVTX_HEADERS, PATIENCE, ROOT, tally

SCRIPT = line(CONTEXT) + line(KERNEL, 0, 700, "k")
ARGUMENTS = ["true", "-o", "all", "--stats=false"]

# Each line, what of it is named on stderr, and the recording's name.
LINES = {
    "PyTorch": ("profile -w true -t cuda,nvtx,osrt,cudnn,cublas -s none -o nsight_report -f true "
                "-x true", ["'osrt'", "'cudnn'", "'cublas'"], "nsight_report"),
    "PyTorch, stacks": (
        "profile -w true -t cuda,nvtx -s cpu -o r -f true --capture-range=cudaProfilerApi "
        "--stop-on-range-end=true --cudabacktrace=true --cudabacktrace-threshold=10000 "
        "--osrt-threshold=10000 -x true",
        ["--cudabacktrace-threshold", "--osrt-threshold"], "r"),
    "PyTorch, nvprof": ("--profile-from-start off -o trace_name.prof --", [], "trace_name.prof"),
    "vLLM": ("profile --trace-fork-before-exec=true --cuda-graph-trace=node "
             "--capture-range=cudaProfilerApi --capture-range-end repeat", [], "profile-*.gpuwhy"),
    "vLLM, waiting": ("profile -t nvtx,cuda --cudabacktrace=all --cuda-graph-trace=node --wait all "
                      "--capture-range cudaProfilerApi --capture-range-end=stop -o logs/r.nsys-rep",
                      [".gpuwhy"], "logs/r.nsys-rep.gpuwhy"),
    "SGLang": ("profile --trace-fork-before-exec=true --cuda-graph-trace=node -o sglang.out "
               "--delay 60 --duration 70", [], "sglang.out"),
    "TensorRT-LLM": ("profile -o trace -f true -t cuda,nvtx,python-gil -c cudaProfilerApi "
                     "--cuda-graph-trace node -e TLLM_PROFILE_RECORD_GC=1,TLLM_LLMAPI_ENABLE_NVTX=1"
                     " --trace-fork-before-exec=true", ["'python-gil'"], "trace"),
    "NeMo": ("profile -s none -o gpt -t cuda,nvtx --gpu-metrics-devices=cuda-visible "
             "--capture-range=cudaProfilerApi --capture-range-end=stop --force-overwrite true",
             ["--gpu-metrics-devices"], "gpt"),
    "Perlmutter": ("profile --stats=true -t nvtx,cuda", [], "profile-*.gpuwhy"),
    "Piz Daint": ("profile --force-overwrite=true -o %h.%q{NODE}.qdstrm --trace=cuda,mpi,nvtx "
                  "--mpi-impl=mpich --stats=true --delay=2", [".gpuwhy"], "*.7.qdstrm.gpuwhy"),
    "Grace": ("profile --cpuctxsw=none -b none -s none --event-sample=system-wide "
              "--cpu-socket-events=61,71 --cuda-um-gpu-page-faults true --trace=nvtx,cuda,openacc "
              "-e NSYS_MPI_STORE_TEAMS_PER_RANK=1 -o r",
              ["--event-sample", "--cpu-socket-events", "--cuda-um-gpu-page-faults true"], "r"),
    "all of it holds": ("profile --kill none --gpu-metrics-devices=none --gpu-metrics-device none "
                        "--discard-environment=true --wait=primary --export=none -snone -o r%n",
                        [], "r1"),
    "abbreviated": ("profile --trace-fork=true --gpu-metrics-dev all --cuda-mem true --out r "
                    "--python-backtrace", ["--gpu-metrics-dev all", "--cuda-mem true"], "r"),
    "a newer nsys": ("profile -t cuda-hw,nvtx,quantum -c hotkey --capture-range-end=later -o r",
                     ["'quantum'", "hotkey", "--capture-range-end=later"], "r"),
    "capitals and spaces": ("profile --stats=True --force-overwrite True -t 'cuda, nvtx' -o r",
                            [], "r"),
    "a folder": ("profile -o .", [], "profile-1.gpuwhy"),
    "nvprof, a program on PATH": ("-f -o r.prof env", [], "r.prof"),
    "an unset variable": ("profile -o r%q{UNSET}", ["UNSET"], "r%q{UNSET}"),
    "nvprof on a cluster": ("--analysis-metrics -f -o m.%q{NODE}.nvprof",
                            ["--analysis-metrics", ".gpuwhy"], "m.7.nvprof.gpuwhy"),
    "nvprof's children": ("--profile-child-processes -f -o report-%p", [], "report-*"),
    "nvprof's letters": ("nvprof -s -t 600 -u us -e all -m ipc -a branch -fo r.nvvp",
                         ["-u us", "-e all", "-m ipc", "-a branch", ".gpuwhy"], "r.nvvp.gpuwhy"),
    "nvprof under profile": ("profile --annotate-mpi openmpi --trace gpu,api --kernels ::k:1 "
                             "--export-profile r --print-gpu-summary", ["--kernels"], "r"),
    "nvprof alone": ("", [], "profile-*.gpuwhy"),
}


@pytest.fixture
def app():
    Path("app").write_text('#!/bin/sh\necho ran "$@"\n')
    Path("app").chmod(0o755)
    return "./app"


def messages(result):
    return [text for text in result.stderr.splitlines() if text.startswith("gpuwhy:")]


# Tracing MPI preloads a library, which cannot be a sanitized one in a plain shell.
@pytest.mark.parametrize("words, named, recording", [
    pytest.param(*row, id=guide, marks=[pytest.mark.unsanitized] if "mpi" in row[0] else [])
    for guide, row in LINES.items()])
def test_the_lines_of_the_guides(gpuwhy, app, words, named, recording):
    gpuwhy.env["NODE"] = "7"
    result = gpuwhy(*shlex.split(words), app, *ARGUMENTS)
    assert result.stdout.split() == ["ran", *ARGUMENTS]
    assert len(messages(result)) == bool(named)
    assert all(name in messages(result)[0] for name in named)
    [path] = Path().glob(recording)
    assert gpuwhy.analyze(path)["complete"]


def test_each_option_takes_the_words_that_its_row_says(gpuwhy, app):
    table = (ROOT / "src/cli/foreign_options.c").read_text()
    rows = re.findall(r'(?:NSYS|NVPROF)\("(?:-\w )?(--[\w-]+)", +(ANY|BOOL|""), +[^,]*\),', table)
    assert len(rows) > 150
    values = {"ANY": ["1"], "BOOL": ["true"], '""': []}
    words = [word for name, takes in rows for word in (name, *values[takes])]
    assert gpuwhy("profile", *words, app, "x").stdout == "ran x\n"


def test_only_the_first_rank_names_them(gpuwhy):
    for rank in 0, 1:
        gpuwhy.env.update(PMI_RANK=str(rank), PMI_SIZE="2")
        result = gpuwhy("profile", "--dask=all", "--dask=all", "-t", "cuda,osrt", "true")
        assert (result.stderr.count("--dask"), result.stderr.count("osrt")) == (1 - rank, 1 - rank)


@pytest.mark.parametrize("words", [
    "profile --tpo 5", "profile --duraton=5", "profile -bind", "profile -force-overwrite",
    "profile -t cuda,nvxt", "profile -t python", "profile --cuda-trace-al-apis=true",
    "profile --gpu-metrics=all", "profile -i soon", "profile --command-file absent", "profil",
    "sh", "--top 5", "-o r run", "-o r sh", "--quiet anlyze", "--csv export", "--print-gpu-trac",
    "start", "shutdown", "status"])
def test_a_mistake_starts_nothing(gpuwhy, app, words):
    assert gpuwhy(*words.split(), app, status=2).stdout == ""
    assert [path.name for path in Path().iterdir() if path.is_file()] == ["app"]


def test_a_file_that_is_only_marked_executable_is_no_job(gpuwhy):
    Path("trace.json").write_text("touch ran")
    Path("trace.json").chmod(0o755)
    assert "unknown command" in gpuwhy("./trace.json", status=2).stderr


def test_a_program_in_this_folder_is_found_after_those_on_path(gpuwhy, app):
    assert gpuwhy("profile", "app").stdout == "ran\n"
    Path("app").rename("echo")
    assert gpuwhy("profile", "echo", "x").stdout == "x\n"


def test_variables_reach_the_job(gpuwhy):
    result = gpuwhy("profile", "-e", "A=1,B=0,1,C=", "--env-var=D=x=y", "sh", "-c",
                    'echo "$A $B ${C-unset} $D"')
    assert result.stdout == "1 0,1  x=y\n"


def test_the_command_line_overrides_a_command_file(gpuwhy):
    Path("options").write_text("# Mine\n--output=theirs -e A=1,B=2\r\n--dask all\n-f true")
    Path("mine").write_text("old")
    result = gpuwhy("profile", "-o", "mine", "-e", "B=3", "--command-file=options", "sh", "-c",
                    "echo $A $B")
    assert result.stdout == "1 3\n" and "--dask all" in result.stderr
    assert gpuwhy.analyze("mine") and not Path("theirs").exists() and not list(Path().glob("*~"))


def test_a_number_in_the_name_is_the_first_that_is_free(gpuwhy):
    for name in "r1", "r3":
        Path(name).write_text("old")
    gpuwhy("profile", "-f", "true", "-o", "r%n", "true")
    assert gpuwhy.analyze("r2") and Path("r1").read_text() == Path("r3").read_text() == "old"


@pytest.mark.parametrize("words, number", [
    ("-d 0.1 --kill=sigkill", signal.SIGKILL), ("-y 0.1 -d 0.1 --kill 15", signal.SIGTERM)])
def test_a_job_is_ended_if_that_is_asked_for(gpuwhy, words, number):
    result = gpuwhy("profile", *words.split(), "-o", "r", "sh", "-c", HOLD, status=128 + number)
    assert "being ended" in result.stderr and gpuwhy.analyze("r")["complete"]


@pytest.mark.parametrize("words", ["-c cudaProfilerApi", "-c cudaProfilerApi -d 0.001",
                                   "-p step -d 0.001", "--start-later=true -d 0.001"])
def test_an_end_that_cannot_be_timed_is_named(gpuwhy, words):
    assert "--kill=sigterm" in gpuwhy("profile", *words.split(), "--kill=sigterm", "true").stderr


def test_a_timeout_counts_from_cudas_start(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    result = gpuwhy("profile", "--timeout", "1ms", "sh", "-c",
                    f"sleep 0.3; echo prepared; {REPLAY} >/dev/null 2>&1; {HOLD}", input=SCRIPT,
                    status=128 + signal.SIGTERM)
    assert result.stdout == "prepared\n" and "being ended" in result.stderr


def test_a_worker_that_outlives_the_command_is_waited_for(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    Path("script").write_text(SCRIPT)
    worker = f"while kill -0 $$; do sleep 0.05; done; sleep 0.3; {REPLAY} <script"
    gpuwhy("profile", "--wait", "all", "-o", "r", "sh", "-c",
           f"({worker}) >/dev/null 2>&1 & exit 3", status=3)
    report = gpuwhy.analyze("r")
    assert tally(report, "kernels") == {"k": 1} and report["duration_s"] > 0.3


def test_a_signal_ends_the_wait_for_workers(gpuwhy):
    job = gpuwhy.start("profile", "--wait=all", "-o", "r", "sh", "-c",
                       f"({HOLD}) >/dev/null 2>&1 &", stderr=subprocess.PIPE)
    assert any("waiting for" in text for text in job.stderr)
    job.terminate()
    assert job.wait(PATIENCE) == 0 and gpuwhy.analyze("r")["complete"]
    Path(".released").touch()


def test_a_program_is_not_replaced_by_its_recording(gpuwhy, app):
    Path("script").write_text(app)
    assert gpuwhy("profile", "-f", "true", "-o", "app", "sh", "script").stdout == "ran\n"
    assert gpuwhy.analyze("app.gpuwhy")["complete"]


def test_nvprofs_trace_and_log(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    Path("log").write_text("old")
    result = gpuwhy("--print-gpu-trace", "--log-file", "log", "-o", "r.nvprof", REPLAY,
                    input=SCRIPT)
    assert "Kernels" not in result.stderr and Path("log.~1~").read_text() == "old"
    listing = gpuwhy("--print-gpu-trace", "-i", "r.nvprof").stdout
    assert listing == gpuwhy("analyze", "--events", "--", "r.nvprof.gpuwhy").stdout
    [row] = [text for text in listing.splitlines() if " 700 ns  kernel " in text]
    assert "Kernels: 1" in Path("log").read_text() and row in Path("log").read_text()
    assert gpuwhy("--quiet", REPLAY, input=SCRIPT).stderr == ""


def test_nvprofs_csv_is_a_recording_in_csv(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    result = gpuwhy("--csv", "--log-file", "r.csv", REPLAY, input=SCRIPT)
    assert messages(result) == [] and tally(gpuwhy.analyze("r.csv"), "kernels") == {"k": 1}


@pytest.mark.parametrize("log", ["input", "r", "absent/log"])
def test_a_log_takes_no_other_files_place(gpuwhy, log):
    Path("input").write_text("mine")
    result = gpuwhy("profile", "-f", "--log-file", log, "-o", "r", "cat", "input")
    assert "not in a file" in result.stderr and "Saved" in result.stderr
    assert Path("input").read_text() == "mine" and gpuwhy.analyze("r")


def test_what_the_guides_run_next(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    gpuwhy("profile", "-o", "report", REPLAY, input=SCRIPT)
    result = gpuwhy("stats", "--force-export=true", "-r", "cuda_gpu_kern_sum", "report.nsys-rep",
                    "--format", "csv")
    assert "Kernels: 1" in result.stdout and "--format csv" in result.stderr
    assert "gpuwhy export" in gpuwhy("export", "--type", "sqlite", "report.nsys-rep",
                                     status=2).stderr
    assert "-c cudaProfilerApi" in gpuwhy("stop", "--session=a", status=2).stderr
    assert gpuwhy("launch", "--session=a", "echo", "x").stdout == "x\n"


RANGES = """
#include <nvtx3/nvToolsExt.h>
int main(void) {
    nvtxMarkA("before");
    for (int i = 0; i < 3; i++) {
        nvtxRangePushA("step"); nvtxMarkA("inside"); nvtxRangePop(); nvtxMarkA("after");
    }
}
"""


@pytest.mark.heavy
@pytest.mark.parametrize("option, marks", [
    ("--capture-range-end=stop", ["inside"]), ("--stop-on-range-end=true", ["inside"]),
    ("--capture-range-end=repeat:2:sync", ["inside"] * 2),
    ("--capture-range-end=repeat", ["inside"] * 3),
    ("--capture-range-end=none", ["inside", "after"] * 3)])
def test_how_many_capture_ranges_count(gpuwhy, option, marks):
    Path("main.c").write_text(RANGES)
    subprocess.run(["gcc", "-I", NVTX_HEADERS, "main.c", "-ldl"], check=True)
    gpuwhy.profile("-c", "nvtx", "-p", "step", option, "./a.out")
    events = gpuwhy.analyze("p.gpuwhy", "--events")["events"]
    assert [event["name"] for event in events if event["kind"] == "mark"] == marks


def test_without_profiling_from_the_start_nothing_is_traced_until_the_job_says(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    gpuwhy("--profile-from-start", "off", "-o", "r", REPLAY, input=SCRIPT)
    assert not gpuwhy.analyze("r").get("kernels")
