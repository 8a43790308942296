from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from schedaudit.controller.webhook.certificates import renewed

HOST = "schedaudit-admission.schedaudit.svc"
START = datetime(2026, 1, 1, tzinfo=UTC)
FIRST = renewed({}, HOST, START)


def expiry(files):
    return x509.load_pem_x509_certificate(files["tls.crt"]).not_valid_after_utc


def test_over_the_years_either_side_of_a_renewal_trusts_the_other():
    files, renewals = FIRST, 0
    for day in range(3 * 365):
        now = START + timedelta(days=day)
        before, files = files, renewed(files, HOST, now)
        renewals += files != before
        assert files["tls.crt"] in before["ca.crt"]
        assert before["tls.crt"] in files["ca.crt"]
        assert expiry(files) > now + timedelta(days=100)
    assert renewals == 9


@pytest.mark.parametrize(
    ("files", "host", "days"),
    [
        pytest.param(FIRST, HOST, 500, id="expired while the operator was down"),
        pytest.param(FIRST, "127.0.0.1", 1, id="another host"),
        pytest.param({**FIRST, "tls.key": FIRST["next.key"]}, HOST, 1, id="a key that does not match"),
        pytest.param({**FIRST, "tls.crt": b"garbage"}, HOST, 1, id="garbage"),
        pytest.param({**FIRST, "ca.crt": b""}, HOST, 1, id="an emptied bundle"),
    ],
)
def test_an_unfit_certificate_is_replaced_once(files, host, days):
    now = START + timedelta(days=days)
    replaced = renewed(files, host, now)
    assert replaced["tls.crt"] != files["tls.crt"]
    assert replaced["tls.crt"] in replaced["ca.crt"]
    assert expiry(replaced) > now + timedelta(days=100)
    assert renewed(replaced, host, now) is replaced
