# SPDX-License-Identifier: GPL-2.0-or-later
"""An orderly reboot in the middle of a test. tests/harness/machine.py is the other end."""

import signal
from pathlib import Path

from .system import replace_file, run

# Stopping the agent would otherwise cut the power.
DROP_IN = Path("/run/systemd/system/agent.service.d/reboot.conf")


class Reboot:
    """reboot() does not return. The test starts again after the boot, and `done` is then true."""

    def __init__(self, test_name):
        self.mark = Path("/job", f"rebooted-{test_name}")
        self.done = self.mark.exists()

    def __call__(self):
        self.mark.touch()
        replace_file(DROP_IN, "[Unit]\nSuccessAction=none\nFailureAction=none\n")
        run("systemctl", "daemon-reload")
        Path("/dev/console").write_text("\nagent: rebooting\n")
        run("systemctl", "reboot")
        signal.pause()
