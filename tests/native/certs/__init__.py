# SPDX-License-Identifier: GPL-2.0-or-later
"""Generates certificates and CRLs, including faulty ones that a library would refuse to write."""

import pytest

pytest.register_assert_rewrite("certs.site")
