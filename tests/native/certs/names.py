# SPDX-License-Identifier: GPL-2.0-or-later
"""Distinguished names, and the general names of RFC 5280's extensions."""

import dataclasses
import ipaddress

from . import der

ATTRIBUTES = {
    "CN": "2.5.4.3",
    "serialNumber": "2.5.4.5",
    "C": "2.5.4.6",
    "L": "2.5.4.7",
    "O": "2.5.4.10",
    "OU": "2.5.4.11",
    "DC": "0.9.2342.19200300.100.1.25",
    "UID": "0.9.2342.19200300.100.1.1",
    "emailAddress": "1.2.840.113549.1.9.1",
    "private": "1.3.6.1.4.1.32473.1",  # RFC 5612 sets this enterprise aside for examples.
}
FIXED_STRINGS = {"C": "printable", "serialNumber": "printable", "DC": "ia5", "emailAddress": "ia5"}
TEXT_NAMES = {"email": 1, "DNS": 2, "URI": 6}


@dataclasses.dataclass(frozen=True)
class Name:
    """`text` is in the order of the encoding, as in "O=Example,OU=Lab+L=Oslo,CN=a".

    `strings` is a key of der.STRINGS.
    """

    text: str
    strings: str = "utf8"

    def _attribute(self, text):
        kind, _, content = text.partition("=")
        encoded = der.string(content, FIXED_STRINGS.get(kind, self.strings))
        return der.sequence(der.oid(ATTRIBUTES[kind]), encoded)

    @property
    def rdns(self):
        parts = filter(None, self.text.split(","))
        return [der.set_of(*map(self._attribute, part.split("+"))) for part in parts]

    @property
    def der(self):
        return der.sequence(*self.rdns)

    def __str__(self):
        """As RFC 4514 and the daemon's messages write it, with the last part first."""
        return ",".join(reversed(self.text.split(","))).replace("emailAddress=", "EMAIL=")


def as_name(name):
    """Takes a Name, the text of one, or only a common name."""
    if isinstance(name, Name):
        return name
    return Name(name if "=" in name or not name else f"CN={name}")


def general_name(name):
    """Takes a Name, encoded bytes, or text such as "DNS:a.test", "IP:::1" or "IP:10.0.0.0/8"."""
    if isinstance(name, bytes):
        return name
    if isinstance(name, Name):
        return der.explicit(4, name.der)
    kind, _, text = name.partition(":")
    if kind != "IP":
        return der.implicit(TEXT_NAMES[kind], der.octets(text.encode()))
    if "/" not in text:
        return der.implicit(7, der.octets(ipaddress.ip_address(text).packed))
    network = ipaddress.ip_network(text)
    return der.implicit(7, der.octets(network.network_address.packed + network.netmask.packed))


def general_names(names):
    return der.sequence(*map(general_name, names))


def other_name(oid, text):
    return der.implicit(0, der.sequence(der.oid(oid), der.explicit(0, der.string(text, "utf8"))))
