import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import UserError
from heatpilot.trainer.evaluation.kpis import BuiltInPi
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.boptest.points import Points
from heatpilot.trainer.sim.boptest.rest import RestClient, Timeouts
from heatpilot.trainer.sim.rollout import Simulation, simulate
from tests.support.boptest import Server

QUICK = Timeouts(reply_s=0.6, queue_s=0.1, poll_s=0.01)
PATIENT = Timeouts(poll_s=0.01)
ON = np.ones((1, 1))


@pytest.fixture(params=["0.6.0", "0.9.0"])
def server(request):
    with Server(request.param) as server:
        yield server
    assert not server.tests


@pytest.fixture
def service():
    with Server() as server:
        yield server
    assert not server.tests


def test_a_server_that_wraps_the_twin_is_seen_as_the_twin_is(server):
    # Off and then the PI needs a release, which 0.6 would ignore if it were all zeros.
    commands = [[1], [0], None, [0.4, 1, 0], [0.7], None, [0, 0.7, 0.6], [7], [1, 0.2, 1], None]
    with open_case("twin", None, "dynamic") as twin, open_case(server.url, None, "dynamic") as case:
        for begin in (lambda it: it.begin_period("typical"), lambda it: it.begin(364)):
            begin(twin), begin(case)
            ours, theirs = (Simulation.of(it, it.conditions(30)) for it in (twin, case))
            for command in commands * 3:
                for simulation in ours, theirs:
                    simulation.step(
                        Signals(modulation=np.array([command])) if command else Signals()
                    )
                for name, values in ours.observe().items():
                    np.testing.assert_allclose(theirs.observe()[name], values, atol=1e-9)
            assert case.kpis()[0] == pytest.approx(twin.kpis()[0])
        assert (case.name, case.test_days) == (f"BOPTEST {server.version}", twin.test_days)
    assert server.calls["forecast"] == 2


def test_the_days_of_a_later_version_are_the_servers():
    with Server("1.0.0-dev") as server, open_case(server.url) as unmoved:
        assert unmoved.test_days == (range(16, 30), range(108, 122))
    with Server("1.0.0-dev") as server:
        server.days = {"peak_heat_day": 297, "typical_heat_day": 66}
        with open_case(server.url.removeprefix("http://") + "/") as case:
            assert case.test_days == (range(297, 311), range(66, 80))
            case.begin_period("peak")
            assert case.conditions(0).hour_of_week[0, 0] == (297 + 1) % 7 * 24


def test_a_nan_is_never_sent_and_the_periods_end_is_named(server):
    with open_case(server.url) as case:
        case.begin_period("peak")
        with pytest.raises(ValueError, match="finite"):
            case.advance(np.array([np.nan]))
        assert server.calls["advance"] == 0
        server.simulator.end_s = case.time_s
        with pytest.raises(UserError, match="14 days are over"):
            case.advance(ON)


def answered_late(call):
    reply = call()
    time.sleep(0.7)
    return reply


def made_late(call):
    time.sleep(0.7)
    return call()


def answered_never(call):
    call()


def worker_timed_out(call):
    call()
    return 500, "Timeout for request"


@pytest.mark.parametrize("mishap", [answered_late, made_late, answered_never, worker_timed_out])
def test_a_step_without_a_reply_is_made_once_and_read_back(server, mishap):
    with open_case(server.url, timeouts=QUICK) as case, open_case("twin") as twin:
        case.begin(40), twin.begin(40)
        server.mishaps["advance"] = [mishap]
        for _ in range(2):
            assert case.advance(ON) == pytest.approx(twin.advance(ON))
        assert case.readings().indoor_c == pytest.approx(twin.readings().indoor_c)
    assert server.advances == server.calls["advance"] == 2


def test_a_step_that_is_lost_is_not_sent_again(service):
    service.mishaps["advance"] = [lambda call: None]
    with open_case(service.url, timeouts=QUICK) as case:
        case.begin(40)
        with pytest.raises(UserError, match="not sent again"):
            case.advance(ON)
    assert service.calls["advance"] == 1


def test_other_calls_outlive_a_broken_connection(service):
    service.mishaps = {name: [lambda call: None] for name in ("initialize", "results", "stop")}
    with open_case(service.url, timeouts=PATIENT) as case:
        case.begin(40)
        assert case.advance(ON) > 0.5


def test_a_test_that_another_program_drives_is_noticed(server):
    with open_case(server.url) as case:
        case.begin(40)
        server.simulator.post_advance({})
        with pytest.raises(UserError, match="no other program"):
            case.advance(ON)


def test_an_idle_test_is_kept_alive_and_an_expired_one_is_named(service):
    with open_case(service.url, timeouts=Timeouts(keep_alive_s=0.1)) as case:
        case.begin(40)
        service.idle_s = 0.7
        time.sleep(1)
        case.advance(ON)
        service.tests.clear()
        with pytest.raises(UserError, match="has expired"):
            case.advance(ON)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_the_test_is_freed_after_an_error(service, error):
    def fail():
        with open_case(service.url):
            raise error(len(service.tests))

    with pytest.raises(error, match="1"):
        fail()
    assert not service.tests
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_slow_server_shows_its_progress_and_an_old_one_asks_to_wait_after_ctrl_c(server):
    told = []
    with (
        suppress(KeyboardInterrupt),
        open_case(server.url, timeouts=Timeouts(progress_s=0), tell=told.append) as case,
    ):
        case.begin(40)
        simulate(case, BuiltInPi(), case.conditions(3))
        raise KeyboardInterrupt
    assert told[2] == f"BOPTEST {server.version}: 2 steps so far"
    assert ("Wait" in told[-1]) == (server.version == "0.6.0")


def test_the_test_is_freed_after_a_kill(service):
    script = (
        "import sys, time; from heatpilot.trainer.sim.boptest.opening import open_case\n"
        "with open_case(sys.argv[1]): print(flush=True); time.sleep(60)"
    )
    command = [sys.executable, "-c", script, service.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert service.tests
        child.terminate()
    assert (child.returncode, service.tests) == (128 + signal.SIGTERM, {})


def test_a_queued_test_waits_for_its_worker_or_leaves_the_queue(service):
    service.workers = 0
    with pytest.raises(UserError, match="--scale worker"), open_case(service.url, timeouts=QUICK):
        pass
    assert not service.tests
    service.mishaps["status"] = [lambda call: (call(), setattr(service, "workers", 1))[0]]
    with open_case(service.url, timeouts=PATIENT) as case:
        case.begin(40)
        assert case.advance(ON) > 0.5


def test_an_absent_server_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(UserError, match=r"refused.*docker"), open_case(url, timeouts=QUICK):
            pass


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"version": "0.3.0"}, "too old"),
        ({"version": "none"}, "not a BOPTEST server"),
        ({"case": "bestest_air"}, "has no test case"),
        ({"case": "bestest_air", "version": "0.6.0"}, "runs another test case"),
    ],
)
def test_the_wrong_server_is_named(options, cause):
    with Server(**options) as server, pytest.raises(UserError, match=cause), open_case(server.url):
        pass


@pytest.mark.parametrize("target", ["", "twn", "ftp://a", "http://a:99999", "http://me:secret@a"])
def test_what_is_no_url_is_refused_without_an_echo(target):
    with pytest.raises(UserError, match=r"^`boptest=` takes twin, or a URL such as \S+8000$"):
        RestClient(target, QUICK)


def test_points_are_a_mapping_that_is_checked(service):
    compressor_only = Points(actuators=["oveHeaPumY"], powers=["reaPHeaPum_y"], zone="reaTSup_y")
    with open_case(service.url, points=compressor_only) as case:
        case.begin(40)
        kwh, values = case.advance(ON), service.simulator.samples[-1]
        assert kwh == pytest.approx(values["reaPHeaPum_y"] / 4000)
        assert case.readings().indoor_c == pytest.approx(values["reaTSup_y"] - 273.15)
        assert case.readings().applied.tolist() == [[1, 1, 1]]
        with pytest.raises(UserError, match="no fan and pump"):
            case.advance(np.ones(3))
    for wrong, cause in ({"zone": "reaTZon"}, "reaTZon_y"), ({"actuators": ["oveTSet"]}, "0 to 1"):
        with pytest.raises(UserError, match=cause), open_case(service.url, points=Points(**wrong)):
            pass


def test_a_failed_simulation_shows_the_end_of_its_traceback(service):
    message = "Failed to advance simulation: \x1b[2J" + "at a line\n" * 200 + "FMUException"
    service.mishaps["advance"] = [lambda call: (500, {"message": message, "payload": None})]
    with open_case(service.url) as case:
        case.begin(40)
        with pytest.raises(UserError, match=r"500: Failed to advance[^\x1b\n]{,300}FMUException$"):
            case.advance(ON)


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["time", "payload", "reaTZon_y", "message"]), inner)
    ),
)


def test_any_reply_that_makes_no_sense_is_a_clear_error(service):
    @settings(max_examples=60)
    @given(st.sampled_from(["initialize", "forecast", "results", "kpi"]), JSON, st.booleans())
    def check(name, body, is_wrapped):
        service.mishaps = {name: [lambda call: (200, {"payload": body} if is_wrapped else body)]}
        with pytest.raises(UserError, match=service.url):
            case.begin(40), case.conditions(1), case.advance(ON), case.kpis()[0]

    with open_case(service.url, timeouts=PATIENT) as case:
        check()
