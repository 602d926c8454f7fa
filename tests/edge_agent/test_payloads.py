import pytest

from heatpilot.edge_agent.inputs.payloads import BadPayload, number_of


@pytest.mark.parametrize("value", ["2_1", "21,5", "nan", "1e999", "9" * 400, 10**400, True, [21]])
def test_what_only_looks_like_a_number_is_refused(value):
    with pytest.raises(BadPayload, match="is not a number"):
        number_of(value)
