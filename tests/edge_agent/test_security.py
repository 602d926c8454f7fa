"""TLS, passwords and client certificates, against Mosquitto."""

import getpass
import shutil
import subprocess

import pytest

from tests.support.site import Site, needs_mosquitto

pytestmark = [needs_mosquitto, pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    for name in ("broker", "agent"):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files = f"-keyout {name}.key -out {name}.pem -subj /CN={name}"
        names = "-addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"openssl {request} {files} {names}".split(), cwd=folder, check=True)
    (folder / "password").write_text("hunter2\n")
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", "passwords", "u", "hunter2"], cwd=folder, check=True
    )
    config = f"""user {getpass.getuser()}
password_file {folder}/passwords
certfile {folder}/broker.pem
keyfile {folder}/broker.key
cafile {folder}/agent.pem
require_certificate true"""
    with Site(folder, broker_config=config) as site:
        files = {"ca_file": "broker.pem", "cert_file": "agent.pem", "key_file": "agent.key"}
        site.login = {key: folder / name for key, name in files.items()}
        site.login |= {"username": "u", "password_file": folder / "password"}
        yield site


def check(site, **changes):
    login = {key: value for key, value in (site.login | changes).items() if value}
    done = site.command("check", "--wait", "2", broker=login)
    assert "hunter" not in done.stdout + done.stderr
    return done.returncode, next(line for line in done.stdout.splitlines() if " broker " in line)


def test_a_certificate_and_a_password_from_files_get_in(secured):
    code, line = check(secured)
    assert (code, line[-8:]) == (0, "with TLS")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"host": "localhost"}, "mismatch"),
        ({"password_file": None, "password": "hunter3"}, "check username and password"),
    ],
)
def test_an_unproven_broker_or_a_wrong_password_is_named(secured, changes, cause):
    code, line = check(secured, **changes)
    assert code == 2
    assert cause in line
