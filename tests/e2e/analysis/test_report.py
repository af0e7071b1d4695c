"""The data in the HTML pages. tests/browser looks at the pages."""
import json
import os
import re
import stat
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD
from live import Server
from logs import event, launched, query
from pages import counts, data_of, report, slices


def write_steps(name="t.json", load=3000, steps=4):
    """Each step loads data, and then multiplies matrices for 1 ms on an H100."""
    entries = []
    for step in range(steps):
        start = 1000 + step * (load + 1000)
        entries += [
            event("user_annotation", f"ProfilerStep#{step}", start, load + 1000),
            event("python_function", "train.py(9): step", start, load + 1000),
            event("python_function", "data.py(4): load", start, load - 10),
            event("cpu_op", "aten::mm", start + load - 5, 10, **{
                "Input Dims": [[4096, 1024], [1024, 2048]], "Input type": ["c10::Half"] * 2}),
            *launched("gemm", start + load, 1000)]
    Path(name).write_text(json.dumps({"traceEvents": entries, "deviceProperties": [
        {"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}]}))


def flame_paths(data, weight):
    graph, path, found = data["flame_graph"], [], {}
    for at in range(0, len(graph["nodes"]), 7):
        depth, function, _, _, *times = graph["nodes"][at:at + 7]
        path[depth:] = [graph["texts"][function]]
        found[";".join(path)] = times[weight]
    return {path: time for path, time in found.items() if time}


def strip_totals(data):
    totals = Counter()
    for strip in data["strips"]:
        for duration, cause in zip(strip["segments"][::2], strip["segments"][1::2]):
            totals[data["causes"][cause]["name"]] += duration
    return {cause: time for cause, time in totals.items() if cause}


def test_a_small_trace_has_each_event_and_nothing_to_fetch(gpuwhy):
    names = ["</script><script>alert(1)</script>", "<!--<script>", "a\\</b\u2028"]
    Path("t").write_text(json.dumps([event("kernel", name, 10 * i, 3) for i, name in
                                     enumerate(names)]))
    html = report(gpuwhy, "t")
    assert data_of(html)["timeline"]["names"][:2] == names[:2] and counts(data_of(html)) == [1] * 3
    assert html.count("</script>") == 2 and not re.search(r'(src|href)="(?!data:)', html)


def test_the_answer_is_the_texts(gpuwhy):
    write_steps()
    answer, text = data_of(report(gpuwhy, "t.json"))["answer"], gpuwhy("analyze", "t.json").stdout
    assert answer["verdict"] == "Each step takes 4.00 ms, and the GPU works for 25% of it."
    assert [(row["cause"], round(row["pct"]), round(row["ns"] / 1e6))
            for row in answer["account"]] == [("host-code", 75, 3), ("compute", 25, 1)]
    assert answer["account"][0]["where"][0]["description"] == "load (data.py:4)"
    for words in answer["verdict"], answer["savings"][0], answer["caveats"]:
        assert words and words in " ".join(text.split())


def test_the_flame_graph_has_the_work_and_the_idleness_by_path(gpuwhy):
    write_steps()
    data = data_of(report(gpuwhy, "t.json"))
    assert flame_paths(data, 0) == dict.fromkeys(["step", "step;aten::mm", "step;aten::mm;gemm"],
                                                 4_000_000)
    assert flame_paths(data, 1)["step;load"] == 4 * 2_990_000
    assert data["flame_graph"]["totals"] == [4_000_000, 12_000_000, 0]


def test_the_roofline_has_each_shape_under_its_cards_roofs(gpuwhy):
    write_steps()
    roofline = data_of(report(gpuwhy, "t.json"))["roofline"]
    flops, elements = 2 * 4096 * 1024 * 2048, 4096 * 1024 + 1024 * 2048 + 4096 * 2048
    assert roofline["bytes_per_s"] == 3.35e12 and roofline["points"] == [{
        "name": "aten::mm", "shape": "Half 4096x1024, 1024x2048", "calls": 4, "ns": 4_000_000,
        "flops_per_byte": pytest.approx(flops / elements / 2),
        "flops_per_s": pytest.approx(flops * 1000), "peak": pytest.approx(989e12)}]


def test_a_kernel_keeps_its_whole_name_its_arguments_and_its_launch(gpuwhy):
    names = ["k<" + "float, " * 220 + end for end in ("int>", "long>")]
    Path("t").write_text(json.dumps([
        each for i, name in enumerate(names)
        for each in launched(name, 10 + 10 * i, 3, grid=[8, 1, 1], block=[64, 2, 1])]))
    data = data_of(report(gpuwhy, "t"))
    calls, kernels = (slices(data["timeline"], track) for track in data["timeline"]["tracks"])
    assert [kernel["name"] for kernel in kernels] == names
    assert kernels[0]["arguments"] == [["grid", "8×1×1"], ["block", "64×2×1"]]
    assert [call["correlation"] for call in calls] == [kernel["correlation"] for kernel in kernels]
    (table,) = (table for table in data["tables"] if table.get("key") == "kernels")
    assert sorted(row[0] for row in table["rows"]) == names


@pytest.mark.parametrize("name", ["pytorch/h100_owlv2.json.gz", "traces/two_ranks",
                                  "traces/nsys_2gpu_before.sqlite"])
def test_the_strips_add_up_to_the_account(gpuwhy, samples, name):
    account = gpuwhy.analyze(samples / name)["time"]
    assert strip_totals(data_of(report(gpuwhy, samples / name))) == {
        part["cause"]: part["ns"] for part in account}


@pytest.mark.vendor
def test_a_large_one_is_merged_and_serve_goes_down_to_each_event(gpuwhy):
    gpuwhy("profile", "-o", "p.gpuwhy", BUILD / "libexec/nvtx-pairs", 1_000_000)
    data = data_of(report(gpuwhy, "p.gpuwhy"))
    tables = gpuwhy.analyze("p.gpuwhy")
    total = sum(row["count"] for row in tables["ranges"] + tables["marks"])
    assert sum(counts(data)) == total >= 1_000_000 and len(counts(data)) <= 160_000

    os.utime("p.gpuwhy", (0, 0))  # A recent file would be followed first.
    server = Server(gpuwhy, "p.gpuwhy")
    assert server.url.path == "/Report" and data_of(server.get("/Report"))["served"]
    first = slices(data["timeline"], data["timeline"]["tracks"][0])
    middle = first[len(first) // 2]["start"] / 1e9
    detail = counts(json.loads(server.get(f"/detail?from_s={middle}&to_s={middle + 0.0005}")))
    assert set(detail) == {1} and len(detail) > 3
    for span in "from_s=nan&to_s=inf", "from_s=5&to_s=-1e300", "from_s=1e300":
        assert json.loads(server.get(f"/detail?{span}"))["timeline"]
    server.stop()


@pytest.mark.heavy
def test_it_stays_under_10_mb_with_long_and_distinct_names(gpuwhy):
    Path("t").write_text(json.dumps([event("kernel", f"{i}" + '</"' * 120, i * 1e5, 9e4)
                                     for i in range(150_000)]))
    html = report(gpuwhy, "t")
    assert len(html.encode()) < 10_000_000 and sum(counts(data_of(html))) == 150_000


def test_a_live_host_has_no_report(gpuwhy):
    server = Server(gpuwhy)
    assert server.request("/Report").status == server.request("/detail?to_s=1").status == 404


def test_diff_writes_a_page_that_says_what_it_prints(gpuwhy):
    write_steps("a.json", 3000)
    write_steps("b.json", 1000)
    os.chmod("b.json", 0o600)
    text = " ".join(gpuwhy("diff", "a.json", "b.json", "-o", "d.html").stdout.split())
    data = data_of(Path("d.html").read_text())
    assert "down 50%" in data["verdict"] and data["verdict"] in text
    assert data["paragraphs"] and all(each["text"] in text for each in data["paragraphs"])
    assert {bar["label"]: round(sum(part["value"] for part in bar["parts"]))
            for bar in data["bars"]} == {"Before": 4_000_000, "After": 2_000_000}
    assert stat.S_IMODE(os.stat("d.html").st_mode) == 0o600
    assert ".html" in gpuwhy("diff", "a.json", "b.json", "-o", "d.png", status=2).stderr
    assert "absent" in gpuwhy("diff", "a.json", "b.json", "-o", "absent/d.html", status=1).stderr


def test_jobs_writes_a_page_of_busy_and_idle_time(gpuwhy):
    Path("log.csv").write_text(query())
    (job,) = gpuwhy.json("jobs", "--json", "log.csv", "-o", "j.html")["jobs"]
    data = data_of(Path("j.html").read_text())
    assert data["verdict"].startswith("1 job: ") and data["tables"][0]["title"] == "Jobs"
    assert {part["words"]: part["value"] / 1e9 for part in data["bars"][0]["parts"]} == {
        "busy": pytest.approx(job["gpu_s"] - job["idle_gpu_s"]),
        "idle": pytest.approx(job["idle_gpu_s"])}
