"""Each CPython's frames, from inside the job and from outside."""
import json
from pathlib import Path

import pytest

from cuda import use_cuda
from harness import ROOT, notes, release
from stack_programs import PROGRAMS, PYTHONS, folded, functions, line_of

pytestmark = pytest.mark.heavy
each_python = pytest.mark.parametrize("python", PYTHONS.values(), ids=PYTHONS)

# Each launch notes its stack as the interpreter itself gives it. The code is of all the shapes that
# a line table encodes differently, and is compiled anew at addresses that were just freed.
LAUNCHES = '''
import asyncio, ctypes, functools, gc, json, os, random, sys, threading
cuda = ctypes.PyDLL("libcuda.so.1") if sys.argv[1] == "gil" else ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
launch = functools.partial(cuda.cuLaunchKernel, b"k", 1, 1, 1, 1, 1, 1, 0, None, None, None)
expected = []

def note():
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        frames.insert(0, f"{code.co_name} ({os.path.basename(code.co_filename)}:{frame.f_lineno})")
        frame = frame.f_back
    expected.append(frames)

class Model:
    def __init__(self):
        note(); launch()

def numbers():
    yield [(note(), launch()) for _ in range(2)]

async def serve():
    note(); launch()

Model()
list(numbers())
asyncio.run(serve())
thread = threading.Thread(target=Model)
thread.start()
thread.join()
random.seed(1)
for number in range(60):
    name = f"f{number}" + random.choice(["", "é", "变量", "𠀀"])
    body = "".join("\\n" * random.choice([0, 0, 1, 2, 200, 5000]) + random.choice([
        "    x = [" + "abs(1), " * random.choice([1, 200]) + "]\\n",
        "    note(); launch()\\n",
        "    for i in range(2):\\n        note(); launch()\\n",
        "    try: 1 / 0\\n    except Exception: note(); launch()\\n"]) for _ in range(6))
    exec(compile(f"def {name}():\\n{body}\\n{name}()", f"/größe/{number % 3}.py", "exec"),
         {"note": note, "launch": launch})
for folder in "ab":
    exec(compile("def same():\\n    note(); launch()\\nsame()", folder + "_same_ending.py", "exec"),
         {"note": note, "launch": launch})
    gc.collect()
cuda.cuCtxSynchronize()
print(json.dumps(expected))
'''


@each_python
def test_a_launch_has_the_stack_that_python_itself_gives(gpuwhy, python):
    use_cuda(gpuwhy, "12.9")
    Path("job.py").write_text(LAUNCHES)
    holds_gil = "gil" if list(PYTHONS.values()).index(python) % 2 else "no"
    output = gpuwhy("profile", "-o", "p.gpuwhy", python, "job.py", holds_gil).stdout
    expected = {}
    for frames in json.loads(output):
        expected[tuple(frames)] = expected.get(tuple(frames), 0) + 1
    assert {stack[1:]: round(seconds / 100e-6) for stack, seconds in folded(
        gpuwhy, "p.gpuwhy").items() if stack[0] == "GPU work"} == expected


# What each function of known.py may call. Its calls are so short that reads are often torn.
CALLEES = {"loop": set(), "recurse": {"recurse"}, "generate": {"numbers"}, "größe": set(),
           "__init__": {"<genexpr>"}}


# Over this many rounds, a twentieth of the time is some six standard deviations, on a fast CPU too.
@pytest.mark.alone
@each_python
def test_samples_divide_the_time_as_the_program_measures_it(gpuwhy, python):
    gpuwhy.env["PYTHONUTF8"] = "1"
    result = gpuwhy("profile", "-o", "p.gpuwhy", python, PROGRAMS / "known.py", 400)
    spent, sampled, mixed = json.loads(result.stdout), dict.fromkeys(CALLEES, 0), 0
    calling = f"<module> (known.py:{line_of('known.py', 'the calling line')})"
    for (state, *frames), seconds in folded(gpuwhy, "p.gpuwhy").items():
        names = [frame.split()[0] for frame in frames[1:]]
        if frames[0] == calling and names and names[0] in CALLEES:
            sampled[names[0]] += seconds
            mixed += seconds * (not set(names[1:]) <= CALLEES[names[0]])
            assert state != "asleep" or names == ["größe"] or seconds < 0.05
    whole = sum(spent.values())
    assert sampled == pytest.approx(spent, abs=0.05 * whole) and mixed < 0.01 * whole


def test_an_unknown_interpreter_gets_a_note_and_no_stacks(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    Path("job.py").write_text(LAUNCHES + "import time\n"
                              "while not os.path.exists('.released'): time.sleep(0.1)")
    process = gpuwhy.start("profile", "-o", "p.gpuwhy", ROOT / ".deps/python3.13t/bin/python",
                           "job.py", "no")
    gpuwhy.reaches("p.gpuwhy", lambda report: "stacks-unknown-python" in notes(report))
    release(process)
    report = gpuwhy.analyze("p.gpuwhy")
    assert "free-threaded Python 3.13" in notes(report)["stacks-unknown-python"]
    assert report["kernels"] and not functions(report)
