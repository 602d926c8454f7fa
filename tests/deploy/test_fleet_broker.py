"""deploy/fleet as it is shipped, on Mosquitto, with TLS."""

import getpass
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from heatpilot.shared import topics
from heatpilot.trainer.hil.processes import LOOPBACK, agent_environment
from heatpilot.trainer.hil.wire import Wire
from heatpilot.trainer.pipeline.ota.keys import make_key, public_text
from tests.support.actors import steady, write_actor
from tests.support.site import Site, needs_mosquitto

pytestmark = [needs_mosquitto, pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")]

FLEET = Path(__file__).parents[2] / "deploy/fleet"
OWN = {
    *(topics.INDOOR, topics.PRICES, topics.SET_MODE, topics.MODULATION),
    *(topics.STATUS, topics.AVAILABILITY),
}
EVERY_NAME = OWN | {topics.ACTOR, topics.ORDER, topics.ANSWER, topics.CLOCK}
EVERY_TOPIC = [topics.topic(site, name) for site in ("home", "other") for name in EVERY_NAME]


@pytest.fixture
def fleet(tmp_path):
    """The site's wire is the one login that the test adds, and may do anything."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=b"
    files = f"-keyout broker.key -out broker.pem -addext subjectAltName=IP:{LOOPBACK}"
    subprocess.run(f"openssl {request} {files}".split(), cwd=tmp_path, check=True)
    (tmp_path / "passwords").write_text("home:pw\noperator:pw\ntest:pw\n")
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "passwords"], check=True)
    (tmp_path / "acl").write_text((FLEET / "acl").read_text() + "user test\ntopic readwrite #\n")
    config = (FLEET / "mosquitto.conf").read_text().replace("listener 8883", "")
    config = re.sub("/etc/mosquitto/fleet|/var/lib/mosquitto", str(tmp_path), config)
    config += f"user {getpass.getuser()}"
    login = {"username": "test", "password": "pw", "ca_file": tmp_path / "broker.pem"}
    with Site(tmp_path, broker_config=config, **login) as site:
        site.login = lambda user: login | {"username": user}
        yield site


def connected(fleet, user):
    wire = Wire(fleet.broker.login(**fleet.login(user)), "nobody")
    wire.connect()
    return wire


def passes(sender, receiver):
    """The topics on which a message gets from one to the other."""
    heard, acknowledged = set(), []
    receiver.client.on_message = lambda *args: heard.add(args[-1].topic)
    receiver.client.on_subscribe = lambda *_: acknowledged.append(True)
    receiver.client.subscribe("#")
    receiver.wait(lambda: acknowledged)
    for topic in EVERY_TOPIC:
        sender.wait(sender.client.publish(topic, "x", qos=1).is_published)
    receiver.client.subscribe("end")
    receiver.wait(lambda: len(acknowledged) == 2)
    return heard


def under(sites, names):
    return {topics.topic(site, name) for site in sites for name in names}


def test_a_site_is_kept_to_its_own_topics_and_cannot_send_orders(fleet):
    writes = passes(connected(fleet, "home"), connected(fleet, "test"))
    reads = passes(connected(fleet, "test"), connected(fleet, "home"))
    assert writes == under(["home"], OWN | {topics.ANSWER})
    assert reads == under(["home"], OWN | {topics.ACTOR, topics.ORDER})


def test_the_operator_cannot_command_a_pump_or_speak_for_a_site(fleet):
    writes = passes(connected(fleet, "operator"), connected(fleet, "test"))
    reads = passes(connected(fleet, "test"), connected(fleet, "operator"))
    both = ["home", "other"]
    assert writes == under(both, {topics.ACTOR, topics.ORDER, topics.PRICES})
    assert reads == under(both, {topics.ORDER, topics.ANSWER, topics.STATUS, topics.AVAILABILITY})


def test_only_the_operators_login_gets_an_actor_through(fleet):
    def publish(user):
        command = [Path(sys.executable).with_name("heatpilot"), "rollout", "publish", "new.onnx"]
        login = {"host": LOOPBACK, "port": fleet.broker.port} | fleet.login(user)
        done = subprocess.run(
            [*command, "--site", "home", "--json"],
            cwd=fleet.folder,
            env=agent_environment({f"broker__{key}": value for key, value in login.items()}),
            capture_output=True,
        )
        return json.loads(done.stdout)["sites"][0]["outcome"]

    write_actor(fleet.folder / "new.onnx", steady(0.25))
    key = public_text(make_key(fleet.folder / "operator.key"))
    fleet.start(broker=fleet.login("home"), operator_key=key, clock="system")
    assert (publish("home"), publish("operator")) == ("not_sent", "running")
    fleet.wire.publish(topics.INDOOR, "20.5")
    assert fleet.status_where(lambda status: status["mode"] == "actor")["modulation"] == 0.25
