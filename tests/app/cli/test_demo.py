import re
import shlex
import subprocess
import sys
from urllib.parse import urljoin

import httpx

from tests.browser import chromium, open_tab
from tests.services import free_port

TRIPS = {"Family holiday": "hotel", "Last-minute trip": "cab", "Couple planning ahead": "experience"}
PLANTED = {
    "travel-insurance": "party size 3+",
    "fast-track": "days to travel up to 10",
    "dinner-for-two": "party size 2",
}


def test_all_that_the_demo_prints_works_and_no_real_store_is_touched(monkeypatch, settings, tmp_path):
    monkeypatch.setenv("PENCHANT_DATABASE_URL", f"postgresql://127.0.0.1:{free_port()}/real")
    with chromium() as browser, open_tab(browser) as tab:
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        command = [sys.executable, "-m", "penchant", "demo", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
            try:
                printed = ""
                while "Ctrl-C" not in printed and (line := demo.stdout.readline()):
                    printed += line
                check_the_request(re.search(r"curl .*'", printed, re.S)[0])
                visit = check_the_booking_page(tab, re.search(r"http\S+/demo", printed)[0])
                tab.goto(re.search(r"http\S+/sign-in#\S+", printed)[0])
                tab.wait_for_url(lambda url: "sign-in" not in url)
                check_the_visit(tab, visit)
                check_the_personal_experiment(tab)
                assert tab.errors == []
            finally:
                demo.terminate()

    assert not settings.home.exists()
    assert list(tmp_path.glob("penchant-demo-*")) == []


def check_the_request(curl):
    _, url, _, header, _, body = shlex.split(curl.replace("\\\n", ""))
    decision = httpx.post(url, headers=[header.split(": ")], content=body, timeout=60, trust_env=False).json()
    assert 0.5 < decision["propensity"]["hotel"]["score"] < 0.7
    assert decision["experience"]["name"] == "hotel-pitch"
    assert [offer["item"] for offer in decision["offers"]][:1] == ["hotel"]
    hurried = {"session_id": "s", "features": {"trip_length": 2, "party_size": 1, "days_to_travel": 3}}
    pitch = httpx.post(url, headers=[header.split(": ")], json=hurried, timeout=60, trust_env=False).json()["uplift"]
    assert (pitch["uplift"]["segment"], pitch["uplift"]["best_arm"]) == ("put-off", "none")


def check_the_booking_page(tab, url):
    tab.goto(url)
    tab.wait_for_selector("[data-experience=usual]")
    headlines = {tab.inner_text("#pitch h2")}
    for trip, item in TRIPS.items():
        tab.get_by_text(trip).click()
        tab.wait_for_selector(f"[data-experience={item}-pitch] article:first-child [data-penchant-item={item}]")
        headlines.add(tab.inner_text("#pitch h2"))
    assert len(headlines) == 4
    assert tab.evaluate("localStorage.length") == 0
    tab.check("#consent")
    tab.get_by_label("Add Experience").click()
    tab.wait_for_selector("[data-penchant-item=experience]", state="detached")
    assert "£333" in tab.inner_text("#total")
    tab.click("#book")
    tab.get_by_text("Penchant recorded order").wait_for()
    return urljoin(url, tab.get_by_text("See this visit").get_attribute("href"))


def check_the_visit(tab, url):
    tab.goto(url)
    purchase = tab.inner_text("tr:has-text('Purchase')")
    assert all(
        text in purchase for text in ("fare-LGW-FCO × 2", "experience", "Credited to decision", "Revenue 333.00")
    )
    tab.get_by_role("link", name="Replay").first.click()
    assert '"name": "experience-pitch"' in tab.text_content("#decision pre")


def check_the_personal_experiment(tab):
    tab.goto(urljoin(tab.url, "/console/experiments/checkout-pitches/overview"))
    assert tab.inner_text(".verdict h2") == "Ship the personal policy"
    for arm, whom in PLANTED.items():
        assert whom in tab.inner_text(f".card:has-text('Who gets what') tr:has-text('{arm}')").lower()
    assert tab.inner_text("#projection dd").startswith("+")
    assert tab.get_by_label("Arm to ship").input_value() == "personal policy"
