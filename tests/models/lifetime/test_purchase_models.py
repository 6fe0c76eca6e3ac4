import numpy as np
import pytest
from scipy import integrate, special, stats

from penchant_models.lifetime.behaviour import MODELS
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.ledger import Ledger
from penchant_models.lifetime.simulate import Population, simulate_purchases


def expected(name, parameters, frequency, recency_days, age_days, days):
    model, parameters = MODELS[name], np.array(parameters, float)
    x, recency, age = np.array([[frequency], [recency_days], [age_days]])
    alive = model.p_alive(parameters, x, recency, age)[0]
    return alive, alive * model.purchases_if_alive(parameters, x, age, np.array([float(days)]))[0, 0]


def test_a_plus_b_below_one_gives_the_known_answer():
    assert expected("bgnbd", [0.2, 3, 0.3, 0.4], 0, 0, 10 * 7, 90 * 7) == pytest.approx((1, 0.7665), abs=5e-5)


@pytest.mark.parametrize(("a", "b"), [(1, 2), (0.4, 0.6), (0.3, 0.4), (1e-5, 1e5), (1e-5, 0.5), (50, 0.2), (300, 900)])
@pytest.mark.parametrize(("frequency", "age_days", "days"), [(0, 0, 3650), (3, 70, 365), (400, 700, 365)])
def test_expected_purchases_equal_a_sum_over_the_number_of_purchases(a, b, frequency, age_days, days):
    r, alpha = 0.6, 2.0
    k = np.arange(40_000)
    would_buy_more = stats.nbinom.sf(k, r + frequency, (alpha * 7 + age_days) / (alpha * 7 + age_days + days))
    stays = np.append(1, np.cumprod((b + frequency + k) / (a + b + frequency + k))[:-1])
    alive, purchases = expected("bgnbd", [r, alpha, a, b], frequency, age_days, age_days, days)
    assert purchases == pytest.approx(alive * (would_buy_more * stays).sum(), rel=1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("age_days", [700, 20_000])
def test_a_frequent_buyer_long_silent_is_gone_without_overflow(name, age_days):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        alive, purchases = expected(name, [0.24, 4.4, 0.8, 2.4], 400, 30, age_days, 365)
    assert 0 <= alive < 1e-100
    assert 0 <= purchases < 1e-100


@pytest.mark.parametrize("s", [0.3, 1.0, 4.0])
@pytest.mark.parametrize(("x", "recency", "age"), [(0, 0, 50), (2, 30, 39), (60, 40, 43)])
def test_pareto_equals_numerical_integration(s, x, recency, age):
    r, alpha, beta = 0.55, 10.6, 11.7
    silent = lambda t: ((alpha + t) / (alpha + age)) ** -(r + x) * ((beta + t) / (beta + age)) ** -s  # noqa: E731
    alive = 1 / (1 + integrate.quad(lambda t: silent(t) * s / (beta + t), recency, age)[0])
    weeks_alive = integrate.quad(lambda t: (1 + t / (beta + age)) ** -s, 0, 52)[0]
    assert expected("pareto", [r, alpha, s, beta], x, recency * 7, age * 7, 364) == pytest.approx(
        (alive, alive * weeks_alive * (r + x) / (alpha + age))
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_that_of_the_likelihood(log, config, name):
    ledger = Ledger.of(log, config())
    likelihood = MODELS[name].log_likelihood(Weights.of(Histories.of(ledger, ledger.day.max())).patterns)
    at = np.array([0.4, 5.0, 1.3, 3.0])
    slopes = [(likelihood(at + step)[0] - likelihood(at - step)[0]) / 2e-5 for step in np.eye(4) * 1e-5]
    assert likelihood(at)[1] == pytest.approx(slopes, rel=1e-5)


@pytest.mark.parametrize(("name", "leaving"), [("bgnbd", (0.8, 2.5)), ("mbgnbd", (0.8, 2.5)), ("pareto", (0.6, 12.0))])
def test_simulated_customers_give_back_their_planted_parameters(config, name, leaving):
    # Slow buyers, since two purchases on one day count as one.
    planted = Population(name, (0.8, 30.0), leaving, (6.0, 4.0, 25.0))
    report = fit(simulate_purchases(300_000, planted, days=1100), config(model=name)).report
    assert list(report.parameters.values()) == pytest.approx([*planted.buying, *planted.leaving], rel=0.1)
    assert list(report.spend_parameters.values()) == pytest.approx(planted.spending, rel=0.12)
    assert abs(report.holdout.bias.value) < 0.03
    assert report.holdout.predicted_revenue == pytest.approx(report.holdout.actual_revenue, rel=0.03)


def test_expected_purchases_equal_the_papers_closed_form():
    r, alpha, a, b, x, recency, age, t = 0.243, 4.414, 0.793, 2.426, 5, 20, 30, 39
    gauss = special.hyp2f1(r + x, b + x, a + b + x - 1, t / (alpha + age + t))
    if_alive = (a + b + x - 1) / (a - 1) * (1 - ((alpha + age) / (alpha + age + t)) ** (r + x) * gauss)
    alive = 1 / (1 + a / (b + x - 1) * ((alpha + age) / (alpha + recency)) ** (r + x))
    assert expected("bgnbd", [r, alpha, a, b], x, recency * 7, age * 7, t * 7) == pytest.approx(
        (alive, alive * if_alive)
    )
