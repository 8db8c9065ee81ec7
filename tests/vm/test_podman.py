# SPDX-License-Identifier: GPL-2.0-or-later
"""The DaemonSet in packaging/container, under podman."""

import base64
import errno
import json
from pathlib import Path

import pytest
from support import ctl, net, openssl, peers, policy, process
from support.pki import PEM
from support.system import product, replace_file, run, wait_for

pytestmark = [
    pytest.mark.platform,
    pytest.mark.machine("podman"),
    pytest.mark.needs("container"),
    pytest.mark.timeout(900),
]

FILES = Path("/src/packaging/container")
CONTAINER = "tlshd-pod-tlshd"
SYS_PERSONALITY = 135


def podman(*arguments, **options):
    return run("podman", *arguments, timeout_s=300, **options).stdout


def secret_of(identity):
    ca = identity.issuer.certificate.public_bytes(PEM)
    return {"ca.crt": ca, "tls.crt": identity.chain(), "tls.key": identity.key_bytes()}


def play(identity):
    """Makes or replaces the Secret and the pod, and waits until the readiness probe would pass."""
    data = {name: base64.b64encode(value).decode() for name, value in secret_of(identity).items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tlshd-identity"}}
    manifest = (
        json.dumps(secret | {"data": data}) + "\n---\n" + (FILES / "daemonset.yaml").read_text()
    )
    podman("kube", "play", "--replace", "-", input=manifest)
    probe = ("podman", "exec", CONTAINER, "tlshdctl", "status")
    wait_for(lambda: run(*probe, check=False).returncode == 0, "the pod to be ready")
    return int(podman("inspect", "--format={{.State.Pid}}", CONTAINER))


def volume(name):
    return Path(podman("volume", "inspect", "--format={{.Mountpoint}}", name).strip())


def update_as_kubelet(directory, files):
    """It writes a new directory, and swaps the link through which all the files are reached."""
    version = directory / f"..{len(list(directory.iterdir()))}"
    for name, content in files.items():
        replace_file(version / name, content, 0o400)
    for link, target in {"..data": version.name, **{n: f"..data/{n}" for n in files}}.items():
        (directory / "..new").symlink_to(target)
        (directory / "..new").replace(directory / link)


@pytest.fixture
def engine(network):
    replace_file(Path("/var/lib/kubelet/seccomp/tlshd.json"), (FILES / "seccomp.json").read_text())
    podman("load", "--input", product("container") / "image.tar")
    yield
    print(podman("logs", CONTAINER, check=False))


def test_daemonset(engine, pki, nfs_client, psk, nvme_target, nvme_host, figure):
    first, second, third = (pki.ca.issue(cn, names=[net.NAME]) for cn in ("1st", "2nd", "3rd"))
    figure(f"image: {(product('container') / 'image.tar').stat().st_size >> 20} MiB")
    supervisor = play(first)
    with process.Inside(supervisor) as inside:
        assert inside.call(SYS_PERSONALITY, 0xFFFFFFFF) == -errno.ENOSYS
    mount = nfs_client.mount("mtls", path="/mtls")
    mount.compare_data()
    nvme_target.listen()
    nvme_host.works()
    podman("healthcheck", "run", CONTAINER)
    assert "tlshd_up 1" in Path("/run/tlshd-metrics/tlshd.prom").read_text()

    update_as_kubelet(volume("tlshd-identity"), secret_of(second))
    wait_for(lambda: peers.served_subject(pki.ca) == second.subject, "the new certificate")

    stolen = pki.ca.issue_client("stolen")
    with (
        peers.rpc_client(openssl.client(pki.ca, stolen)) as revoked,
        peers.rpc_client(openssl.client(pki.ca, pki.client)) as spared,
    ):
        assert play(third) != supervisor
        assert peers.served_subject(pki.ca) == third.subject
        assert not ctl.is_reset(revoked)
        config = (volume("tlshd") / "config").read_text()
        rule = f"deny.fingerprint = {policy.fingerprint(stolen)}\n"
        update_as_kubelet(volume("tlshd"), {"config": config + rule})
        ctl.await_reset(revoked)
        assert not ctl.is_reset(spared)
    mount.compare_data()
