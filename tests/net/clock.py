"""A clock that the test sets, for one program, through libfaketime."""

import glob

import pytest


class FalseClock:
    """Start the program under `command`. Only its date is false, unless `steady_too`."""

    def __init__(self, node, steady_too=False):
        libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        if not libraries:
            pytest.skip("libfaketime is not installed")
        self.command = ("env", f"LD_PRELOAD={libraries[0]}", "FAKETIME_TIMESTAMP_FILE=/run/date",
                        "FAKETIME_NO_CACHE=1", f"FAKETIME_DONT_FAKE_MONOTONIC={not steady_too:d}")
        self._node = node
        self.set(0)

    def set(self, ahead_s):
        self._node.write("/run/date", f"{ahead_s:+}\n")
