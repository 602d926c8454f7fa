import re
from dataclasses import replace

import numpy as np
import pytest

from heatpilot.shared.spec import Signals
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.metrics import CurvePoint, metrics
from heatpilot.trainer.evaluation.report import render_report
from heatpilot.trainer.evaluation.results import Comparison
from heatpilot.trainer.evaluation.season_saving import season_saving
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

HOUSE = read_house(EXAMPLE_HOUSE)
WEEKS = load_split(None, None, None).test[:3]
CURVE = [CurvePoint(n, 1000 * n, 2.0 * n, 300 / n**3, 9 / n, 0.1, 300 / n) for n in range(1, 6)]


def run(kwh, indoor_c=21.0, price=0.25):
    ones = np.ones((len(WEEKS), 672))
    kwh = np.reshape(kwh, (-1, 1))
    return Trajectory(
        Signals(
            indoor_c=indoor_c,
            modulation=0.4,
            electricity_kwh=kwh,
            price=price,
            lower_c=20,
            upper_c=23,
            outdoor_c=4,
        ).map(lambda value: ones * value)
    )


def comparison(**runs):
    runs = {"actor": run(0.8), "thermostat": run(1.0), "mpc": run(0.75)} | runs
    scores = {contender: metrics(trajectory) for contender, trajectory in runs.items()}
    return Comparison(HOUSE, WEEKS, "generated weather and prices", runs, scores)


def words(page):
    prose = re.sub(r"<(svg|style).*?</\1>|<[^>]+>|&nbsp;", " ", page, flags=re.DOTALL)
    return " ".join(prose.split())


def test_the_page_has_the_figures_the_charts_and_what_was_simulated():
    page = render_report(comparison(actor=run([0.6, 1.0, 0.8]), gateway=run(0.9)), CURVE)
    for expected in (
        "costs 20.0 % less than a tuned thermostat",
        "Cost a week 134.40 151.20 168.00 126.00",
        "Above MPC, % 6.7 20.0 33.3 0.0",
        "The week from 19 January 2026",
        "5 updates on 5,000 simulated steps, in 10 s",
        "with generated weather and prices. No real house was measured",
    ):
        assert expected in words(page)
    assert page.count("<svg") == 3
    assert 'class="warning"' not in page
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]|€|EUR', page)


def test_the_curve_and_the_gateway_may_be_absent():
    page = render_report(comparison(), [])
    assert page.count("<svg") == 2
    assert not re.search("Learning curve|imperfect", page)


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ({"actor": run(0.996)}, "costs about the same as"),
        ({"actor": run(1.1)}, "costs 10.0 % more than"),
        ({"actor": run(0.8, indoor_c=19.9)}, "The comfort is not the same"),
        ({"mpc": run(0.8, indoor_c=18)}, "even MPC misses it by up to 2.0 K"),
    ],
)
def test_a_poor_result_is_called_so(runs, verdict):
    assert verdict in words(render_report(comparison(**runs), []))


def test_the_headline_is_the_seasons_saving_with_imperfect_inputs():
    compared = comparison(gateway=run(0.995))
    runs = compared.runs
    season = season_saving(
        HOUSE, load_split(None, None, None), runs["gateway"], {"thermostat": runs["thermostat"]}
    )
    text = words(render_report(replace(compared, season=season), []))
    assert "costs about the same as a tuned thermostat" in text
    assert "That is negligible. The room averages 21.0 °C" in text


def test_users_text_stays_text():
    markup = '</title><img src=x> {{ 7 * 7 }} "$'
    house = HOUSE.model_copy(update={"name": markup})
    page = render_report(replace(comparison(), house=house, data_source=markup), [])
    assert "<img" not in page
    assert "&lt;img src=x&gt; {{ 7 * 7 }}" in page
