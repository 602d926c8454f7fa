import numpy as np
import pandas as pd
import pytest

from benchmarks.twin_runs import read_run, replay
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.validation import UserError
from heatpilot.trainer.evaluation.kpis import on_case, run_case, run_period
from heatpilot.trainer.evaluation.metrics import costs, under_band_k
from heatpilot.trainer.sim.boptest.boundary import generated_boundary, read_boundary
from heatpilot.trainer.sim.boptest.facts import PRICE_POINTS, SCHEDULE, hour_of_week
from heatpilot.trainer.sim.boptest.physics import Variant, random_variants
from heatpilot.trainer.sim.boptest.twin import Twin
from heatpilot.trainer.sim.plant import Stateless
from heatpilot.trainer.sim.rollout import simulate
from tests.support.actors import steady, write_actor

YEAR = generated_boundary("highly_dynamic")


@pytest.fixture(scope="module")
def twin():
    return Twin(YEAR)


@pytest.fixture(scope="module")
def on_file(real_data):
    return Twin(read_boundary(real_data / "boptest/boundary_900s.csv", "highly_dynamic"))


def held(twin, command, steps=16):
    """The electricity of each step, and how far the room rose."""
    twin.begin(40)
    before_c = twin.readings().indoor_c
    kwh = np.array([twin.advance(np.array([command])).item() for _ in range(steps)])
    return kwh, (twin.readings().indoor_c - before_c).item()


def test_part_load_is_wasteful(twin):
    (off, cooled_k), *running = (held(twin, [speed]) for speed in (0, 0.25, 1))
    quarter, full = ((rise_k - cooled_k) / kwh.sum() for kwh, rise_k in running)
    assert not off.any()
    assert 0 < quarter < 0.75 * full


def test_fan_and_pump_draw_when_forced_and_the_compressor_trips_without_them(twin):
    assert held(twin, [0, 1, 1])[0] == pytest.approx((510.2 + 20.5) / 4000)
    assert held(twin, [1, 1, 0])[0][2:] == pytest.approx(510.2 / 4000)
    assert twin.advance(np.ones((1, 3))) > 0.7
    assert held(twin, [1, 0, 1])[0][4:] == pytest.approx(20.5 / 4000)


def test_its_totals_are_those_of_its_steps(twin):
    twin.begin(40)
    run = simulate(twin, Stateless(lambda obs: np.array([0.1])), twin.conditions(96))
    cost, kwh, miss_k_h = costs(run).sum(), run.electricity_kwh.sum(), under_band_k(run).sum() / 4
    totals = twin.kpis()[0]
    assert (totals.cost_tot, totals.ener_tot) == pytest.approx((cost / 192, kwh / 192))
    assert totals.tdis_tot == pytest.approx(miss_k_h, rel=0.05)
    assert miss_k_h > 5


def test_a_batch_of_variants_equals_each_alone(tmp_path):
    actor = ActorFile.load(write_actor(tmp_path / "actor.onnx"))
    variants = [Variant(), Variant(heat_loss=1.1), Variant(power=1.1), *random_variants(1)]
    twins = Twin(YEAR, variants)
    twins.begin(16)
    fitted, leaky, wasteful, last = run_case(twins, on_case(actor))
    alone = run_period(Twin(YEAR, variants[-1:]), actor, "peak")
    assert last == pytest.approx(alone, rel=1e-4)
    assert 1.05 * fitted.ener_tot < min(leaky.ener_tot, wasteful.ener_tot)


def test_an_actor_that_keeps_the_fan_off_does_not_leave_the_house_cold(twin, tmp_path):
    actor = ActorFile.load(write_actor(tmp_path / "actor.onnx", steady(1.0), actuators=3))
    mean_miss_k = run_period(twin, actor, "peak").tdis_tot / (14 * 24)
    assert mean_miss_k < 0.6


@pytest.fixture(scope="module")
def table():
    names = "TDryBul", "TBlaSky", "winSpe", "HGloHor", "HDirNor", "HDifHor", "solAlt"
    table = pd.DataFrame(dict(zip(names, YEAR.weather, strict=True)))
    table[list(names[:2])] += 273.15
    table.insert(0, "time", 900 * table.index)
    return table.assign(**{PRICE_POINTS["highly_dynamic"]: YEAR.price}).round(4)


def test_a_boundary_file_may_be_saved_by_a_spreadsheet(table, tmp_path):
    text = table.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "year.csv").write_text(f"Brussels\n\n{text}")
    boundary = read_boundary(tmp_path / "year.csv", "highly_dynamic")
    np.testing.assert_allclose(
        [*boundary.weather, boundary.price], [*YEAR.weather, YEAR.price], atol=1e-4
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table[:9].drop(columns="TBlaSky"), "TBlaSky.*no plain weather file"),
        (lambda table: table[:500], "a whole year needs"),
        (lambda table: table[:500:4], "line 3: time is '3600'"),
        (lambda table: table.assign(TDryBul=5), "line 2: TDryBul is '5'.*give it in K"),
    ],
)
def test_a_boundary_files_flaw_is_named(table, tmp_path, spoil, cause):
    spoil(table).to_csv(tmp_path / "year.csv", index=False)
    with pytest.raises(UserError, match=cause):
        read_boundary(tmp_path / "year.csv", "highly_dynamic")


def test_its_band_is_boptests(real_data):
    real = pd.read_csv(real_data / "boptest/boundary_900s.csv")[:-1]
    band_c = SCHEDULE.band_at(hour_of_week(real.time.to_numpy()))
    np.testing.assert_allclose(band_c, real[["LowerSetp[1]", "UpperSetp[1]"]].T - 273.15)


@pytest.mark.parametrize(("period", "day"), [("peak", 23), ("typical", 115)])
def test_it_follows_held_out_runs_and_the_published_baseline(on_file, real_data, period, day):
    run = read_run(real_data / f"boptest/excitation/holdout_hp_{period}.csv")
    nodes_c, flows = replay(on_file.physics, run)
    assert np.sqrt(np.mean((nodes_c[:, 0] - run.measured_c[:, 0]) ** 2)) <= 0.2
    assert flows.electricity_w.sum() == pytest.approx(run.electricity_w.sum(), rel=0.03)

    baselines = pd.read_csv(real_data / "boptest/baseline_kpis.csv", index_col="Scenario")
    published, ours = baselines.loc[f"highly_dynamic+Day{day}"], run_period(on_file, None, period)
    assert ours.cost_tot == pytest.approx(published.cost_tot, rel=0.03)
    assert ours.tdis_tot == pytest.approx(published.tdis_tot, abs=2)
