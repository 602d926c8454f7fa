"""A loopback server that speaks BOPTEST's API for the twin, with the real one's quirks.

python -m tests.support.boptest [VERSION] serves until it is stopped.
"""

import json
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import nullcontext, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from heatpilot.shared.steps import DAY_S
from heatpilot.shared.units import ZERO_C_K
from heatpilot.trainer.sim.boptest.boundary import generated_boundary, read_boundary
from heatpilot.trainer.sim.boptest.facts import (
    PRICE_POINTS,
    SCHEDULE,
    hour_of_week,
    is_occupied,
)
from heatpilot.trainer.sim.boptest.network import RETURN, SUPPLY
from heatpilot.trainer.sim.boptest.physics import built_in_setpoint_c
from heatpilot.trainer.sim.boptest.twin import Twin

CASE = "bestest_hydronic_heat_pump"
RANGES = {"oveHeaPumY": (0, 1), "oveFan": (0, 1), "ovePum": (0, 1), "oveTSet": (278.15, 308.15)}
MEASUREMENTS = dict.fromkeys(("reaTZon_y", "reaTSup_y", "reaTRet_y"), "K")
MEASUREMENTS |= dict.fromkeys(("reaPHeaPum_y", "reaPFan_y", "reaPPumEmi_y"), "W")
WEATHER = {
    "winSpe": "m/s",
    "HGloHor": "W/m2",
    "HDirNor": "W/m2",
    "HDifHor": "W/m2",
    "solAlt": "rad",
}
FORECAST_POINTS = dict.fromkeys(("TDryBul", "TBlaSky", "LowerSetp[1]", "UpperSetp[1]"), "K")
FORECAST_POINTS |= WEATHER | dict.fromkeys(PRICE_POINTS.values(), "($/Euro)/kWh")


class Refusal(Exception):
    def __init__(self, message, payload=None):
        self.reply = {"status": 400, "message": message, "payload": payload}


@cache
def _twin(path):
    return Twin(_boundary(path, "constant"))


@cache
def _boundary(path, tariff):
    return read_boundary(path, tariff) if path else generated_boundary(tariff)


class Simulator:
    """Each public method is the call of that name. Steps are whole quarter-hours."""

    def __init__(self, server):
        self.server, self.twin = server, _twin(server.boundary)
        self.step_s, self.tariff, self.message = 3600, "constant", ""
        self.put_initialize({"start_time": 0})

    def get_name(self, _):
        return {"name": self.server.case}

    def get_inputs(self, _):
        inputs = {}
        for name, (low, high) in RANGES.items():
            inputs[f"{name}_u"] = _described("K" if low else "1", Minimum=low, Maximum=high)
            inputs[f"{name}_activate"] = _described(None, Minimum=None, Maximum=None)
        return inputs

    def get_measurements(self, _):
        return {n: _described(unit, Minimum=None, Maximum=None) for n, unit in MEASUREMENTS.items()}

    def get_forecast_points(self, _):
        return {name: _described(unit) for name, unit in FORECAST_POINTS.items()}

    def get_step(self, _):
        return self.step_s

    def put_step(self, body):
        if body["step"] < 0:
            raise Refusal("Value must not be negative.")
        self.step_s = float(body["step"])
        return {"step": self.step_s}

    def put_initialize(self, body):
        self.twin.begin(int(body["start_time"] // DAY_S))
        self.end_s, self.overwrites = np.inf, {}
        self.samples = [self._values(self.twin.readings().applied[0], 0.0)]
        return self.samples[-1]

    def put_scenario(self, body):
        self.tariff = body.get("electricity_price") or self.tariff
        echo = {"electricity_price": body.get("electricity_price"), "time_period": None}
        if period := body.get("time_period"):
            if period not in self.server.days:
                raise Refusal(f"Scenario parameter time_period is {period}, but should be", echo)
            start_s = self.server.days[period] * DAY_S
            echo["time_period"] = self.put_initialize({"start_time": start_s})
            self.end_s = start_s + 14 * DAY_S
        return echo

    def post_advance(self, body):
        given = {key: self._checked(key, value) for key, value in body.items()}
        if self.twin.time_s >= self.end_s:
            return {}
        if self.server.is_service or any(given.values()):
            self.overwrites |= given
        for _ in range(int(min(self.step_s, self.end_s - self.twin.time_s) // 900)):
            self._step()
        self.server.advances += 1
        return self.samples[-1]

    def _checked(self, key, value):
        if key not in self.get_inputs(None):
            raise Refusal(f"Unexpected input variable: {key}.")
        if isinstance(value, str):
            raise Refusal(f"Bad input for parameter {key}.")
        low, high = RANGES.get(key.removesuffix("_u"), (0, 1))
        if value < low or value > high:
            self.message = f"WARNING: value of {value} for {key} is out of range."
        return float(np.clip(value, low, high))

    def _step(self):
        twin = self.twin
        speed, *switches, setpoint_k = (
            self.overwrites.get(f"{name}_u", 0)
            if self.overwrites.get(f"{name}_activate")
            else np.nan
            for name in RANGES
        )
        if np.isnan(speed):
            setpoint_c = None if np.isnan(setpoint_k) else np.array([setpoint_k - ZERO_C_K])
            state, flows = twin.physics.step_under_pi(twin.state, setpoint_c, np.array([switches]))
        else:
            state, flows = twin.physics.step(twin.state, np.array([[speed, *switches]]))
        twin.record(state, flows)
        self.samples.append(self._values(np.ravel(flows[:3]), flows.compressor_w.item()))

    def _values(self, applied, compressor_w):
        twin, time_s = self.twin, self.twin.time_s
        nodes_k, fitted = twin.state.nodes_c[0] + ZERO_C_K, twin.physics.parameters
        powers_w = compressor_w, applied[1] * fitted.fan_w, applied[2] * fitted.pump_w
        values = dict(zip(MEASUREMENTS, (*nodes_k[[0, SUPPLY, RETURN]], *powers_w), strict=True))
        setpoint_k = built_in_setpoint_c(is_occupied(np.array(time_s))) + ZERO_C_K
        for name, value in zip(RANGES, (*applied, setpoint_k), strict=True):
            values[f"{name}_u"] = value
            values[f"{name}_activate"] = self.overwrites.get(f"{name}_activate", 0.0)
        return values | {"time": time_s}

    def put_results(self, body):
        """Every 30 s. The room moves linearly, and all else holds through its step."""
        first_s = self.samples[0]["time"]
        start_s = max(np.ceil(body["start_time"] / 30) * 30, first_s)
        times = np.arange(start_s, min(body["final_time"], self.twin.time_s) + 1e-6, 30)
        ends = np.ceil((times - first_s) / 900).astype(int)
        results = {"time": times.tolist()}
        for name in _known(body, self.samples[0]):
            results[name] = [self.samples[end][name] for end in ends]
        if "reaTZon_y" in results:
            near = self.samples[max(ends[0] - 1, 0) : ends[-1] + 1]
            readings = ([each[key] for each in near] for key in ("time", "reaTZon_y"))
            results["reaTZon_y"] = np.interp(times, *readings).tolist()
        return results

    def put_forecast(self, body):
        times = self.twin.time_s + np.arange(0, body["horizon"] + 0.1, body["interval"])
        steps = (times // 900).astype(int) % 35_040
        weather = self.twin.boundary.weather
        band_k = np.add(SCHEDULE.band_at(hour_of_week(times)), ZERO_C_K)
        series = {"TDryBul": weather.outdoor_c[steps] + ZERO_C_K}
        series |= {"TBlaSky": weather.sky_c[steps] + ZERO_C_K}
        series |= {name: values[steps] for name, values in zip(WEATHER, weather[2:], strict=True)}
        series |= {"LowerSetp[1]": band_k[0], "UpperSetp[1]": band_k[1]}
        for tariff, name in PRICE_POINTS.items():
            series[name] = _boundary(self.server.boundary, tariff).price[steps]
        return {"time": times.tolist()} | {n: series[n].tolist() for n in _known(body, series)}

    def get_kpi(self, _):
        """The price in force prices the whole run so far."""
        self.twin.boundary = _boundary(self.server.boundary, self.tariff)
        others = {"idis_tot": 0.0, "pgas_tot": None, "pdih_tot": None, "time_rat": 0.0}
        return self.twin.kpis()[0]._asdict() | others


def _described(unit, **more):
    return {"Unit": unit, "Description": "", **more}


def _known(body, names):
    if wrong := [name for name in body["point_names"] if name not in names]:
        raise Refusal(f"Invalid point name(s) {wrong} in parameter point_names.")
    return body["point_names"]


class Server(ThreadingHTTPServer):
    """Only one may run a test at a time, as they share a twin.

    `mishaps[name]` lists what befalls the next calls of that name: a function that is given the
    call as a function and returns (status, body), or None to hang up.
    """

    def __init__(self, version="0.9.0", boundary=None, case=CASE):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.version, self.boundary, self.case = version, boundary, case
        self.is_service = version >= "0.7"
        self.days = {"peak_heat_day": 16, "typical_heat_day": 108}
        self.workers, self.idle_s = 1, 900.0
        self.tests = {}  # each id with the time of its last call
        self.calls, self.advances, self.mishaps = Counter(), 0, {}
        self.simulator = Simulator(self)
        self._worker = threading.Lock() if self.is_service else nullcontext()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, body):
        name, *rest = path.strip("/").split("/")
        if name == "version":
            return 200, {"status": 200, "message": "", "payload": {"version": f"{self.version}\n"}}
        if not self.is_service:
            return (404, "Not Found") if rest else self._call(method, name, body)
        if name == "testcases" and rest[0] == self.case:
            self.tests[test_id := str(uuid.uuid4())] = time.monotonic()
            if len(self.tests) <= self.workers:
                self.simulator = Simulator(self)
            return 200, {"testid": test_id}
        if len(rest) != 1:
            return 404, "Not Found"
        if time.monotonic() - self.tests.get(test_id := rest[0], -np.inf) > self.idle_s:
            self.tests.pop(test_id, None)
            return 400, {"errors": [{"msg": f"Invalid testid: {test_id}"}]}
        is_running = list(self.tests).index(test_id) < self.workers
        if name == "status":
            return 200, json.dumps("Running" if is_running else "Queued")
        if name == "stop":
            del self.tests[test_id]
            return 200, "OK"
        if not is_running:
            return 500, "Timeout for request"
        self.tests[test_id] = time.monotonic()
        return self._call(method, name, body)

    def _call(self, method, name, body):
        with self._worker:
            self.simulator.message = "Done."
            try:
                payload = getattr(self.simulator, f"{method.lower()}_{name}")(body)
            except Refusal as refusal:
                if not self.is_service and "Unexpected" in refusal.reply["message"]:
                    return 400, {"message": "Unknown arguments"}
                return 400, refusal.reply
            return 200, {"status": 200, "message": self.simulator.message, "payload": payload}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        name = self.path.split("/")[1]
        self.server.calls[name] += 1
        mishap = (self.server.mishaps.get(name) or [lambda call: call()]).pop(0)
        reply = mishap(lambda: self.server.answer(self.command, self.path, body))
        if reply is None:
            self.close_connection = True
            return
        content = (reply[1] if isinstance(reply[1], str) else json.dumps(reply[1])).encode()
        with suppress(ConnectionError):
            self.send_response(reply[0])
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_PUT = do_POST = _serve

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with Server(*sys.argv[1:2]) as server:
        print(server.url, flush=True)
        threading.Event().wait()
