"""The plan and the ledger. benchmarks/edge_plan.py measures their accuracy over many homes."""

import json
from datetime import datetime, timedelta

import jinja2
import pytest

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.planning import plan
from heatpilot.edge_agent.planning.home import Moment
from heatpilot.edge_agent.planning.planner import Planner
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.store import Store
from heatpilot.models import WET_ACTOR
from heatpilot.shared import topics
from heatpilot.shared.wet_spec import OPTIONAL_READINGS
from heatpilot.trainer.sim.rollout import Simulation
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from tests.support.actors import write_wet_actor
from tests.support.in_process import InProcessAgent, price_rows
from tests.support.site import MONDAY_NOON
from tests.support.wet import RADIATORS, Fixed, bench_of, wet_house

SETTINGS = {
    "output": {"kind": "curve_shift"},
    "hot_water": {"neutral": 50, "hygiene_days": 0},
    "schedule": {"lower_c": 17, "upper_c": 26},
}
FLAT_TARIFF = {"spot_factor": 0, "fee_per_kwh": 0.3, "currency": "EUR"}


class Watched(InProcessAgent):
    """With a planner, and an actor that always wishes for the same."""

    def __init__(self, folder, heating=-2.0, tank=44.0, **settings):
        actor = write_wet_actor(folder / "wet.onnx", heating, tank)
        super().__init__(
            actor, **SETTINGS | {"tariff": FLAT_TARIFF, "state_dir": folder} | settings
        )
        self.planner, self.published = Planner(Store(self.settings), "EUR"), {}

    def step(self, indoor_c=21.0, outdoor_c=0.0, minutes=15, **measured):
        for name, value in measured.items():
            self.hear(topics.sensor(name), value)
        super().step(indoor_c, outdoor_c, minutes)
        present = Moment(self.actors.setup, self.state, self.seen, self.decision)
        due = self.planner.follow(present, Now(self.state.epoch_s, 0.0))
        self.published |= {name: json.loads(text) for name, text in due.items()}
        return due


@pytest.mark.parametrize(("shift", "tank_c"), [(-2.0, 44.0), (3.0, 55.0)])
def test_the_plan_comes_true_and_the_ledgers_range_holds_a_saving_or_a_loss(
    tmp_path, monkeypatch, shift, tank_c
):
    bench = bench_of(wet_house(**RADIATORS, pv=None), days=3)
    agent, steps = Watched(tmp_path, shift, tank_c), 3 * 96
    plant = MinuteWetPlant(bench.batch.home, bench.batch.levers)
    real, alone = (Simulation(plant, bench.disturbances, bench.forecasts) for _ in range(2))
    monkeypatch.setattr(plan, "plan", lambda *_: [])  # only one is looked at
    for index in range(steps):
        if index == steps - 24:
            monkeypatch.undo()
        obs = real.observe()
        readings = {name: obs[name][0] for name in OPTIONAL_READINGS if name != "pv_w"}
        agent.step(obs.indoor_c[0], obs.outdoor_c[0, 0], **readings)
        if index == steps - 24:
            rows = agent.published[topics.PLAN]
        real.step(Fixed(agent.write.setting, agent.tank_write.setting).act(obs, None)[0])
        alone.step(Fixed().act(obs, None)[0])
    true_saving = 1 - real.outcomes().electricity_kwh.sum() / alone.outcomes().electricity_kwh.sum()
    savings = agent.published[topics.SAVINGS]
    assert abs(true_saving) > 0.08
    low, high = (savings[end] / savings["baseline_cost"] for end in ("saving_low", "saving_high"))
    assert low < true_saving < high
    assert low * high > 0
    assert rows[23]["indoor_c"] == pytest.approx(real.observe().indoor_c[0], abs=0.4)
    assert {(row["curve_shift"], row["tank_c"]) for row in rows} == {(shift, tank_c)}


def test_a_pump_that_is_left_alone_saves_exactly_nothing(tmp_path):
    agent = Watched(tmp_path, mode="shadow")
    agent.own(mode="shadow")
    for step in range(9):
        agent.step(21 + step % 2 / 10, power_w=2000, tank_c=45 + step % 3 * 2)
    savings = agent.published[topics.SAVINGS]
    assert savings["cost"] == savings["baseline_cost"] == 1.2
    assert (savings["saving_low"], savings["saving_high"], savings["hours"]) == (0, 0, 2)
    assert {row["curve_shift"] for row in agent.published[topics.PLAN]} == {0}


@pytest.mark.parametrize("obeys", [True, False])
def test_a_write_that_the_pump_ignores_saves_nothing(tmp_path, obeys):
    agent = Watched(tmp_path)
    for step in range(5):
        agent.step(21 + step % 2 / 10, power_w=1000, setpoint=-2 if obeys and step else 0)
    savings = agent.published[topics.SAVINGS]
    assert (savings["baseline_cost"] > savings["cost"]) == obeys


def test_own_pv_costs_its_export_price_and_hours_that_were_not_seen_are_not_counted(tmp_path):
    agent = Watched(tmp_path, tariff=FLAT_TARIFF | {"export_per_kwh": 0.1})
    for minutes in (15, 15, 15, 15, 300, 15):
        agent.step(minutes=minutes, power_w=2000, grid_w=500)
    savings = agent.published[topics.SAVINGS]
    assert (savings["cost"], savings["hours"]) == (0.3, 1)
    assert [(day["date"], day["cost"]) for day in savings["days"]] == [("2026-01-12", 0.3)]


def test_what_cannot_be_known_is_null(tmp_path):
    agent = Watched(tmp_path, tariff={})
    agent.step(indoor_c=None)
    assert agent.published[topics.PLAN] == []
    for _ in range(5):
        agent.step()
    rows, savings = agent.published[topics.PLAN], agent.published[topics.SAVINGS]
    assert {(row["price"], row["power_w"], row["cost"]) for row in rows} == {(None, None, None)}
    assert (savings["since"], savings["cost"], savings["baseline_cost"]) == (None, None, None)
    assert "power_w" in savings["notes"][0]


def test_prices_that_are_not_published_yet_are_marked(tmp_path):
    agent = Watched(tmp_path, tariff={})
    agent.hear(topics.PRICES, price_rows(agent.time, [0.2, 0.4]))
    agent.step()
    rows = agent.published[topics.PLAN]
    assert [row.get("guessed", False) for row in rows] == [False] * 8 + [True] * 88


def test_an_actors_fitted_house_gives_the_plan_its_size_without_a_meter(tmp_path):
    powers_w = []
    for loss_w_per_k in (100, 250):
        (folder := tmp_path / str(loss_w_per_k)).mkdir()
        agent = Watched(folder)
        house = wet_house(building={"heat_loss_w_per_k": loss_w_per_k}).model_dump(mode="json")
        agent.actors.look()
        agent.actors.own_info = agent.actors.own_info.model_copy(update={"house": house})
        agent.actors.follow(agent.settings)
        agent.step()
        powers_w.append(sum(row["power_w"] for row in agent.published[topics.PLAN]))
    assert powers_w[1] > 1.5 * powers_w[0]


@pytest.mark.parametrize(
    ("damage", "value"),
    [("mean", 1e300), ("covariance", 1e300), ("twins", 1e300), ("mean", "text"), ("charges", None)],
)
def test_a_damaged_model_starts_afresh_and_leaves_the_ledger_alone(tmp_path, damage, value):
    agent = Watched(tmp_path)
    agent.step(power_w=1000)
    agent.step(power_w=1000)
    agent.planner.save()
    path = tmp_path / "home.model.json"
    saved = json.loads(path.read_text())
    saved[damage] = {"steps": value} if damage == "charges" else [value] * len(saved[damage])
    path.write_text(json.dumps(saved))
    agent.planner = Planner(Store(agent.settings), "EUR")
    for _ in range(4):
        agent.step(power_w=1000)
    savings = agent.published[topics.SAVINGS]
    assert (len(agent.published[topics.PLAN]), savings["since"]) == (96, MONDAY_NOON.isoformat())
    assert abs(savings["saving"]) < 1


def slots(heats_kw, prices):
    starts = (MONDAY_NOON + timedelta(minutes=15 * k) for k in range(96))
    return [
        plan.Slot(start, prices[k >= 20], True, heats_kw[k >= 20], 1.0, 0.0, 0.1, 20.4, None, {})
        for k, start in enumerate(starts)
    ]


def test_the_reason_is_what_the_plan_shows():
    assert plan.reason(slots((5, 1), (0.25, 0.41))) == (
        "Warming the house now, at 0.25 a kWh, as power costs 0.41 at 17:00"
    )
    assert plan.reason(slots((1, 5), (0.41, 0.25))).startswith("Holding back until 17:00")
    assert plan.reason(slots((5, 1), (0.41, 0.25))) is None
    assert plan.reason(slots((3, 3), (0.25, 0.41))) is None


def test_plan_and_ledger_reach_home_assistant_before_the_status_and_outlive_a_kill(site):
    def an_hour():
        for _ in range(4):
            site.wire.publish("sensor/power_w", "2000")
            site.step()

    settings = SETTINGS | {"actor": "", "tariff": FLAT_TARIFF}
    site.start(**settings)
    configs = site.listen("homeassistant/sensor/heatpilot_home/+/config")
    for name in (topics.PLAN, topics.SAVINGS):
        site.wire.client.subscribe(topics.topic("home", name))
    an_hour()
    site.wire.publish("sensor/power_w", "2000")
    site.step()
    rows = json.loads(site.wire.heard[topics.PLAN][0])
    starts = [datetime.fromisoformat(row["start"]) - MONDAY_NOON for row in rows]
    assert starts == [timedelta(minutes=60 + 15 * k) for k in range(96)]
    assert rows[0].keys() >= {"price", "power_w", "curve_shift", "tank_c", "indoor_c"}

    site.stop(kill=True)
    site.start(**settings)
    an_hour()
    savings = json.loads(site.wire.latest[topics.SAVINGS])
    assert (savings["since"], savings["cost"]) == (MONDAY_NOON.isoformat(), 1.05)
    shown = {}
    for entity in map(json.loads, configs):
        heard = json.loads(site.wire.latest[entity["state_topic"].removeprefix("heatpilot/home/")])
        shown[entity["name"]] = jinja2.Template(entity["value_template"]).render(value_json=heard)
    assert (float(shown["Price"]), float(shown["Modelled saving"])) == (0.3, savings["saving"])
    assert 18 < float(shown["Planned room in six hours"]) < 23
    assert -5 <= float(shown["Curve shift"]) <= 5 < 40 <= float(shown["Tank setpoint"])


def test_planning_changes_no_decision_even_when_it_fails(tmp_path, monkeypatch):
    watched = Watched(tmp_path)
    watched.settings = watched.settings.model_copy(update={"actor": WET_ACTOR})
    watched.actors = ActorWatch(watched.settings)
    plain = InProcessAgent(WET_ACTOR, **SETTINGS, tariff=FLAT_TARIFF)
    for step in range(10):
        if step == 6:
            monkeypatch.setattr(plan, "plan", lambda *_: 1 / 0)
        for agent in (watched, plain):
            agent.step(20 + step / 10)
        assert watched.state == plain.state
    assert watched.published[topics.PLAN] == []
    assert "ZeroDivisionError" in watched.planner.problem
