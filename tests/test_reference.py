"""The manual's reference pages say what the code does.

A figure such as `[16 MiB](../app/penchant/tables/limits.py "MAX_LINE_BYTES")` must equal that constant.
"""

import re
import runpy
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest

from penchant.domain.settings import Settings
from penchant.storage.schema import metadata

DOCS = Path(__file__).parents[1] / "docs"
FIGURE = re.compile(r'\[([\d,]+) ?(\w*)\]\(\.\./(?:app|models)/(\S+)\.py "(\S+)"\)')
UNITS = {"": 1, "kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "days": timedelta(days=1)}
RELEASED_IMPORTS = {
    "penchant": "operations.models:stored operations.installation:Installation domain.settings:Settings",
    "penchant_models": "offers:Shopper segments.explained:Explained segments.fit:fit similar.fit:fit",
    "penchant_models.audiences": "config:SearchConfig labelled:Labelled search:find selection:select",
    "penchant_models.baskets": "browse:top_rules config:BasketsConfig fit:fit mine:association_rules "
    "queries:CompanionQuery queries:RuleQuery questions:companions questions:prospects",
    "penchant_models.lifetime": "breakdown:break_down config:LifetimeConfig fit:fit fit:fit_batches "
    "simulate:simulate_purchases",
    "penchant_models.propensity": "config:PropensityConfig fit:fit boosting:as_dmatrix boosting:load_booster "
    "columns:encode",
    "penchant_models.recommend": "config:RecommenderConfig fit:fit",
}


def page(name):
    return (DOCS / name).read_text()


def values_of(path, name):
    """A constant; or, for `Config.field`, that field's default and upper bound."""
    owner, _, field = name.partition(".")
    found = getattr(import_module(path.replace("/", ".")), owner)
    if not field:
        return [found]
    declared = found.model_fields[field]
    return [declared.default, *(getattr(bound, "max_length", None) for bound in declared.metadata)]


@pytest.mark.parametrize("name", ["limits.md", "storage.md"])
def test_each_figure_equals_its_constant(name):
    figures = FIGURE.findall(page(name))
    assert len(figures) == page(name).count('.py "') > 0
    for number, unit, path, constant in figures:
        assert int(number.replace(",", "")) * UNITS[unit] in values_of(path, constant), (path, constant)


def test_each_limit_is_tied_to_a_constant():
    tables = re.findall(r"^\|---.*\n((?:\|.*\n)+)", page("limits.md"), re.MULTILINE)
    assert tables
    assert [row for table in tables for row in table.splitlines() if not FIGURE.search(row)] == []


def test_the_librarys_reference_is_what_its_docstrings_say():
    made = runpy.run_path(DOCS.parent / "scripts" / "reference.py")["page"]()
    assert page("reference.md") == made, "Run scripts/reference.py"


@pytest.mark.parametrize("package", RELEASED_IMPORTS)
def test_the_imports_that_the_first_manual_showed_still_work(package):
    for path in RELEASED_IMPORTS[package].split():
        module, name = path.split(":")
        assert callable(getattr(import_module(f"{package}.{module}"), name))


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `PENCHANT_(\w+)` \| `?(.*?)`? ?\|", page("settings.md"), re.MULTILINE))
    assert listed == {name.upper(): str(field.default or "") for name, field in Settings.model_fields.items()}


def test_the_tables_for_analysts_have_the_columns_listed():
    section = page("storage.md").partition("## Tables for analysts")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", section, re.MULTILINE)
    assert rows
    for table, columns in rows:
        assert set(re.findall(r"\w+", columns)) <= set(metadata.tables[table].c.keys()), table
