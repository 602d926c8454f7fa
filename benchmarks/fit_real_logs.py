"""`fit` on five real logs: the error on held-out days, beside persistence and a one-state model."""

from benchmarks.paper import reference_data
from benchmarks.tables import print_table
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.identify.fit import Fit, fit_log

_BOILER_SIGNAL = LogChoices(heat="Thm", heat_unit="relative")
REAL_LOGS = {
    "quebec_ehbe_2019": LogChoices(indoor="T*_TEMP", heat="T*_Wh"),
    "dutch_home_1": _BOILER_SIGNAL,
    "dutch_home_2": _BOILER_SIGNAL,
    "us_heatpump_thermostat_rhced": LogChoices(),
    "darkgreybox_demo": LogChoices(heat_unit="kw"),
}


def fit_real_log(name: str) -> Fit:
    return fit_log(read_log(reference_data() / "logs" / f"{name}.csv", REAL_LOGS[name]))


def row(name: str) -> tuple[str, ...]:
    try:
        fit = fit_real_log(name)
    except UserError as refusal:
        return name, f"refused: {str(refusal).split(': ')[1].split(', so')[0]}", "", "", ""
    errors = (" / ".join(f"{k:.2f}" for k in by.values()) for by in fit.held_out_rmse_k.values())
    return name, ", ".join(fit.layout), *errors


if __name__ == "__main__":
    print("RMSE in K at 1 / 6 / 24 hours.\n")
    print_table(("log", "chosen", "its error", "one state", "persistence"), map(row, REAL_LOGS))
