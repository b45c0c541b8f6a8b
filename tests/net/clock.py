"""A clock that the test sets, for one program."""

import struct

from tools.program import SCANWARD


class FalseClock:
    """Start the program under `command`. Only its date is false, unless `steady_too`."""

    command = ("env", f"LD_PRELOAD={SCANWARD.parent}/tests/tools/clock.so",
               "ASAN_OPTIONS=verify_asan_link_order=0")

    def __init__(self, node, steady_too=False):
        self._file, self._steady_too = node.path("/run/date"), steady_too
        self._file.touch()
        self.set(0)

    def set(self, ahead_s, elapsed_s=0):
        """`elapsed_s` of that have really passed, and so move the steady clock too."""
        # In place, since the program has mapped it.
        with self._file.open("r+b") as file:
            file.write(struct.pack("qq", ahead_s, ahead_s if self._steady_too else elapsed_s))
