from heatpilot.shared.parameter_names import as_options


def test_only_parameters_become_options():
    message = "give `heat_unit=`, or `date_order=dmy`; `heatpilot init` and `applied` stay"
    expected = "give --heat-unit, or --date-order dmy; `heatpilot init` and `applied` stay"
    assert as_options(message) == expected
