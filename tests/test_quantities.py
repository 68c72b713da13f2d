from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.quantities import equal, parse, render

thousandths = st.integers(0, 2**70).map(lambda n: Fraction(n, 1000))
round_amounts = st.builds(
    lambda n, base, power: Fraction(n * base**power),
    st.integers(0, 5000),
    st.sampled_from([1000, 1024]),
    st.integers(0, 6),
)


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        (2, 2),
        ("500m", Fraction(1, 2)),
        (".5", Fraction(1, 2)),
        ("+3.", 3),
        ("-1k", -1000),
        ("250u", Fraction(1, 4000)),
        ("1.5Gi", 3 * 2**29),
        ("2M", 2 * 10**6),
        ("1E", 10**18),
        ("1E3", 1000),
        ("5e-1", Fraction(1, 2)),
        ("1Ei", 2**60),
    ],
)
def test_every_notation_is_read_exactly(written, amount):
    assert parse(written) == amount


@pytest.mark.parametrize(
    "written",
    ["", "Gi", "1K", "1gi", "1 Gi", "1GB", "1e3Ki", "1e999", "1/2", "1\n", "\u0663", None, True],
)
def test_anything_else_is_refused(written):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse(written)


@pytest.mark.parametrize(
    ("written", "binary", "shortest"),
    [
        ("0Gi", True, "0"),
        ("4.5", False, "4500m"),
        ("2000m", False, "2"),
        ("0.9999", False, "1"),
        ("1.5Gi", True, "1536Mi"),
        ("2G", True, "2G"),
        ("1Ki", False, "1024"),
    ],
)
def test_the_shortest_form_is_written(written, binary, shortest):
    assert render(parse(written), binary) == shortest


@given(thousandths | round_amounts, st.booleans())
def test_what_is_written_reads_back_the_same(amount, binary):
    assert parse(render(amount, binary)) == amount


@given(st.fractions(0, 10**12))
def test_a_finer_amount_is_rounded_up(amount):
    assert 0 <= parse(render(amount)) - amount < Fraction(1, 1000)


def test_quantities_are_equal_by_the_amount_that_the_api_server_keeps():
    assert equal("1000m", 1)
    assert equal("0.5Gi", "512Mi")
    assert equal("0.1n", "1n")
    assert not equal("1G", "1Gi")
    assert not equal(None, "0")
