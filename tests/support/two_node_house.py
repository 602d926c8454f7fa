"""A house and pump for closed loops with the in-process agent. It shares no code with either."""

import math
from dataclasses import dataclass

from heatpilot.shared import topics
from tests.support.in_process import price_rows


@dataclass
class TwoNodeHouse:
    """Air over a fabric. With a curve shift, the pump's own curve holds `curve_c`."""

    loss_kw_per_k: float = 0.19
    capacity_kw: float = 8.0
    mass_kwh_per_k: float = 18.0
    air_k_per_kw: float = 0.25
    gains_kw: float = 0.5
    curve_c: float = 20.5
    fabric_c: float = 20.5
    air_k: float = 0.0
    shift_k: float = 0.0
    modulation: float = 0.0
    used_kwh: float = 0.0

    @property
    def room_c(self):
        return self.fabric_c + self.air_k

    def run(self, agent, days, outdoor_c, sensor=lambda c: round(c, 1), obeys=True):
        """Each step's status, with `room_c` as the truth."""
        statuses = []
        for _ in range(round(96 * days)):
            hour = agent.time.hour + agent.time.minute / 60
            if hour % 6 == 0:
                prices = [0.3 + 0.08 * math.cos((hour + h - 18) * math.pi / 12) for h in range(30)]
                agent.hear(topics.PRICES, price_rows(agent.time, prices))
            outdoor_now_c = outdoor_c + 2 * math.cos((hour - 15) * math.pi / 12)
            status = agent.step(sensor(self.room_c), round(outdoor_now_c, 1))
            if agent.write is None:
                self.modulation = status["modulation"] * obeys
            elif agent.write.send is not None:
                self.shift_k = agent.write.send
            self.advance(outdoor_now_c, on_curve=agent.write is not None)
            statuses.append(status | {"room_c": self.room_c})
        return statuses

    def advance(self, outdoor_c, on_curve):
        if on_curve:
            holding_kw = self.loss_kw_per_k * (self.curve_c - outdoor_c) - self.gains_kw
            heat_kw = holding_kw + 0.33 * (self.shift_k + self.curve_c - self.room_c)
            self.modulation = min(max(heat_kw / self.capacity_kw, 0), 1)
        heat_kw = self.modulation * self.capacity_kw
        surplus_kw = heat_kw + self.gains_kw - self.loss_kw_per_k * (self.room_c - outdoor_c)
        self.air_k += 0.3 * (self.air_k_per_kw * surplus_kw - self.air_k)
        self.fabric_c += surplus_kw / 4 / self.mass_kwh_per_k
        self.used_kwh += heat_kw / 4
