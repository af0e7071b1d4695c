import os

import pytest

from harness import ROOT, Gpuwhy


@pytest.fixture
def gpuwhy(tmp_path, monkeypatch):
    """The real binary, in an empty folder, with two doubled GPUs and an empty /sys."""
    monkeypatch.chdir(tmp_path)
    runner = Gpuwhy(tmp_path)
    yield runner
    runner.finish()


@pytest.fixture
def samples():
    folder = os.environ.get("GPUWHY_SAMPLES")
    if not folder:
        pytest.skip("GPUWHY_SAMPLES does not name a folder of real logs and dumps")
    return ROOT / folder
