import sys
from datetime import datetime

import numpy as np

from heatpilot.edge_agent.settings import Settings
from heatpilot.shared.steps import STEP_S
from heatpilot.trainer.hil.processes import Process, agent_environment
from tests.support.site import MONDAY_NOON

KEY = "A" * 43 + "="


def test_a_fleet_spreads_over_a_minute_and_a_home_on_its_own_does_not():
    lags_s = [Settings(site=f"home-{n}", operator_key=KEY).lag_s for n in range(600)]
    counts, _ = np.histogram(lags_s, bins=6, range=(0, 60))
    assert counts.sum() == 600
    assert counts.min() > 70
    assert Settings().lag_s == Settings(operator_key=KEY, stagger_s=0).lag_s == 0


def test_the_agent_opens_its_step_after_its_lag(site):
    def into_step_s(status):
        return datetime.fromisoformat(status["time"]).timestamp() % STEP_S

    lag_s = Settings(stagger_s=300).lag_s
    assert lag_s > 10
    script = (
        "import time; from heatpilot.edge_agent import cli, daemon; real = time.time; "
        f"shift = {MONDAY_NOON.timestamp() + lag_s - 3} - real(); "
        "time.time = lambda: real() + shift; cli.main()"
    )
    environment = agent_environment(site.settings(clock="system", stagger_s=300))
    site.agent = Process([sys.executable, "-c", script, "run"], site.folder / "log", environment)
    site.agents.append(site.agent)
    site.wire.connect()
    site.agent.start()
    status = site.status_where(lambda status: into_step_s(status) >= lag_s)
    assert into_step_s(status) < lag_s + 30
