import re
import shlex
import subprocess
import sys

import httpx

from tests.services import free_port


def test_the_demos_request_gets_the_planted_answer_and_no_real_store_is_touched(monkeypatch, settings, tmp_path):
    monkeypatch.setenv("PENCHANT_DATABASE_URL", f"postgresql://127.0.0.1:{free_port()}/real")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([sys.executable, "-m", "penchant", "demo", "--port", "0"], stdout=subprocess.PIPE) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed and (line := demo.stdout.readline()):
                printed += line.decode()
            _, url, _, header, _, body = shlex.split(re.search(r"curl .*'", printed, re.S)[0].replace("\\\n", ""))
            decision = httpx.post(url, headers=[header.split(": ")], content=body, timeout=60, trust_env=False).json()
        finally:
            demo.terminate()

    assert 0.5 < decision["propensity"]["hotel"]["score"] < 0.7
    assert decision["experience"]["name"] == "hotel-pitch"
    assert [offer["item"] for offer in decision["offers"]][:1] == ["hotel"]
    assert not settings.home.exists()
    assert list(tmp_path.glob("penchant-demo-*")) == []
