"""Samples from outside: what threads wait for, and what does not upset them."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from cuda import use_cuda
from harness import BUILD, CORES, PYTHON, findings, notes, release, wait_for
from stack_programs import WITHOUT_PERF, compile_c, folded, functions, total

CUDA = BUILD / "doubles/cuda/libcuda.so.1"
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def run_until(gpuwhy, check, *words, command="run"):
    """The job goes on until its recording passes."""
    process = gpuwhy.start(command, "-o", "r.gpuwhy", *words)
    gpuwhy.reaches("r.gpuwhy", check)
    release(process)
    assert process.returncode == 0
    return gpuwhy.analyze("r.gpuwhy")


def python(source):
    Path("job.py").write_text(f"""import os, sys, threading, time
def held(): return not os.path.exists(".released")
{source}""")
    return PYTHON, "job.py"


def has(*names):
    return lambda report: set(names) <= functions(report)


WAITS = """
import asyncio, select, socket, subprocess
server = socket.create_server(("127.0.0.1", 0))
def connect(): return socket.create_connection(server.getsockname())
def receives(): connect().recv(1)
def selects(): select.select([connect()], [], [])
def awaits():
    async def read(): await (await asyncio.open_connection(*server.getsockname()))[0].read()
    asyncio.run(read())
def locks(): threading.Event().wait()
def sleeps(): time.sleep(1000)
def pipes(): os.read(os.pipe()[0], 1)
def reaps(): subprocess.run(["cat"], stdin=os.pipe()[0])
def reads(): os.mkfifo("fifo"); os.read(os.open("fifo", os.O_RDWR), 1)
for function in receives, selects, awaits, locks, sleeps, pipes, reaps, reads:
    threading.Thread(target=function, daemon=True).start()
secret = "a value that is never read"
while held(): time.sleep(0.05)
"""
STATES = {"receives": "network", "selects": "network", "awaits": "network", "locks": "lock",
          "sleeps": "sleep", "pipes": "process", "reaps": "process", "reads": "file-read"}


@pytest.mark.threads
def test_a_blocked_thread_says_what_it_waits_for(gpuwhy):
    def waits(report):
        longest = sorted(report["lines"], key=lambda row: row["wait_ns"])
        return {row["function"]: row.get("waits_for")
                for row in longest if row["function"] in STATES}
    report = run_until(gpuwhy, lambda report: waits(report) == STATES, *python(WAITS))
    assert "gpu_ns" not in report["lines"][0] and not report["kernels"]
    gpuwhy("export", "r.gpuwhy", "-o", "r.csv")
    assert "never" not in Path("r.csv").read_text()


def test_a_fork_and_an_exec_are_followed(gpuwhy):
    native = compile_c("native", """#include <unistd.h>
        __attribute__((noinline)) int after_exec(void) { return 1 + usleep(50000); }
        int main(void) { while (access(".released", F_OK) != 0) after_exec(); }""")
    job = python(f"""
def in_child():
    while held(): time.sleep(0.05)
def before_exec():
    while not os.path.exists("go"): time.sleep(0.05)
    os.execv({native!r}, ["native"])
in_child() if os.fork() == 0 else before_exec()""")
    process = gpuwhy.start("run", "-o", "r.gpuwhy", *job)
    gpuwhy.reaches("r.gpuwhy", has("in_child", "before_exec"))
    Path("go").touch()
    before = gpuwhy.reaches("r.gpuwhy", has("after_exec"))
    after = gpuwhy.reaches("r.gpuwhy",
                           lambda report: total(report, "wait_ns", function="after_exec")
                           > total(before, "wait_ns", function="after_exec") + 1)
    release(process)
    assert total(after, "wait_ns", function="before_exec") == total(
        before, "wait_ns", function="before_exec")


@pytest.mark.heavy
def test_a_process_in_a_pid_namespace_is_sampled(gpuwhy):
    job = python("def inside():\n    while held(): time.sleep(0.05)\n"
                 "threading.Thread(target=inside).start()")
    run_until(gpuwhy, has("inside"), "unshare", "-rpf", *job)


def test_a_thousand_threads(gpuwhy):
    job = python("""
def idle(): done.wait()
def main():
    while held(): time.sleep(0.05)
done = threading.Event()
for _ in range(1000): threading.Thread(target=idle).start()
main()
done.set()""")
    report = run_until(gpuwhy, lambda report: total(report, "wait_ns", function="idle")
                       > 900 * total(report, "wait_ns", function="main") > 0, *job)
    assert report["complete"]


def test_threads_that_block_as_soon_as_they_start_have_their_lines(gpuwhy):
    job = python("""
for number in range(200):
    exec(compile(f"def wait{number}(): time.sleep(1000)", __file__, "exec"))
    threading.Thread(target=eval(f"wait{number}"), daemon=True).start()
while held(): time.sleep(0.05)""")
    run_until(gpuwhy, has(*(f"wait{number}" for number in range(200))), *job)


# Its mappings are so many that they are not read again in time for the second library.
LOADER = """#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>
static int use(const char *path, int time) {
    return ((int (*)(int))dlsym(dlopen(path, RTLD_NOW), "nap"))(time);
}
int main(void) {
    for (int i = 0; i < 4000; i++) mmap(0, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    usleep(400000), use("./first.so", 40000), use("./second.so", 1000000000);
}"""


def test_a_long_wait_in_a_library_that_was_just_loaded_has_its_line(gpuwhy):
    for name in "first.so", "second.so":
        compile_c(name, "int usleep(int);\nint nap(int time) { return 1 + usleep(time); }",
                  "-shared", "-fPIC")
    process = gpuwhy.start("run", "-o", "r.gpuwhy", compile_c("app", LOADER))
    gpuwhy.reaches("r.gpuwhy", lambda report: total(
        report, "wait_ns", file=str(Path("second.so.c").resolve())) > 1)
    process.terminate()
    process.communicate()


# Stands in for a file system on which the first file takes longer than the sampler waits.
SLOW_FIRST_READ = """#include <dlfcn.h>
#include <unistd.h>
void *elf_begin(int fd, int command, void *archive) {
    static _Atomic int count;
    if (count++ == 0) usleep(2300000);
    return ((void *(*)(int, int, void *))dlsym(RTLD_NEXT, "elf_begin"))(fd, command, archive);
}"""


@pytest.mark.unsanitized
def test_an_interpreter_that_is_slow_to_read_is_still_found(gpuwhy):
    job = subprocess.Popen(python("def nap(): time.sleep(1000)\nopen('up', 'w'); nap()"),
                           start_new_session=True)
    gpuwhy.started.append(job)
    wait_for(Path("up").exists)
    slow = compile_c("slow.so", SLOW_FIRST_READ, "-D_GNU_SOURCE", "-shared", "-fPIC")
    process = gpuwhy.start("monitor", "--pid", job.pid, "-o", "m.gpuwhy",
                           under=["env", f"LD_PRELOAD={slow}"])
    gpuwhy.reaches("m.gpuwhy", has("nap"))
    job.terminate()
    process.communicate()


# Two libraries of the same size take turns at one address. Each launches, computes and sleeps.
PLUGIN = """#include <unistd.h>
int cuLaunchKernel(const void *, int, int, int, int, int, int, int, void *, void *, void *);
static volatile long sink;
__attribute__((noinline)) static void NAME(int launches) {
    while (launches--) cuLaunchKernel("k", 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
    for (int i = 0; i < 10000000; i++) sink += i;
    sink = usleep(30000);
}
int run(int launches) { NAME(launches); return 0; }"""
HOST = """#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int cuInit(int), cuDevicePrimaryCtxRetain(void **, int);
static int use(const char *path, int launches) {
    void *library = dlopen(path, RTLD_NOW);
    ((int (*)(int))dlsym(library, "run"))(launches);
    return dlclose(library);
}
__attribute__((noipa)) int from_a(void) { return 1 + use("./a.so", 1); }
__attribute__((noipa)) int from_b(void) { return 1 + use("./b.so", 2); }
int main(void) {
    void *context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    for (int i = 0; i < 3 || access(".released", F_OK) != 0; i++) from_a(), from_b();
}"""


@pytest.mark.unsanitized
def test_a_library_that_takes_anothers_place_never_gets_its_names(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    for name in "a", "b":
        compile_c(f"{name}.so", PLUGIN, f"-DNAME=in_{name}", "-shared", "-fPIC", CUDA)
    report = run_until(gpuwhy, lambda report: all(total(report, "wait_ns", function=name) > 0.1
                                                  for name in ("in_a", "in_b")),
                       compile_c("host", HOST, CUDA), command="profile")
    assert total(report, "gpu_ns", function="in_b") == pytest.approx(
        2 * total(report, "gpu_ns", function="in_a"))
    for stack in folded(gpuwhy, "r.gpuwhy"):
        assert len(set(re.findall(r"\b(?:from|in)_([ab])\b", " ".join(stack)))) <= 1, stack


SPINNER = """#include <unistd.h>
static volatile long sink;
static inline __attribute__((always_inline)) void inlined(void) {
    for (int i = 0; i < 10000000; i++) sink += i;
}
__attribute__((noipa)) void spin(void) { inlined(); }
__attribute__((noipa))
void nap(int size) { volatile char room[size]; sink = usleep(9999) + room[0]; }
int main(void) { while (access(".released", F_OK) != 0) spin(), nap(3000); }"""


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-static"],
                                   ["-O2", "-no-pie", "-gdwarf-4"]], ids=" ".join)
def test_native_samples_have_their_callers_and_inlined_frames(gpuwhy, flags):
    run_until(gpuwhy, has("inlined", "nap"), compile_c("app", SPINNER, *flags))
    Path("app").unlink()
    chains = {(stack[0] == "asleep", *(frame for frame in stack if "(app.c:" in frame))
              for stack in folded(gpuwhy, "r.gpuwhy")}
    assert (False, "main (app.c:9)", "spin (app.c:6)", "inlined (app.c:4)") in chains
    assert {chain for chain in chains if chain[0]} <= {
        (True, "main (app.c:9)", "nap (app.c:8)"), (True, "main (app.c:9)")}
    assert (True, "main (app.c:9)", "nap (app.c:8)") in chains


# Each call from main overwrites the return address of the one before.
NAPPER = """#include <unistd.h>
static volatile long sink;
__attribute__((noipa)) void spin(void) { for (int i = 0; i < 20000; i++) sink += i; }
__attribute__((noipa)) void nap(void) { sink = usleep(200); }
int main(void) { while (access(".released", F_OK) != 0) {
    nap();
    spin();
} }"""


def test_a_thread_that_wakes_while_it_is_read_gets_no_other_calls_line(gpuwhy):
    run_until(gpuwhy, lambda report: total(report, "wait_ns", function="nap") > 1,
              compile_c("app", NAPPER), command="profile")
    assert {tuple(frame for frame in stack if "(app.c:" in frame)
            for stack in folded(gpuwhy, "r.gpuwhy") if stack[0] == "asleep"} == {
                ("main (app.c:6)", "nap (app.c:4)")}


COROUTINE = """#include <string.h>
int cuInit(int);
int cuLaunchKernel(const void *, int, int, int, int, int, int, int, void *, void *, void *);
void _exit(int);
static char stack[1 << 20] __attribute__((aligned(16)));
void body(void) { cuLaunchKernel("k", 1, 1, 1, 1, 1, 1, 0, 0, 0, 0); _exit(0); }
int main(void) {
    cuInit(0);
    memset(stack, 0xa5, sizeof stack);
    __asm__ volatile("mov %0, %%rsp; jmp body" :: "r"(stack + sizeof stack - 72) : "memory");
}"""


@pytest.mark.unsanitized
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the coroutine is in x86's assembly")
def test_a_launch_from_a_coroutine_does_no_harm(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    gpuwhy("profile", "-o", "p.gpuwhy", compile_c("app", COROUTINE, CUDA))


READER = """#include <fcntl.h>
#include <unistd.h>
static char room[32 << 20];
static volatile long sink;
__attribute__((noipa)) void compute(void) { for (int i = 0; i < 100000; i++) sink += i; }
__attribute__((noipa))
void load(int fd) { for (int i = 0; i < 9; i++) sink = read(fd, room, sizeof room); }
int main(void) {
    for (int fd = open("/dev/zero", O_RDONLY); access(".released", F_OK) != 0;) compute(), load(fd);
}"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("under", [[], UNPRIVILEGED], ids=["as it is", "unprivileged"])
def test_time_in_the_kernel_goes_to_its_own_line_or_to_none(gpuwhy, under):
    process = gpuwhy.start("run", "-o", "r.gpuwhy", compile_c("app", READER), under=under)
    report = gpuwhy.reaches("r.gpuwhy", lambda report: "stacks-in-kernel" in notes(report)
                            or total(report, "cpu_ns", function="load") > 0.5)
    release(process)
    assert total(report, "cpu_ns", function="compute") < 0.1


@pytest.mark.unsanitized
def test_unseen_time_in_the_kernel_is_told_of_on_a_crowded_core(gpuwhy):
    pinned = ["taskset", "-c", str(CORES[0])]
    app = compile_c("app", READER)
    for _ in range(8):
        gpuwhy.started.append(subprocess.Popen(
            [*pinned, "sh", "-c", "until [ -e .released ]; do :; done"], start_new_session=True))
    process = gpuwhy.start("run", "-o", "r.gpuwhy", *pinned, app, under=UNPRIVILEGED)
    gpuwhy.reaches("r.gpuwhy", lambda report: "stacks-in-kernel" in notes(report)
                   or total(report, "cpu_ns", function="load") > 0.1)
    release(process)


def test_a_stripped_program_gives_offsets(gpuwhy):
    report = run_until(gpuwhy, lambda report: total(report, "cpu_ns") > 0.05,
                       compile_c("app", SPINNER, "-s"))
    assert all(re.fullmatch(r"app\+0x[0-9a-f]+", name) for name in functions(report))


@pytest.mark.heavy
def test_cpp_names_are_demangled(gpuwhy):
    Path("app.cpp").write_text("""#include <chrono>
        #include <thread>
        #include <unistd.h>
        namespace sim { template <typename T> struct Grid {
        __attribute__((noinline)) void wait(T ms) {
            std::this_thread::sleep_for(std::chrono::milliseconds(ms)); } }; }
        int main() { while (access(".released", F_OK) != 0) sim::Grid<int>().wait(20); }""")
    subprocess.run(["g++", "-g", "-O2", "app.cpp", "-o", "app"], check=True)
    report = run_until(gpuwhy, has("sim::Grid<int>::wait(int)"), "./app")
    assert total(report, "wait_ns", function="sim::Grid<int>::wait(int)", line=6) > 0


@pytest.mark.heavy
def test_only_the_jobs_ancestor_attaches_and_nothing_stops_the_job(gpuwhy):
    """Yama's scope 1 lets only an ancestor open `mem`, read `syscall` or call process_vm_readv."""
    job = python("def nap(): time.sleep(0.05)\nwhile held(): nap()")
    process = gpuwhy.start("run", "-o", "r.gpuwhy", *job, under=[
        "strace", "-f", "-o", "calls", "-e",
        "trace=openat,ptrace,process_vm_readv,kill,tkill,tgkill,pidfd_send_signal,execve"])
    gpuwhy.reaches("r.gpuwhy", has("nap"))
    release(process)
    calls = Path("calls").read_text()
    supervisor, job = (re.search(rf'^(\d+) +execve\("[^"]*{name}', calls, re.M)[1]
                       for name in ("gpuwhy", "python"))
    assert set(re.findall(r'^(\d+) +openat\(.*/(?:mem|syscall)"', calls, re.M)) == {supervisor}
    assert not re.search(rf"ptrace\(|process_vm_readv\(|kill\({job}\b|^{job} +---", calls, re.M)


@pytest.mark.unsanitized
def test_a_process_that_may_not_be_read_gets_a_note(gpuwhy):
    app = compile_c("secretive", SPINNER)
    Path(app).chmod(0o111)
    process = gpuwhy.start("run", "-o", "r.gpuwhy", app, under=UNPRIVILEGED)
    report = gpuwhy.reaches("r.gpuwhy", lambda report: "stacks-refused" in notes(report))
    release(process)
    assert "secretive" in notes(report)["stacks-refused"] and not report["lines"]


@pytest.mark.unsanitized
def test_doctor_says_what_is_sampled(gpuwhy):
    assert re.search(r"^ok +Stacks: Python, C", gpuwhy("doctor").stdout, re.M)
    assert re.search(r"^FIX +Stacks: Python is sampled, but .* perf events are forbidden",
                     re.sub(r"\n {8}", " ", gpuwhy("doctor", under=[WITHOUT_PERF]).stdout), re.M)


def test_threads_that_share_a_core_are_starved(gpuwhy):
    job = python("""
def crunch():
    while held(): sum(range(100000))
os.fork(); os.fork()
crunch()""")
    report = run_until(gpuwhy, lambda report: findings(report)["cpu-starved"]["evidence"][
        "ready_threads"] > 3, "taskset", "-c", str(CORES[0]), *job)
    finding = findings(report)["cpu-starved"]
    assert finding["evidence"]["waiting_pct"] > 60 and finding["where"][0]["function"] == "crunch"


# Once it is being sampled, each of 16 processes uses a quarter of a second of CPU time.
CROWD = """#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static volatile long sink;
__attribute__((noipa)) void crunch(void) { for (int i = 0; i < 10000000; i++) sink += i; }
int main(void) {
    while (access(".released", F_OK) != 0) usleep(50000);
    fork(), fork(), fork(), fork();
    while (clock() < CLOCKS_PER_SEC / 4) crunch();
    while (wait(0) > 0) continue;
}"""


@pytest.mark.unsanitized
def test_native_code_that_waits_for_a_core_keeps_its_time_on_cpu(gpuwhy):
    report = run_until(gpuwhy, has("main"), "taskset", "-c", CORES[0], compile_c("app", CROWD))
    assert 2 < total(report, "cpu_ns", function="crunch") < 6


# The doubled GPU is busy for as long as the job says so.
FEEDER = """
def use(percent):
    with open("jobs.new", "w") as jobs: jobs.write(f"{os.getpid()} 0 900 {percent}\\n")
    os.rename("jobs.new", "jobs")
def overlap():
    time.sleep(0.5)
def decode():
    time.sleep(1.5)
while held():
    use(100)
    overlap()
    use(0)
    decode()
"""


def assert_decoding_is_blamed(report):
    finding = findings(report)["low-utilization"]
    assert finding["where"][0]["function"] == "decode" and finding["where"][0]["pct"] > 85
    assert finding["cause"] == "host-code" and "decode (job.py:10), asleep" in finding["message"]
    assert total(report, "idle_ns", function="decode") > 0.8 * total(
        report, "wait_ns", function="decode")


@pytest.mark.slow
def test_samples_alone_say_where_the_host_was_while_the_gpu_was_idle(gpuwhy):
    gpuwhy.double("follow")
    process = gpuwhy.start("run", "-o", "r.gpuwhy", *python(FEEDER))
    gpuwhy.reaches("r.gpuwhy", assert_decoding_is_blamed)
    assert re.search(r"While the GPU was idle, the host was in:\n +\d+%  decode \(job.py:10\)",
                     release(process)[1])


@pytest.mark.slow
def test_a_job_that_is_already_running(gpuwhy):
    gpuwhy.double("follow")
    job = subprocess.Popen([*python(FEEDER), "--token=hunter2"], env=gpuwhy.env,
                           start_new_session=True)
    gpuwhy.started.append(job)
    wait_for(Path("jobs").exists)
    process = gpuwhy.start("monitor", "--pid", job.pid, "-o", "m.gpuwhy")
    gpuwhy.reaches("m.gpuwhy", assert_decoding_is_blamed)
    summary = release(process)[1]
    report = gpuwhy.analyze("m.gpuwhy")
    assert process.returncode == job.wait() == 0 and report["complete"]
    assert [gpu["in_job"] for gpu in report["gpus"]] == [True, False]
    assert "job.py --token=" in summary and "hunter2" not in summary
    assert "exit status" not in summary
    assert "no such process" in gpuwhy("monitor", "--pid", job.pid, status=2).stderr
