"""diff --fail-if, as CI would use it."""
import gzip
import json
import random
import re
from pathlib import Path

import pytest
from pytest import approx

from recordings import record, steady, stepping


def job(path, step=0.1, count=60, noise=0.01, start_up=1.0, seed=0, **more):
    jitter = random.Random(f"{path}{seed}").gauss
    return stepping(path, [start_up, *(step * jitter(1, noise) for _ in range(count))], **more)


def gate(gpuwhy, limits, *files, status=0):
    result = gpuwhy("diff", "--json", "--fail-if", limits, *files, status=status)
    return json.loads(result.stdout)["gate"]


def test_a_longer_start_passes_and_a_slower_step_fails(gpuwhy):
    before = job("a.csv", start_up=3)
    assert gate(gpuwhy, "step.time>5%", before, job("b.csv", start_up=5))["outcome"] == "pass"
    check, = gate(gpuwhy, "step.time>5%", before, job("c.csv", 0.1075, start_up=2.5),
                  status=1)["checks"]
    assert 5 < check["low_pct"] < 7.5 < check["high_pct"] < 9 and check["outcome"] == "fail"
    result = gpuwhy("diff", "--fail-if", "step.time>5%", before, "c.csv", status=1)
    assert re.match(r"The median step takes 10\d ms, up [78]% from .*\n\nStep .* 95% confidence",
                    result.stdout)
    assert result.stderr.startswith("gpuwhy: step.time>5% fails: ")


def test_an_inconclusive_check_says_how_many_steps_would_settle_it(gpuwhy):
    def outcome(count, status):
        files = job("a.csv", count=count, noise=0.08), job("b.csv", 0.11, count, 0.08)
        return gate(gpuwhy, "step.time>5%", *files, status=status)["checks"][0]
    check = outcome(12, 0)
    assert check["outcome"] == "inconclusive" and check["low_pct"] < 5 < check["high_pct"]
    assert f"About {check['steps_needed']} steps" in check["message"]
    assert 12 < check["steps_needed"] < 1000 and outcome(1000, 1)["outcome"] == "fail"


def test_each_figure_has_its_own_limit(gpuwhy):
    files = job("a.csv"), job("b.csv", load=steady(watts=120))
    checks = gate(gpuwhy, " step.time > 5 %, step.energy>5%,time>5%,energy>25%", *files,
                  status=1)["checks"]
    assert [check["outcome"] for check in checks] == ["pass", "fail", "pass", "pass"]
    assert [check["change_pct"] for check in checks] == approx([0, 20, 0, 20], abs=2)
    gate(gpuwhy, "energy>15%", *files, status=1)


@pytest.mark.parametrize("limit, make, reason", [
    ("step.time", lambda path: job(path, 0.01, exit_code=3), "job failed"),
    ("time", lambda path: job(path, 0.01, whole=False), "was cut short"),
    ("step.time", lambda path: record(path), "has no steps"),
    ("step.energy", lambda path: job(path, gpus=0), "no figure for its GPUs' energy"),
    ("step.energy", lambda path: job(path, rank=0, ranks=2), "some of its ranks"),
    ("energy", lambda path: job(path, load=lambda gpu, time: None if 2 < time < 5 else (50, 100)),
     "has gaps in its energy")])
def test_a_job_that_failed_or_lacks_the_figure_never_passes(gpuwhy, limit, make, reason):
    good, bad = job("good.csv"), make("bad.csv")
    Path("bad.json").write_text(gpuwhy("analyze", "--json", bad).stdout)
    for which, *files in ("second", good, bad), ("first", bad, good), ("first", "bad.json", good):
        message = gate(gpuwhy, f"{limit}>500%", *files, status=1)["checks"][0]["message"]
        assert f"The {which} job" in message and reason in message


def test_a_failure_after_the_chosen_range_still_fails(gpuwhy):
    files = job("a.csv"), job("b.csv", exit_code=1)
    gate(gpuwhy, "time>50%", "--range", "step", *files, status=1)


@pytest.mark.parametrize("save", [
    str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: json.dumps(dict(reversed(json.loads(text).items())), indent=400).encode(),
    lambda text: json.dumps(json.loads(text), sort_keys=True).encode()])
def test_a_saved_analysis_is_as_good_a_baseline(gpuwhy, save):
    before, after = job("a.csv"), job("b.csv", 0.11)
    Path("baseline.json").write_bytes(save(gpuwhy("analyze", "--json", before).stdout))
    limits = "step.time>5%,step.energy>5%,time>50%,energy>50%"
    saved, whole = (gate(gpuwhy, limits, each, after, status=1)
                    for each in ("baseline.json", before))
    assert saved["checks"] == [approx(check, rel=1e-6) for check in whole["checks"]]
    report = gpuwhy.json("diff", "--json", "baseline.json", after)
    assert report["differences"] == report["new_findings"] == report["ranges"] == []


def test_a_baseline_of_another_part_of_the_job_is_refused(gpuwhy):
    part = "--steps", "5:20"
    Path("part.json").write_text(gpuwhy("analyze", "--json", job("a.csv"), *part).stdout)
    assert gate(gpuwhy, "time>1%", "part.json", "a.csv", *part)["outcome"] == "pass"
    assert ("part.json was saved for --steps 5:20, but a.csv is read for the whole job"
            in gpuwhy("diff", "part.json", "a.csv", status=1).stderr)


def test_either_input_may_be_a_pipe(gpuwhy):
    before = job("a.csv")
    for text in gpuwhy("analyze", "--json", before).stdout, Path(before).read_text():
        result = gpuwhy("diff", "--fail-if", "step.time>5%", "-", before, input=text)
        assert "passes" in result.stdout


def test_a_damaged_baseline_is_named_with_its_line(gpuwhy):
    text = gpuwhy("analyze", "--json", job("a.csv")).stdout
    Path("cut.json").write_text("\n".join(text.splitlines()[:30]))
    assert "cut.json:30: " in gpuwhy("diff", "cut.json", "a.csv", status=1).stderr
    Path("diff.json").write_text(gpuwhy("diff", "--json", "a.csv", "a.csv").stdout)
    assert "not what gpuwhy analyze" in gpuwhy("diff", "diff.json", "a.csv", status=1).stderr


@pytest.mark.parametrize("limits", ["", "step.time", "step.time>5", "speed>5%", "time<5%",
                                    "time>5%,", "time>5% energy>5%", "time>nan%", "timer>5%"])
def test_a_malformed_limit_is_a_usage_error(gpuwhy, limits):
    assert "--fail-if takes" in gpuwhy("diff", "--fail-if", limits, "a", "b", status=2).stderr
