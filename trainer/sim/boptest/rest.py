"""BOPTEST's REST API: the service from 0.7 on, and the single-test server before it."""

import json
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import requests

from heatpilot.shared.validation import Frozen, UserError

MAX_REPLY_BYTES = 20_000_000

_ADDRESS = re.compile(
    r"(?P<scheme>https?://|(?=[^/]+:[0-9]))([\w.-]+|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?"
    r"(/[\w./~-]*)?",
    re.IGNORECASE,
)
_START_COMMAND = "docker compose up web worker provision"
_OLDEST_VERSION = 0, 4
_CONNECT_S = 10.0
# The service's web tier hangs up after 5 idle seconds, and a call that crosses that is lost.
_REUSE_S = 2.0
_TRIES = 3


class Timeouts(Frozen):
    reply_s: float = 600.0  # a week's warm-up is one reply
    queue_s: float = 300.0
    poll_s: float = 0.5
    progress_s: float = 20.0  # between two notes on how far a run has come
    # The service drops a test after 900 idle seconds, and a learner may think for longer.
    keep_alive_s: float = 120.0


class NoReply(UserError):
    """The server may or may not have carried out the call."""


class Overdue(NoReply):
    pass


class _Broken(NoReply):
    """The connection failed, which is worth another try at once."""


class _Reply(NamedTuple):
    status: int
    body: Any  # text where it is not JSON


class RestClient:
    """A connection to one test. Calls never overlap, as an old server would run them at once."""

    def __init__(self, address: str, timeouts: Timeouts) -> None:
        # The address is not echoed, as it may hold a password.
        match = _ADDRESS.fullmatch(address.strip())
        if not match or int(match["port"] or 0) > 65535:
            raise UserError("`boptest=` takes twin, or a URL such as http://127.0.0.1:8000")
        self.url = (("" if match["scheme"] else "http://") + match[0]).rstrip("/")
        self.timeouts = timeouts
        self.version: tuple[int, ...] = ()
        self._suffix = ""
        self._lock, self._used_s = threading.Lock(), time.monotonic()
        self._session = session = requests.Session()
        # Once, as reading the environment takes longer than a call.
        settings = session.merge_environment_settings(self.url, {}, None, None, None)
        session.proxies, session.verify = dict(settings["proxies"] or {}), settings["verify"]
        session.trust_env = False

    @property
    def is_single_test(self) -> bool:
        return not self._suffix

    def call(self, method: str, name: str, body: object = None) -> Any:
        """The payload. Only calls that can safely be repeated are: never a POST."""
        reply = self._send(method, f"/{name}{self._suffix}", body)
        if reply.status != 200 or not isinstance(reply.body, dict) or "payload" not in reply.body:
            raise self._refusal(name, reply)
        return reply.body["payload"]

    def _refusal(self, name: str, reply: _Reply) -> UserError:
        said = reply.body
        if isinstance(said, dict) and "errors" in said:
            return UserError(
                f"{self.url}: the test has expired or was stopped, as after a restart of BOPTEST "
                "or BOPTEST_TIMEOUT seconds without a call; start again"
            )
        if reply.status >= 500 and not isinstance(said, dict):
            return Overdue(f"{self.url}: its worker did not answer /{name}: {_shown(said)}")
        words = _shown(said.get("message", said) if isinstance(said, dict) else said)
        return UserError(f"{self.url}: /{name} failed with status {reply.status}: {words}")

    def _send(self, method: str, path: str, body: object = None) -> _Reply:
        for _ in range(0 if method == "POST" else _TRIES - 1):
            with suppress(_Broken):
                return self._send_once(method, path, body, self.timeouts.reply_s)
            time.sleep(self.timeouts.poll_s)
        return self._send_once(method, path, body, self.timeouts.reply_s)

    def _send_once(self, method: str, path: str, body: object, timeout_s: float) -> _Reply:
        options: dict[str, Any] = {"stream": True, "allow_redirects": False}
        options["timeout"] = min(_CONNECT_S, timeout_s), timeout_s
        with self._lock:
            if time.monotonic() - self._used_s > _REUSE_S:
                self._session.close()
            try:
                with self._session.request(method, self.url + path, json=body, **options) as reply:
                    content = bytearray()
                    for chunk in reply.iter_content(2**16):
                        content += chunk
                        if len(content) > MAX_REPLY_BYTES:
                            raise UserError(
                                f"{self.url}: a reply of over {MAX_REPLY_BYTES:,} bytes"
                            )
            except requests.ReadTimeout:
                raise Overdue(f"{self.url}: no reply within {timeout_s:g} s") from None
            except requests.RequestException as error:
                raise _Broken(
                    f"{self.url}: no BOPTEST server answers ({_root_cause(error)}); check its "
                    f"port, or start one in BOPTEST's folder with: {_START_COMMAND}"
                ) from None
            finally:
                self._used_s = time.monotonic()
        try:
            return _Reply(reply.status_code, json.loads(content))
        except (ValueError, RecursionError):
            return _Reply(reply.status_code, content.decode(errors="replace"))

    @contextmanager
    def holding(self, case: str) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self._session.close)
            self._ask_version()
            if (reply := self._send("GET", "/name")).status == 404:
                stack.enter_context(_ending_politely())
                self._select(case)
                stack.callback(self._stop)
                self._wait_for_a_worker()
                stack.enter_context(self._kept_alive())
            elif _field(reply, "name") != case:
                raise UserError(
                    f"{self.url}: runs another test case; start it with TESTCASE={case}"
                )
            yield

    def _ask_version(self) -> None:
        reply = self._send("GET", "/version")
        found = re.match(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", _field(reply, "version"))
        if not found:
            raise UserError(
                f"{self.url}: not a BOPTEST server, as /version gave status {reply.status} and no "
                "version; check the URL and its port"
            )
        self.version = tuple(map(int, found.groups()))
        if self.version < _OLDEST_VERSION:
            raise UserError(f"{self.url}: this BOPTEST is too old; use 0.4 or later")

    def _select(self, case: str) -> None:
        # A select that blocks gives no id to stop until a worker is free, which may be never.
        reply = self._send("POST", f"/testcases/{case}/select-async")
        if reply.status == 404:
            raise UserError(
                f"{self.url}: has no test case {case}; load the test cases in BOPTEST's folder "
                f"with: {_START_COMMAND}"
            )
        test_id = str(reply.body.get("testid", "")) if isinstance(reply.body, dict) else ""
        if not re.fullmatch(r"[\w-]{1,100}", test_id):
            raise self._refusal("select", reply)
        self._suffix = f"/{test_id}"

    def _wait_for_a_worker(self) -> None:
        deadline_s = time.monotonic() + self.timeouts.queue_s
        while (reply := self._send("GET", f"/status{self._suffix}")).body != "Running":
            if reply.body != "Queued":
                raise self._refusal("status", reply)
            if time.monotonic() > deadline_s:
                raise UserError(
                    f"{self.url}: no worker came free in {self.timeouts.queue_s:g} s; end the test "
                    "that holds it, or start BOPTEST with --scale worker=2"
                )
            time.sleep(self.timeouts.poll_s)

    def _stop(self) -> None:
        # If the server is gone, so is the test. This must not hide the error that led here.
        for _ in range(_TRIES):
            with suppress(UserError):
                self._send_once("PUT", f"/stop{self._suffix}", None, _CONNECT_S)
                return

    @contextmanager
    def _kept_alive(self) -> Iterator[None]:
        done, idle_s = threading.Event(), self.timeouts.keep_alive_s

        def keep_alive() -> None:
            while not done.wait(idle_s / 2):
                if time.monotonic() - self._used_s > idle_s / 2:
                    # /status would not reach the worker, which keeps the clock.
                    with suppress(UserError):
                        self._send_once("GET", f"/step{self._suffix}", None, _CONNECT_S)

        threading.Thread(target=keep_alive, daemon=True).start()
        try:
            yield
        finally:
            done.set()


@contextmanager
def _ending_politely() -> Iterator[None]:
    """A kill or a closed terminal then unwinds the stack as Ctrl-C does, which frees the test."""

    def unwind(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    def swap(old: Any, new: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == old:
                    signal.signal(number, new)

    swap(signal.SIG_DFL, unwind)
    try:
        yield
    finally:
        swap(unwind, signal.SIG_DFL)


def _field(reply: _Reply, name: str) -> str:
    """A text in a reply's payload, or at its top. Empty if there is none."""
    body = reply.body.get("payload", reply.body) if isinstance(reply.body, dict) else None
    return str(body.get(name, "")) if isinstance(body, dict) else ""


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return _shown(getattr(error, "strerror", None) or error)


def _shown(said: object) -> str:
    """One short line that cannot steer a terminal. A traceback's cause is at its end."""
    line = "".join(filter(str.isprintable, " ".join(str(said).split())))
    return line if len(line) <= 300 else f"{line[:100]} ... {line[-200:]}"
