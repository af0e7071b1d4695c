"""NCCL's payloads: from the real library, and from a client that has communicators too."""
import json
import signal
from pathlib import Path

import pytest

from cuda import use_cuda
from harness import BUILD, PYTHON, ROOT, findings

pytestmark = pytest.mark.vendor
CLIENT = BUILD / "libexec/nccl-client"

# With no communicator, each call fails, but only after it has pushed its range.
REAL = f"""
import ctypes, os, time
nccl = ctypes.CDLL({str(ROOT / '.deps/nccl/lib/libnccl.so.2')!r})
count, HALF, FLOAT = ctypes.c_size_t, 6, 7
def reduce():
    nccl.ncclAllReduce(None, None, count(1000), FLOAT, 0, None, None)
"""


def events(gpuwhy, path):
    gpuwhy("export", "--force-overwrite", path, "-o", "e.json")
    entries = json.loads(Path("e.json").read_text())["traceEvents"]
    return [(entry["name"], entry["args"].get("bytes"), entry["args"].get("peer"),
             entry["args"].get("correlation"))
            for entry in entries if entry.get("cat") == "nccl_call"]


@pytest.mark.heavy
def test_the_real_librarys_payloads(gpuwhy):
    report = gpuwhy.profile(PYTHON, "-c", REAL + """
reduce(), reduce()
nccl.ncclAllGather(None, None, count(10), HALF, None, None)
nccl.ncclReduceScatter(None, None, count(20), FLOAT, 0, None, None)
nccl.ncclBroadcast(None, None, count(30), FLOAT, 3, None, None)
nccl.ncclReduce(None, None, count(40), FLOAT, 1, 2, None, None)
nccl.ncclSend(None, count(50), FLOAT, 5, None, None)
nccl.ncclRecv(None, count(60), FLOAT, 5, None, None)
""")
    assert events(gpuwhy, "p.gpuwhy") == [
        ("ncclAllReduce", 4000, None, 1), ("ncclAllReduce", 4000, None, 2),
        ("ncclAllGather", 20, None, 3), ("ncclReduceScatter", 80, None, 4),
        ("ncclBroadcast", 120, 3, 5), ("ncclReduce", 160, 2, 6), ("ncclSend", 200, 5, 1),
        ("ncclRecv", 240, 5, 1)]
    rows = {row["name"]: row for row in report["collectives"]}
    assert rows["allreduce"] == {"name": "allreduce", "count": 2, "bytes": 8000, "sized_count": 2}
    assert "bytes" not in rows["allgather"]


def test_kernels_take_their_operation_and_size_from_the_calls(gpuwhy):
    use_cuda(gpuwhy, "12.9")
    report = gpuwhy.profile(CLIENT, "init:4:1", "allreduce:1000000", "launch", "allreduce:300000",
                            "allreduce:700000", "launch", "send:500:2", "recv:800:0", "launch",
                            "split:2:0", "allgather:100000", "launch")
    rows = {row["name"]: (row["ranks"], row["count"], row["bytes"], row["total_ns"],
                          row["bus_bytes_per_s"]) for row in report["collectives"]}
    assert rows == {"allreduce": (4, 2, 2_000_000, 200_000, 1.5e10),
                    "sendrecv": (4, 1, 800, 100_000, 8e6),
                    "allgather": (2, 1, 200_000, 100_000, 1e9)}


def start_ranks(gpuwhy, folder, commands):
    Path(folder).mkdir()
    for rank, command in enumerate(commands):
        gpuwhy.env.update(GPUWHY_JOB=folder, GPUWHY_RANK=str(rank), CUDA_VISIBLE_DEVICES=str(rank))
        gpuwhy.start("profile", "-o", f"{folder}/%r.gpuwhy", *command)


def stop_ranks(gpuwhy):
    for process in gpuwhy.started:
        process.send_signal(signal.SIGTERM)
    for process in gpuwhy.started:
        process.communicate()


@pytest.mark.heavy
@pytest.mark.slow
def test_hangs(gpuwhy):
    def clients(*steps):
        return [[CLIENT, f"init:3:{rank}", "allreduce:8", "launch", *own.split(), "sleep"]
                for rank, own in enumerate(steps)]
    Path("real.py").write_text(REAL + "reduce()\nif os.environ['GPUWHY_RANK'] != '1':\n"
                                      "    reduce()\ntime.sleep(1000)\n")
    start_ranks(gpuwhy, "real", [[PYTHON, "real.py"]] * 3)
    use_cuda(gpuwhy, "12.9")
    start_ranks(gpuwhy, "level", clients("", "", ""))
    start_ranks(gpuwhy, "late", clients("allgather:8 allreduce:8", "allgather:8", ""))
    start_ranks(gpuwhy, "sizes", clients("allreduce:8", "allreduce:16", "allreduce:8"))
    start_ranks(gpuwhy, "message", clients("send:8:1", "recv:8:0 recv:8:2", ""))
    expected = {"real": ("late", [1], "Ranks 0 and 2 ", "in ncclAllReduce for rank 1"),
                "late": ("late", [2], "Ranks 0 and 1 ", "in ncclAllGather for rank 2"),
                "sizes": ("mismatch", [1], "rank 1 in ncclAllReduce of 16 B", "ranks 0 and 2"),
                "message": ("late", [2], "Rank 1 ", "ncclRecv for a message, held up by rank 2")}

    def is_named(report, folder):
        hang, (kind, ranks, *words) = findings(report)["hang"], expected[folder]
        assert (hang["kind"], hang["ranks"]) == (kind, ranks) and hang["where"][0]["line"] > 0
        assert all(each in hang["message"] for each in words), hang["message"]
    for folder in expected:
        gpuwhy.reaches(folder, lambda report: is_named(report, folder))
    stop_ranks(gpuwhy)
    for folder in expected:
        is_named(gpuwhy.analyze(folder), folder)
    assert "hang" not in findings(gpuwhy.analyze("level"))
