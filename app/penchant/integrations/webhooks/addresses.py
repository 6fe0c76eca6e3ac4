"""Which addresses a webhook may be sent to, so that an admin key is no way into the server's own network."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_IPV6_INTERNET = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Python calls these global: the block for protocols' own use, and the address of an Azure machine's host.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16"))


def is_allowed(address: str, networks: str) -> bool:
    """Whether an IP address is public, or in one of the operator's `networks`, which are separated by commas."""
    target = _destination(ip_address(address))
    listed = (ip_network(network.strip(), strict=False) for network in networks.split(",") if network.strip())
    return _is_public(target) or any(target in network for network in listed)


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address can be an IPv4 address in a wrapping."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _IPV6_INTERNET
    return address.is_global and not address.is_multicast and not any(address in block for block in _NOT_PUBLIC)
