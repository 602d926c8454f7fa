from xml.etree import ElementTree

import pytest
from typer import Exit

from heatpilot.shared.validation import UserError
from heatpilot.trainer.cli.hil import hil
from heatpilot.trainer.hil.scenario import SCENARIO_DIR
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE
from tests.support.actors import write_actor
from tests.support.site import Site


def exit_code(**options):
    with pytest.raises(Exit) as ending:
        hil(**options)
    return ending.value.exit_code


def test_a_week_of_every_fault_passes_on_the_embedded_broker(tmp_path):
    options = {"actor": write_actor(tmp_path / "actor.onnx"), "out": tmp_path / "out"}
    assert exit_code(scenario=SCENARIO_DIR / "faults.toml", **options) == 0
    suite = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert (suite.get("failures"), len(suite)) == ("0", 8)
    assert "indoor stuck" in (tmp_path / "out/report.html").read_text()
    assert len((tmp_path / "out/steps.csv").read_text().splitlines()) == 1 + 672
    with pytest.raises(UserError, match="already holds a report"):
        hil(**options)


def test_a_gateway_that_is_switched_off_fails(tmp_path):
    (tmp_path / "day.toml").write_text("days = 3\nmax_under_band_k = 0.2")
    house = EXAMPLE_HOUSE.read_text().replace("Example house", "<script>")
    (tmp_path / "house.toml").write_text(house)
    with Site(tmp_path, name="hil") as site:
        site.start(mode="off")
        options = {"broker": f"127.0.0.1:{site.broker.port}", "site": "hil", "out": tmp_path}
        files = {"scenario": tmp_path / "day.toml", "building": tmp_path / "house.toml"}
        assert exit_code(actor=site.actor, **options, **files) == 1
    failed = ElementTree.parse(tmp_path / "junit.xml").findall("testcase[failure]")
    assert {case.get("name") for case in failed} == {"recovers", "warm", "no worse"}
    assert "&lt;script&gt;" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "options",
    [{"broker": "a:b"}, {"broker": "a:70000"}, {"broker": "u:hunter2@127.0.0.1"}, {"site": "hil"}],
)
def test_a_bad_address_is_a_users_mistake(options):
    with pytest.raises(UserError, match="--broker") as error:
        hil(**options)
    assert "hunter2" not in str(error.value)


def test_a_real_houses_site_is_refused():
    with pytest.raises(UserError, match="must begin with hil"):
        hil(broker="127.0.0.1:1", site="home")
