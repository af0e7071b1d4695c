"""Made-up logs in other tools' formats."""
import itertools
import random
import sqlite3
from datetime import datetime, timedelta

START = datetime(2024, 3, 9, 23, 59, 58)
HEADER = "timestamp, utilization.gpu [%], memory.used [MiB], power.draw [W]\n"


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]


def query(samples=5, gpus=1, period=1.0):
    """GPU n is at 10 + n %, 1000 + n MiB and 100.5 + n W. Nothing says which GPU a row is."""
    return HEADER + "".join(
        f"{stamp(i * period + gpu * 0.003)}, {10 + gpu} %, {1000 + gpu} MiB, {100.5 + gpu:.2f} W\n"
        for i in range(samples) for gpu in range(gpus))


def long_log(seed, state, gpus=1, mebibytes=lambda hour: 20000, host=None, period=60):
    """Two days of nvidia-smi's CSV, with noise. `state(hour, gpu)` is "working", "held",
    "spinning", "free", or None for no row."""
    noise = random.Random(seed).gauss
    levels = {"working": (92, 3, 320, 15), "held": (0, 0, 68, 1), "spinning": (100, 0, 95, 2),
              "free": (0, 0, 55, 1)}
    lines = ["timestamp, index, utilization.gpu [%], memory.used [MiB], memory.total [MiB], "
             "power.draw [W]"]
    for seconds, gpu in itertools.product(range(0, 48 * 3600, period), range(gpus)):
        if now := state(seconds / 3600, gpu):
            use, use_noise, watts, watts_noise = levels[now]
            used = 4 if now == "free" else mebibytes(seconds / 3600)
            lines.append(f"{stamp(seconds)}, {gpu}, {min(noise(use, use_noise), 100):.0f} %, "
                         f"{used:.0f} MiB, 81920 MiB, {noise(watts, watts_noise):.2f} W")
    return "".join(f"{host}: {line}\n" if host else f"{line}\n" for line in lines)


def table(seconds=0):
    """Two GPUs, as driver 418 printed them."""
    return (START + timedelta(seconds=seconds)).ctime() + """
+-----------------------------------------------------------------------------+
| NVIDIA-SMI 418.67       Driver Version: 418.67       CUDA Version: 10.1     |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |
|===============================+======================+======================|
|   0  Tesla V100-SXM2...  On   | 00000000:1A:00.0 Off |                    0 |
| N/A   41C    P0   100W / 300W |   1000MiB / 16130MiB |     10%      Default |
+-------------------------------+----------------------+----------------------+
|   1  GeForce GTX 108...  Off  | 00000000:3B:00.0  On |                  N/A |
|ERR!   52C    P2    N/A /  N/A |   1001MiB / 11178MiB |     11%      Default |
+-------------------------------+----------------------+----------------------+

+-----------------------------------------------------------------------------+
| Processes:                                                       GPU Memory |
|  GPU       PID   Type   Process name                             Usage      |
|=============================================================================|
|    0      4242      C   python train.py                               72MiB |
|    1      4242      C   python train.py                              900MiB |
+-----------------------------------------------------------------------------+
"""


def event(cat, name, ts, dur, **args):
    on_gpu = cat in ("kernel", "gpu_memcpy")
    return {"ph": "X", "cat": cat, "name": name, "pid": 0 if on_gpu else 42,
            "tid": 7 if on_gpu else 43, "ts": ts, "dur": dur, "args": args}


def launched(name, ts, dur, correlations=itertools.count(1), **args):
    """A kernel or a copy, and the launch that it follows at once."""
    correlation = next(correlations)
    if name.startswith("Memcpy"):
        args["bytes"] = args.get("bytes", 1000)
    return [event("cuda_runtime", "cudaLaunchKernel", ts, 0, correlation=correlation),
            event("gpu_memcpy" if "bytes" in args else "kernel", name, ts, dur,
                  correlation=correlation, **args)]


def make_export(path):
    """As an old nsys wrote it, with few tables and fewer columns."""
    thread = (1 << 48) + (42 << 24) + 43
    database = sqlite3.connect(path)
    database.executescript(f"""
        CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
        INSERT INTO StringIds VALUES (1, 'k'), (2, 'cudaLaunchKernel_v7000'), (3, 'registered');
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, globalPid, correlationId,
                                                shortName);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (50, 80, 0, {thread - 43}, 9, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (20, 25, {thread}, 9, 2);
        CREATE TABLE NVTX_EVENTS(start, end, eventType, text, textId, globalTid, domainId);
        INSERT INTO NVTX_EVENTS VALUES (10, 30, 59, NULL, 3, {thread}, 1),
            (40, NULL, 75, 'io', NULL, {thread}, 1), (31, NULL, 34, 'here', NULL, {thread}, 0);
        CREATE TABLE TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid);
        INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (3, 0, 42);
        CREATE TABLE TARGET_INFO_GPU(id, name, uuid, busLocation);
        INSERT INTO TARGET_INFO_GPU VALUES (3, 'A100', '1234', '0000:17:00.0');""")
    database.close()
