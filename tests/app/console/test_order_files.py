"""The form that starts a training, on files of orders."""

import re

import pytest

from penchant.operations import items
from penchant.operations.jobs import control
from penchant.operations.jobs.attempt import attempt
from tests.app.operations.test_jobs import claim
from tests.exports import LINES, WHO, ga4, written
from tests.servers import ThreadServer


@pytest.fixture
def server(installation):
    with ThreadServer(installation, run_jobs=False) as running:
        yield running


def upload(console, text):
    reply = console.post("/start/files", files={"file": ("orders.csv", text)})
    return reply.json()["location"].removeprefix("/console")


def chosen_layout(console, address):
    form = console.get(f"{address}/columns", params={"kind": "baskets"}).text
    return re.search(r'value="(orders|lines|matrix)" selected', form)[1], form


def test_a_bad_line_is_refused_only_a_ragged_file_is_taken_for_lists_and_rows_can_be_chosen(
    console, server, monkeypatch
):
    monkeypatch.setattr("penchant.console.pages.start.apart", lambda work, *given: work(*given))
    layout, form = chosen_layout(console, upload(console, written(LINES, *WHO, "item") + "1,c1,2025-01-01,Tea,green\n"))
    assert (layout, "has 5 cells, but there are 4 columns" in form) == ("orders", True)
    assert chosen_layout(console, upload(console, "tea,pot\njam\ntea,pot,jam\njam,pot,tea,cup\n"))[0] == "lines"

    address, asked = upload(console, ga4()), {"kind": "baskets", "where": "user_id != c1"}
    assert "Kept only the rows where user_id != c1" in console.get(f"{address}/columns", params=asked).text
    console.post(f"{address}/train", params=asked, data={"promote": "on"})
    assert control.get(server.installation, 1).request.reading.where == ("user_id != c1",)


def test_a_file_of_products_is_imported_by_a_job(console, server, tmp_path):
    address = upload(console, "SKU,Name,In stock?,Sale price,Regular price\nmug,Mug,1,6,8\npot,Pot,0,,30\n")
    assert "Import the catalogue" in console.get(f"{address}/columns", params={"kind": "items"}).text
    console.post(f"{address}/train", params={"kind": "items"}).raise_for_status()
    attempt(server.installation, claim(server.installation, 1), tmp_path)
    assert [(one.price, one.stock) for one in items.page(server.installation).items] == [(6, None), (30, 0)]
    assert "Stored 2 items." in console.get("/jobs/1", headers={"X-Requested-With": ""}).text


def test_a_finished_test_is_analysed_without_its_unrecorded_days(console, monkeypatch):
    monkeypatch.setattr("penchant.console.pages.start.apart", lambda work, *given: work(*given))
    days = "".join(f"{arm},{4000 + day},{500 + day % 7}\n" for day in range(40) for arm in ("old", "new"))
    address = upload(console, "campaign,clicks,purchases\n" + days + "old,,\n" * 6)
    form = {"options.arm": "campaign", "options.control": "old", "options.metric": "purchases"}
    shown = console.post(f"{address}/analyze", data=form).text
    assert "Left out 6 rows" in shown
    assert "No arm was shown to beat the control" in shown
