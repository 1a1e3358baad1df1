import re

import pytest

from calibration.yields import yield_finding
from tests.sorter_rig.ride import Ride
from tests.sorter_rig.yields import feed, layout


@pytest.mark.parametrize(("gates", "cover"), [("one gate", 0.3), ("three gates", 0.03)])
def test_the_prediction_is_what_the_line_then_sorts_and_the_advice_raises_it(gates, cover):
    settings, kinds = layout(gates)
    belt = feed(300, cover, kinds, seed=3)
    finding = yield_finding(belt, settings, 300, 30)
    predicted = int(finding.reading.split()[0])
    assert predicted == sum(bool(gate) for gate in Ride(settings, belt, 300).go_to_the_end().bins())
    assert "jets" in finding.advice and min(map(int, re.findall(r"(\d+) with", finding.advice))) > predicted
