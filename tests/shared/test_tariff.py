import numpy as np

from heatpilot.shared.tariff import Tariff

SPOT = np.array([-0.2, 0.1])


def test_vat_is_paid_on_spot_and_fee():
    np.testing.assert_allclose(Tariff(fee_per_kwh=0.1, vat_percent=25).all_in(SPOT), [-0.125, 0.25])


def test_a_flat_tariff_ignores_the_spot_price():
    np.testing.assert_allclose(Tariff(spot_factor=0, fee_per_kwh=0.3).all_in(SPOT), 0.3)
