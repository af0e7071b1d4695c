"""Each table is defined once, so its text, JSON and HTML forms agree."""
import json
from pathlib import Path

import pages
from logs import event


def write_trace(*events):
    Path("t").write_text(json.dumps(events))


def page_data(gpuwhy):
    return pages.data_of(pages.report(gpuwhy, "t"))


def page_rows(data, title):
    table, = [table for table in data["tables"] if table["title"] == title]
    headings = [column["heading"] for column in table["columns"]]
    return [dict(zip(headings, row)) for row in table["rows"]]


def test_the_three_forms_have_the_same_figures(gpuwhy):
    write_trace(event("kernel", "a", 0, 10), event("kernel", "a", 20, 20),
                event("kernel", "b", 50, 10))
    row, shown = gpuwhy.analyze("t")["kernels"][0], page_rows(page_data(gpuwhy), "Kernels")[0]
    assert shown == {"Name": "a", "Share": 75, "Total": 30000, "Count": 2, "Mean": 15000,
                     "Median": 15000, "Min": 10000, "Max": 20000}
    assert list(shown.values()) == [row[key] for key in (
        "name", "share_pct", "total_ns", "count", "mean_ns", "median_ns", "min_ns", "max_ns")]
    assert ("\n 75.0%  30.0 us        2  15.0 us  15.0 us  10.0 us  20.0 us  7.07 us  a\n"
            in gpuwhy("analyze", "t").stdout)


def test_a_share_of_nothing_is_unknown_in_every_form(gpuwhy):
    write_trace(event("kernel", "a", 0, 10), event("cuda_runtime", "cudaFree", 0, 0))
    assert "share_pct" not in gpuwhy.analyze("t")["api"][0]
    assert "Share" not in page_rows(page_data(gpuwhy), "API calls")[0]
    assert "\n     -     0 ns        1 " in gpuwhy("analyze", "t").stdout


def test_each_table_of_transfers_says_what_it_leaves_out(gpuwhy):
    write_trace(*(dict(event("gpu_memcpy", f"Memcpy {way}", 20 * i, 10), args={"bytes": 4096})
                  for i, way in enumerate(["HtoD", "DtoH", "DtoD"])))
    assert gpuwhy("analyze", "--top", "1", "t").stdout.count("and 2 more; --top 0") == 3


def test_the_table_of_busy_time_says_what_it_leaves_out(gpuwhy):
    write_trace(*(dict(event("kernel", "a", 0, 10), pid=gpu, args={"device": gpu})
                  for gpu in range(66)))
    assert "and 2 more GPUs, which --json lists" in gpuwhy("analyze", "t").stdout
    assert len(page_rows(page_data(gpuwhy), "Where each GPU's time went")) == 66


def test_the_page_gets_its_heading_and_totals_as_data(gpuwhy):
    Path("t").write_text("timestamp, utilization.gpu [%], power.draw [W]\n" + "".join(
        f"2025/01/06 10:00:0{second}.000, 95 %, 200 W\n" for second in range(3)))
    data = page_data(gpuwhy)
    assert data["facts"] == [{"text": "2.00 s"}]
    assert data["totals"][0]["label"] == "Energy"
    assert data["totals"][0]["text"].startswith("GPUs 400 J")
    assert gpuwhy("analyze", "t").stdout.startswith(f"{data['subject']}: 2.00 s\n")
