import pytest

from workbench.messages import format_amount


@pytest.mark.parametrize(("value", "expected"), [(-0.04, "0.0"), (-0.06, "-0.1"), (1234.56, "1,234.6")])
def test_format_amount_rounds_without_negative_zero(value, expected):
    assert format_amount(value, 50) == expected
