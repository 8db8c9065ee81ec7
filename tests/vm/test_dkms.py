# SPDX-License-Identifier: GPL-2.0-or-later
"""The package kdtls-dkms."""

import pytest
from support import module, packages
from support.system import product, run


def can_load():
    if run("modprobe", "kdtls", check=False).returncode:
        return False
    assert "/updates/dkms/" in run("modinfo", "--filename", "kdtls").stdout
    assert "DtlsKeyed" in module.counters()
    module.unload()
    return True


@pytest.mark.machine("dkms", install=False)
@pytest.mark.needs("packages", "packages-dkms")
def test_module_built_natively_loads():
    assert not can_load()
    run("tar", "-C", "/", "--no-overwrite-dir", "-xf", product("packages-dkms") / "modules.tar")
    assert can_load()


@pytest.mark.long
@pytest.mark.timeout(5400)
@pytest.mark.machine("dkms-in-guest", install=False)
@pytest.mark.needs("packages")
def test_install_and_purge_in_the_guest():
    assert not can_load()
    packages.install("kdtls-dkms")
    assert can_load()
    packages.apt("purge", "kdtls-dkms")
    assert not can_load()
