"""Only the checking function is given these addresses. No socket is opened to any of them."""

import pytest

from portal.errors import Forbidden
from portal.network.egress import check, check_for_proxy
from portal.settings import Network


@pytest.mark.parametrize(
    "address",
    [
        "169.254.169.254",
        "fe80::1%eth0",
        "::ffff:169.254.0.1",
        "64:ff9b::a9fe:a9fe",
        "fd00:ec2::254",
        "100.100.100.200",
    ],
)
def test_link_local_and_metadata_addresses_are_closed_to_everyone(address):
    with pytest.raises(Forbidden, match="never calls"):
        check(address, allow_loopback=True)


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::"]
)
def test_loopback_needs_a_grant(address):
    check(address, allow_loopback=True)
    with pytest.raises(Forbidden, match="worker itself"):
        check(address, allow_loopback=False)


@pytest.mark.parametrize("host", ["169.254.169.254", "169.254.169.254.", "[fe80::1%25none]"])
def test_such_an_address_is_not_handed_to_a_proxy(host):
    with pytest.raises(Forbidden, match="never calls"):
        check_for_proxy(f"http://{host}/", True, Network(proxy_resolves=True))
