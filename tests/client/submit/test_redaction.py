import pytest

from muster.client.submit.redaction import redacted

SECRET = {
    "kind": "Secret",
    "metadata": {"name": "database-login"},
    "stringData": {"password": 'correct"horse<battery', "user": "a"},
    "data": {"key": "c3RhcGxlIGd1bg=="},
}


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ('got correct"horse<battery, sorry', "got [redacted], sorry"),
        (r'got "correct\"horse\u003cbattery"', 'got "[redacted]"'),
        ('got correct"hor...', "got [redacted]..."),
        ("got Y29ycmVjdCJob3JzZTxiYXR0ZXJ5", "got [redacted]"),
        ("got staple gun or c3RhcGxlIGd1bg==", "got [redacted] or [redacted]"),
        ("map[key:[115 116 97]] []byte{0x73, 0x74}", "map[key:[redacted]] [redacted]"),
        ("database-login has user=a", "database-login has user=[redacted]"),
    ],
)
def test_each_spelling_of_a_value_is_removed_and_the_rest_stays(message, left):
    assert redacted(message, SECRET) == left
    assert redacted(message, SECRET | {"kind": "ConfigMap"}) == message
