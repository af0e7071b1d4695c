"""/metrics, and a real Prometheus."""
import json
import os
import shutil
import socket
import subprocess
import textwrap
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from harness import ROOT, wait_for
from live import Server
from logs import event, long_log, query
from sysfs_trees import amd_gpu

SHIPPED = ROOT / "integrations/prometheus"


@pytest.fixture
def server(gpuwhy):
    """A host with a little of everything, and an awkwardly named process that strays."""
    Path('a"b\\c\nd').symlink_to(shutil.which("sleep"))
    process = subprocess.Popen(['./a"b\\c\nd', "600"], env={"SLURM_JOB_ID": "4711"},
                               start_new_session=True)
    gpuwhy.started.append(process)
    Path("jobs").write_text(f"{process.pid} 0 72 0\n{process.pid} 1 9000 90\n")
    amd_gpu(gpuwhy.folder / "sys")
    gpuwhy.double("gpm,mig")
    server = Server(gpuwhy)
    wait_for(lambda: server.metric("gpu_finding") and server.metric("host_cpu_utilization_ratio")
             and len(server.values("gpu_sm_clock_hertz")) >= 2)
    return server


def test_base_units_and_labels(server):
    assert server.values("gpu_sm_clock_hertz")[:2] == [1.41e9] * 2
    assert server.values("gpu_utilization_ratio")[-2:] == [0.51, 0.83]
    assert list(server.metric("gpu_power_watts"))[1] == (
        f'{{host="{socket.gethostname()}",job_id="4711",'
        'uuid="GPU-0100abcd-0000-4000-8000-000000000000",gpu="1",vendor="nvidia"}')
    assert all(r'process="a\"b\\c\nd"' in labels
               for labels in server.metric("gpu_process_memory_bytes"))
    assert len(server.values("core_cpu_utilization_ratio")) == os.cpu_count()
    series = [line.rsplit(" ", 1)[0] for line in server.get("/metrics").splitlines()]
    assert len(series) == len(set(series))


@pytest.mark.heavy
def test_promtool_is_silent(server):
    result = subprocess.run(["promtool", "check", "metrics"], input=server.get("/metrics"),
                            text=True, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.heavy
def test_a_real_scrape_answers_each_of_grafanas_queries(gpuwhy, server):
    config = (SHIPPED / "prometheus.yml").read_text()
    Path("prometheus.yml").write_text(
        config.replace("localhost:5000", server.url.netloc).replace(": 5s", ": 1s"))
    shutil.copy(SHIPPED / "alerts.yml", ".")
    Path("gpuwhy.token").write_text(server.token + "\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    gpuwhy.started.append(subprocess.Popen(
        ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
         f"--web.listen-address={address}"], stderr=subprocess.DEVNULL, start_new_session=True))

    def answers(expr):
        expr = expr.replace("$host", ".*").replace("$__range", "1h")
        try:
            with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expr})}") as reply:
                return json.load(reply)["data"]["result"]
        except OSError:
            return []

    panels = json.loads((SHIPPED / "grafana-dashboard.json").read_text())["panels"]
    assert len(panels) > 10
    for panel in panels:
        for target in panel["targets"]:
            wait_for(lambda: answers(target["expr"]))
    assert answers("sum(gpuwhy_gpu_power_watts)")[0]["value"][1] == str(int(200.5 + 210.5 + 250))


def test_a_log_and_a_trace_of_one_gpu_are_one_gpu(gpuwhy):
    Path("log.csv").write_text(query())
    Path("trace.json").write_text(json.dumps([event("kernel", "k", 0, 100)]))
    assert Server(gpuwhy, "log.csv", "trace.json").values("gpu_info") == [1]


def test_a_finding_with_no_gpu_is_exposed(gpuwhy):
    gpuwhy.env.update(GPUWHY_JOB="7", PMI_RANK="3", PMI_SIZE="4")
    gpuwhy("run", "-o", "r%r.gpuwhy", "sh", "-c", "exit 5", status=5)
    assert Server(gpuwhy, "r3.gpuwhy").metric("finding") == {
        f'{{host="{socket.gethostname()}",job_id="7",rank="3",id="job-failed",severity="error"}}':
        1}


def test_two_findings_of_one_id_are_one_series(gpuwhy):
    Path("log.csv").write_text(long_log(
        1, lambda hour, gpu: "held" if 9 < hour < 11 or hour > 40 else "working"))
    assert [finding["id"] for finding in gpuwhy.analyze("log.csv")["findings"]] == ["stalled"] * 2
    lines = Server(gpuwhy, "log.csv").get("/metrics").splitlines()
    assert [line.split("{")[0] for line in lines if 'id="stalled"' in line] == [
        "gpuwhy_gpu_finding", "gpuwhy_finding"]


@pytest.mark.heavy
def test_the_manuals_alerts_are_shipped_and_fire(gpuwhy):
    rules = (SHIPPED / "alerts.yml").read_text()
    assert textwrap.indent(rules, "    ") in (ROOT / "docs/live.md").read_text()
    grave = ["hang", "job-failed", "silent-host", "memory-growth", "stalled"]
    series = ['gpuwhy_gpu_finding{id="stalled"}',
              *(f'gpuwhy_finding{{id="{name}"}}' for name in [*grave, "unbound"])]
    Path("test.yml").write_text(json.dumps({
        "rule_files": [str(SHIPPED / "alerts.yml")],
        "tests": [{
            "interval": "1m",
            "input_series": [{"series": each, "values": "1+0x60"} for each in series],
            "promql_expr_test": [{
                "expr": 'count by (id) (ALERTS{alertstate="firing"})', "eval_time": "1h",
                "exp_samples": [{"labels": f'{{id="{name}"}}', "value": 1} for name in grave]}]}]}))
    result = subprocess.run(["promtool", "test", "rules", "test.yml"], text=True,
                            capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
