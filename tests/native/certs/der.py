# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes DER (X.690) and PEM. Each function returns one encoded value."""

import base64

NULL = b"\x05\x00"
TRUE = b"\x01\x01\xff"

# The tag and the character encoding of each string type.
STRINGS = {
    "utf8": (0x0C, "utf-8"),
    "printable": (0x13, "ascii"),
    "t61": (0x14, "latin-1"),
    "ia5": (0x16, "ascii"),
    "visible": (0x1A, "ascii"),
    "universal": (0x1C, "utf-32-be"),
    "bmp": (0x1E, "utf-16-be"),
}


def value(tag, content):
    size = len(content)
    if size < 0x80:
        return bytes([tag, size]) + content
    width = (size.bit_length() + 7) // 8
    return bytes([tag, 0x80 | width]) + size.to_bytes(width) + content


def sequence(*items):
    """Items that are None or empty are left out, which suits optional fields."""
    return value(0x30, b"".join(filter(None, items)))


def set_of(*items):
    return value(0x31, b"".join(sorted(items)))


def explicit(number, item):
    return value(0xA0 | number, item)


def implicit(number, item):
    return bytes([0x80 | item[0] & 0x20 | number]) + item[1:]


def integer(number, tag=0x02):
    width = (number if number >= 0 else ~number).bit_length() // 8 + 1
    return value(tag, number.to_bytes(width, signed=True))


def enumerated(number):
    return integer(number, 0x0A)


def octets(data):
    return value(0x04, data)


def bits(data):
    return value(0x03, b"\0" + data)


def flags(chosen, names):
    """A BIT STRING in which the bit of each chosen name is set."""
    positions = [names.index(name) for name in chosen]
    width = max(positions, default=-1) // 8 + 1
    number = sum(1 << (8 * width - 1 - position) for position in set(positions))
    unused = 8 * width - 1 - max(positions, default=-1)
    return value(0x03, bytes([unused]) + number.to_bytes(width))


def oid(dotted):
    first, second, *rest = map(int, dotted.split("."))
    content = b""
    for arc in (40 * first + second, *rest):
        digits = [arc & 0x7F]
        while arc := arc >> 7:
            digits.insert(0, 0x80 | arc & 0x7F)
        content += bytes(digits)
    return value(0x06, content)


def string(text, kind):
    tag, encoding = STRINGS[kind]
    return value(tag, text.encode(encoding))


def time(moment, generalized=False):
    """RFC 5280 wants UTCTime until the end of 2049, and GeneralizedTime afterwards."""
    if generalized or not 1950 <= moment.year < 2050:
        return value(0x18, f"{moment:%Y%m%d%H%M%SZ}".encode())
    return value(0x17, f"{moment:%y%m%d%H%M%SZ}".encode())


def pem(label, data):
    text = base64.b64encode(data).decode()
    lines = "".join(f"{text[at : at + 64]}\n" for at in range(0, len(text), 64))
    return f"-----BEGIN {label}-----\n{lines}-----END {label}-----\n".encode()
