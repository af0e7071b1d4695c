"""seeds.py FROM TO: sorts the files that some end-to-end tests left in FROM into a folder of seeds
for each fuzzer, and adds those that no test leaves."""
import hashlib
import json
import re
import sqlite3
import struct
import subprocess
import sys
from pathlib import Path

from wild_jobs import wild_job

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))
from logs import query, table  # noqa: E402
from rocm_seeds import rocm_seeds  # noqa: E402
from sysfs_trees import metrics_table  # noqa: E402

SIZE_MAX = 16_000
MARKS = [("export", rb"gpuwhy_fact"), ("json", rb'"ph"'), ("rocprof", rb"rocprofiler-sdk-tool"),
         ("tables", rb"Duration|Start_Timestamp|BeginNs|Agent_Type"),
         ("reports", rb"nvidia_smi_log|NVSMI LOG")]


def bare_blocks(recording):
    """As fuzz_blocks.c takes them."""
    blocks, at = [], 20
    while recording[at:at + 4] == b"\x58\x2a\x4d\x18":
        kind, _, size = struct.unpack_from("<III", recording, at + 8)
        frame, at = recording[at + 40:at + 40 + size], at + 40 + size
        block = bytes([kind]) + subprocess.run(["zstd", "-dq"], input=frame,
                                               capture_output=True).stdout
        blocks += [] if block in blocks else [block]
    return b"BLOCK".join(blocks)


def sort(path):
    content = path.read_bytes()
    if content.startswith(b"\x57\x2a\x4d\x18"):
        yield "framing", content
        yield "blocks", bare_blocks(content)
    elif content.startswith(b"SQLite") and b"CUPTI" in content:
        lines = [" ".join(line.split()) for line in sqlite3.connect(path).iterdump()]
        yield "nvprof" if b"StringTable" in content else "nsys", "\n".join(lines[1:-1]).encode()
    elif path.suffix == ".otf2":
        parts = [path, path.with_suffix(".def"), *(path.with_suffix("") / f"{location}.{kind}"
                 for location in range(8) for kind in ("def", "evt"))]
        yield "otf2", b"FILE".join(part.read_bytes() for part in parts if part.exists())
    elif path.suffix in (".txt", ".csv", ".json", ".gz"):
        yield next((fuzzer for fuzzer, mark in MARKS if re.search(mark, content)), "logs"), content


def probe_memory(kind):
    """Two threads, which between them use each operation of probe/core/layout.h."""
    def word(operation, slot=0, value=0):
        return struct.pack("<Q", value << 16 | slot << 6 | operation)

    def name(slot, text, operation=8):
        return word(operation, slot, len(text)) + text + bytes(-len(text) % 8)

    def chunk(records, next_chunk=0, link=0):
        open_call = struct.pack("<qIHH12i", 100, 0, 1, 0, 1 << 5, *range(5), 1 << 6, *range(5))
        return struct.pack("<IIIi", len(records) // 8, next_chunk, link, 43) + open_call + records

    event = struct.pack("<qqqIHHiiiiI9i", 200, 900, 64, 0, kind, 1 << 8, 0, 0, 7, 0, 1, *range(9))
    header = struct.pack("<IIQQQiiQiiIII48s24s8s", 3, 1, 0, 2, 1, 0, 2, 1, 2, 1, 1, 0, 1,
                         b"GPU-1", b"1:0.0", b"A")
    first = (name(1, b"step") + word(18, 1) + word(7) + word(1, 1, 100)
             + word(7, 3) + word(2, 1, 110) + word(4, 1, 120)
             + word(5, 1, 130) + word(1) + word(9, 1, len(event) // 8) + event)
    second = word(3, 0, 950) + word(11, 1, 43) + word(13) + word(1, 1, 960) + word(14, 0, 999)
    second = word(17, 1, 900) + struct.pack("<IIiiiHHq", 9, 0, 1, 2, 0, 6, 1 << 5, 64) + second
    other = name(2, b"id text") + word(12, 2) + word(6, 0, 500) + word(1) + word(10, 2, 11) + event
    other = name(3, b"a+0x10/16 1 2 3 4 5 /a\0 compute", 15) + word(4, 3, 400) + other
    return b"CHUNK___".join([header, chunk(first, 2, 3), chunk(second), chunk(other)])


def launched_logs():
    """Two processes' lines in turn, as launchers label them, and numbers with their units."""
    texts = [query(12, 2), table(0) + table(1).replace("   72MiB", "12301..."),
             "#Time gpu pwr\n#HH:MM:SS Idx W\n23:59:59 0 100\n00:00:00 0 100\n",
             "timestamp;uuid;power.draw [kW]\n" + "".join(
                 f"05/03/2025 {time};GPU-1;1.100,5\n" for time in ["01:59", "03:00", "02:00"])]
    for prefix in ["", "{}: ", "[1,{0}][n{0}:7]<stdout>: ", "[{0}] [default{0}]:", "smi-{}  | "]:
        for text in texts:
            yield "".join(prefix.format(rank) + line for line in text.splitlines(True)
                          for rank in range(2)).encode()


def saved_analysis(gpus, step):
    return json.dumps({
        "schema": 1, "duration_s": 10.5, "complete": True, "exit_code": 0, "traced_ns": 10**10,
        "energy_j": 900, "energy": {"gaps_s": 0.01, "gpu_shared_j": 1}, "util_pct": 50,
        "gpus": [{"in_job": True, "name": "A", "energy_j": 900}] * gpus,
        "steps": {"count": 9, "steady_count": 8, "warm_up_count": 1, "median_ns": step,
                  "median_error_ns": 3, "median_energy_j": 2, "median_energy_error_j": 0.1},
        "findings": [{"id": "gpu-gaps", "severity": "warning", "message": "m", "cause": "input",
                      "lost_gpu_s": 1}]}).encode()


def made_up():
    yield from (("saved", saved_analysis(1, 100) + b"AFTER" + saved_analysis(gpus, 106))
                for gpus in (1, 2))
    yield from (("logs", log) for log in launched_logs())
    yield from (("probe", probe_memory(kind)) for kind in range(9))
    yield from (("gpu_metrics", metrics_table(revision)) for revision in range(10))
    yield from (("template", name) for name in (b"a/%h.%p.%%.csv", b"%q{HOME}%r", b"/dev/stdout"))
    yield "options", (b"# a\n--capture-range-end=repeat:2 -e A=1,B=0,1 --kill 9 --wait all -snone\n"
                      b"--export-profile r%q{A}.nvvp -t 5 --csv --log-file a.csv --cuda-mem -fo x")
    yield from (("logs", wild_job(seed)) for seed in range(100))
    yield from ((path.stem, path.read_bytes()) for path in (TESTS / "fuzz").glob("*.sql"))
    yield from rocm_seeds()


def main(leftovers, corpus):
    files = [path for folder in (leftovers, TESTS / "fixtures") for path in folder.rglob("*")
             if path.is_file() and path.stat().st_size < 10 * SIZE_MAX]
    for fuzzer, seed in [*made_up(), *(pair for path in files for pair in sort(path))]:
        (corpus / fuzzer).mkdir(parents=True, exist_ok=True)
        (corpus / fuzzer / hashlib.sha1(seed).hexdigest()).write_bytes(seed[:SIZE_MAX])


main(*map(Path, sys.argv[1:]))
