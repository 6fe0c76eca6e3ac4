import pickle

from penchant.api.problems import problem_of
from penchant.cli.output import as_flag
from penchant.console.rendering import as_setting
from penchant_models.errors import BadInput, Option, worded

REFUSAL = BadInput(f"'--a' is odd. Give {Option('date_order', 'day first')}, or {Option('keep')}.", "data")


def test_each_interface_spells_the_remedy_its_own_way():
    assert str(REFUSAL) == "'--a' is odd. Give `date_order=day first`, or `keep`."
    assert worded(REFUSAL.message, as_flag) == "'--a' is odd. Give --date-order 'day first', or --keep."
    assert problem_of(REFUSAL, as_setting).detail == "'--a' is odd. Give “Date order” day first, or “Keep”."


def test_the_field_and_the_remedy_reach_a_program_from_another_process():
    problem = problem_of(pickle.loads(pickle.dumps(REFUSAL)))
    assert (problem.status, problem.field, problem.remedy) == (422, "data", ["date_order=day first", "keep"])


def test_brackets_that_hold_no_option_stay():
    assert worded("⟨1, 2⟩ and ⟨open") == "⟨1, 2⟩ and ⟨open"
