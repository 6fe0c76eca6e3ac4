"""Options as people type them, and answers as scripts read them."""

import json
import os
import subprocess
import sys
from datetime import date, datetime

import pytest
from pydantic import Field

from penchant.cli.options import build
from penchant_models.config import Strict
from penchant_models.errors import BadInput


class Shape(Strict):
    share: float = Field(0.5, le=1)
    day: date | None = None
    since: datetime | None = None


def built(**given):
    return build(Shape, dict.fromkeys(Shape.model_fields) | given)


def test_percentages_and_dates_without_dashes_mean_what_they_say():
    expected = Shape(share=0.07, day=date(1997, 10, 1), since=datetime.fromisoformat("2027-01-31"))
    assert built(share="7%", day="19971001", since="20270131") == expected


@pytest.mark.parametrize(
    ("given", "advice"),
    [({"share": "50"}, "0.05 or 5%"), ({"day": "01/10/1997"}, "2027-01-31"), ({"since": "May"}, "2027-01-31")],
)
def test_a_refusal_shows_how_to_write_the_value(given, advice):
    with pytest.raises(BadInput, match=advice):
        built(**given)


def test_json_is_utf8_whatever_the_code_page(tmp_path):
    command = [sys.executable, "-m", "penchant", "items", "set", "茶", "--hidden", "--json"]
    environment = os.environ | {"PENCHANT_HOME": str(tmp_path), "PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert json.loads(printed)[0]["item"] == "茶"
