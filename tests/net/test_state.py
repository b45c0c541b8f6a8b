"""Blocks that last: through restarts, crashes, reboots, bad disks and bad clocks."""

import os
import random
import threading
import time
import zlib
from pathlib import Path

import pytest

from net.clock import FalseClock
from net.network import SCANNER, SCANNER6
from tools.program import SLOW, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

BANNED = "198.51.100.7", "198.51.100.16/28", "2001:db8:2::7", "2001:db8:3::/48"


def state_file(net, name="state"):
    return net.host.path(installed_paths()["State"] / name)


def saved_date_ms(net):
    return int(state_file(net).read_text().splitlines()[1].split()[3])


def age_state(net, seconds):
    """Makes the date in the state file so much earlier."""
    lines = state_file(net).read_text().splitlines()
    clock = " ".join(lines[1].split()[:3] + [str(saved_date_ms(net) - 1000 * seconds)])
    lines[1] = f"{clock} {zlib.crc32(clock.encode()):08x}"
    state_file(net).write_text("\n".join(lines) + "\n")


def seconds_left(daemon):
    return {source: row["seconds"] for source, row in daemon.blocks().items()}


def assert_about(left, wanted):
    """The same sources, with no more time than wanted, and less only by what a test takes."""
    assert left.keys() == wanted.keys()
    assert not [source for source in left
                if not wanted[source] - 90 * SLOW < left[source] <= wanted[source] + 1]


@pytest.mark.parametrize("rebooted", [False, True], ids=["restart", "reboot"])
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_blocks_and_their_time_survive(net, daemon, ending, rebooted):
    ssh, private = net.host.listen(22), net.host.listen(8000)
    net.connect(SCANNER, ssh)
    daemon.provoke(SCANNER)
    daemon.provoke(SCANNER6)
    daemon.block(*BANNED)
    before = seconds_left(daemon)

    getattr(daemon, ending)()
    if rebooted:
        daemon.reboot()
    daemon.start()

    assert_about(seconds_left(daemon), before)
    assert_about(daemon.enforced(), before)
    assert net.is_shut_out(SCANNER, private) and net.is_shut_out(BANNED[0], ssh)
    net.connect(SCANNER, ssh)
    assert not daemon.events("error")


def test_block_for_a_scan_is_saved_unasked(net, daemon):
    daemon.provoke(SCANNER)
    wait_for(lambda: state_file(net).exists() and SCANNER in state_file(net).read_text(), "a save")
    daemon.kill()
    daemon.reboot()
    assert_about(daemon.start().enforced(), {SCANNER: 600})
    assert daemon.blocks()[SCANNER]["offences"] == 1


def test_repeat_offender_gets_longer_blocks_across_reboots(net, scanward):
    lengths_s = []
    for _ in range(4):
        lengths_s.append(scanward.start("block.max_time=1h").provoke(SCANNER)["seconds"])
        scanward.stop()
        scanward.reboot()
        age_state(net, 7200)
    assert lengths_s == [600, 1200, 2400, 3600]

    age_state(net, 8 * 86400)
    assert scanward.start().provoke(SCANNER)["seconds"] == 600


@pytest.mark.parametrize("rebooted, age_s, left_s", [
    pytest.param(True, 1000, 2600, id="time switched off counts"),
    pytest.param(True, -86400, 3600, id="booted with an early date"),
    pytest.param(False, 86400, 3600, id="date set forward during a restart"),
])
def test_time_away(net, daemon, rebooted, age_s, left_s):
    daemon.block(SCANNER)
    daemon.stop()
    age_state(net, age_s)
    if rebooted:
        daemon.reboot()
    assert_about(daemon.start().enforced(), {SCANNER: left_s})


@pytest.mark.parametrize("step_s", [86400, -86400])
def test_clock_step_loses_no_block(net, scanward, step_s):
    clock = FalseClock(net.host)
    daemon = scanward.start(under=clock.command)
    daemon.block(SCANNER)
    before_ms = saved_date_ms(net)

    clock.set(step_s)
    wait_for(lambda: abs(saved_date_ms(net) - before_ms) > 3600_000, "the new date to be saved")
    assert_about(seconds_left(daemon), {SCANNER: 3600})
    daemon.kill()
    daemon.reboot()
    assert_about(daemon.start(under=clock.command).enforced(), {SCANNER: 3600})


@pytest.mark.parametrize("seed", [1, 2])
def test_kill_at_any_moment_loses_nothing_that_was_confirmed(net, scanward, seed):
    chance, numbers = random.Random(seed), iter(range(1, 1 << 16))
    confirmed = {f"198.18.{n >> 8}.{n & 255}" for n in range(2000)}
    daemon = scanward.start()
    daemon.block(*confirmed)

    def keep_writing():
        for number in numbers:
            source = f"2001:db8:9::{number:x}"
            if daemon.block(source, check=False).returncode:
                return
            confirmed.add(source)

    for round_ in range(8):
        writer = threading.Thread(target=keep_writing)
        writer.start()
        time.sleep(chance.uniform(0, 0.1))
        if round_ % 2:
            # In the middle of a write, if one can be caught.
            draft, deadline = state_file(net, "state.new"), time.monotonic() + 0.5
            while not draft.exists() and time.monotonic() < deadline:
                pass
        daemon.kill()
        writer.join()
        if chance.random() < 0.5:
            daemon.reboot()
        daemon.start()
        assert daemon.blocks().keys() >= confirmed and not daemon.events("error")


def test_block_that_was_not_yet_saved_is_found_in_the_kernel(net, daemon):
    daemon.block(BANNED[0])
    earlier = state_file(net).read_bytes()
    daemon.provoke(SCANNER)
    daemon.kill()
    state_file(net).write_bytes(earlier)
    assert_about(daemon.start().enforced(), {SCANNER: 600, BANNED[0]: 3600})


@pytest.mark.parametrize("damage, complaint, kept", [
    pytest.param(lambda text: text.replace(b"100.7 ", b"100.9 "), "line 3", BANNED[1:], id="digit"),
    pytest.param(lambda text: text[:text.index(b"2001:db8:2") + 5], "line 5", BANNED[:2], id="cut"),
    pytest.param(lambda text: text[:text.rindex(b"manual")], "missing", BANNED[:3], id="short"),
    pytest.param(lambda text: b"", "missing", (), id="empty"),
    pytest.param(lambda text: bytes(len(text)), "line 1", (), id="zeros"),
    pytest.param(lambda text: random.Random(1).randbytes(5000) + b"\n" + text, "line 1", BANNED,
                 id="noise"),
    pytest.param(lambda text: text.replace(b"state 2", b"state 3"), "version 3", (), id="newer"),
])
def test_damaged_state_is_set_aside(net, daemon, damage, complaint, kept):
    daemon.block(*BANNED)
    daemon.stop()
    damaged = damage(state_file(net).read_bytes())
    state_file(net).write_bytes(damaged)

    daemon.start().expect_message("error", complaint)
    assert daemon.enforced().keys() == set(kept)
    daemon.stop()
    assert state_file(net, "state.damaged").read_bytes() == damaged
    assert daemon.start().blocks().keys() == set(kept) and not daemon.events("error")


def test_damaged_state_on_a_read_only_disk_is_loaded_and_set_aside_later(net, scanward):
    disk = installed_paths()["State"].parent
    net.host.run("mount", "-t", "tmpfs", "-o", "mode=755", "disk", disk)
    scanward.start().block(*BANNED)
    scanward.stop()
    damaged = state_file(net).read_bytes().replace(b"100.7 ", b"100.9 ")
    state_file(net).write_bytes(damaged)
    net.host.run("mount", "-o", "remount,ro", disk)
    daemon = scanward.start()
    assert daemon.enforced().keys() == set(BANNED[1:])

    net.host.run("mount", "-o", "remount,rw", disk)
    daemon.block(SCANNER)
    assert state_file(net, "state.damaged").read_bytes() == damaged
    assert SCANNER in state_file(net).read_text()


def test_failed_start_keeps_what_a_damaged_state_held(net, daemon):
    daemon.block(*BANNED)
    daemon.stop()
    state_file(net).write_bytes(state_file(net).read_bytes() + b"noise\n")
    socket_place = net.host.path(installed_paths()["Control"] / "control")
    socket_place.mkdir()
    assert daemon.command(*daemon.arguments(), check=False).returncode == 1
    daemon.syslog.expect("state.damaged")

    socket_place.rmdir()
    assert daemon.start().blocks().keys() == set(BANNED)


def test_state_of_format_1_always_loads(net, scanward):
    """The file is never to be changed. Its date is in 2100, so no time has passed since."""
    net.host.write(installed_paths()["State"] / "state",
                   (Path(__file__).parent / "state-1").read_text())
    daemon = scanward.start()

    assert_about(daemon.enforced(), {SCANNER: 1200, SCANNER6: 600, "2001:db8:4::/64": 600,
                                     **dict.fromkeys(BANNED, 86400)})
    assert "offence 2" in daemon.command("why", SCANNER).stdout
    for port in 22, 8000:
        net.connect(SCANNER, net.host.listen(port))
    assert daemon.provoke("203.0.113.9")["seconds"] == 4800
    assert not daemon.events("error")


def test_full_disk_loses_no_block(net, scanward):
    directory = installed_paths()["State"]
    net.host.make_private(directory)
    net.host.run("mount", "-t", "tmpfs", "-o", f"size={4 * os.sysconf('SC_PAGESIZE')}", "disk",
                 directory)
    # The history would take and free pages too. It has a test of its own.
    state_file(net, "history.db").mkdir()
    daemon = scanward.start()
    daemon.block(BANNED[0])
    net.host.run("dd", "if=/dev/zero", f"of={directory}/filler", "count=1000", check=False)

    daemon.provoke(SCANNER)
    # More than fits into the file's last page.
    for _ in range(2):
        daemon.block(BANNED[1], *(f"198.18.0.{n}" for n in range(100)))
        daemon.command("unblock", "198.18.0.0/24")
    daemon.expect_message("error", "No space left")
    assert "No space left" in daemon.command("status").stdout and len(daemon.events("error")) == 1
    daemon.stop()
    assert daemon.start().enforced().keys() == {SCANNER, *BANNED[:2]}

    state_file(net, "filler").unlink()
    daemon.block(BANNED[2])
    assert "No space left" not in daemon.command("status").stdout
    daemon.kill()
    daemon.reboot()
    assert daemon.start().enforced().keys() == {SCANNER, *BANNED[:3]}


def test_starts_though_the_run_directory_is_full(net, scanward):
    directory = installed_paths()["Control"]
    net.host.make_private(directory)
    net.host.run("mount", "-t", "tmpfs", "-o", "size=1", "disk", directory)
    net.host.run("dd", "if=/dev/zero", f"of={directory}/filler", "count=1000", check=False)
    scanward.start().provoke(SCANNER)
    scanward.expect_message("error", "No space left")


def test_blocks_made_without_a_state_directory_are_saved_by_the_next_start(net, scanward):
    parent = installed_paths()["State"].parent
    net.host.run("mount", "-t", "tmpfs", "-o", "ro,mode=755", "disk", parent)
    daemon = scanward.start()
    daemon.expect_message("error", "will not survive a reboot")
    daemon.provoke(SCANNER)
    daemon.stop()
    assert not state_file(net).exists()

    net.host.run("mount", "-o", "remount,rw", parent)
    daemon.start()
    wait_for(state_file(net).exists, "the state to be saved")
    # Without a last save, and without the kernel's table, only that file has the block.
    daemon.kill()
    daemon.reboot()
    assert_about(daemon.start().enforced(), {SCANNER: 600})
    assert not daemon.events("error")


@pytest.mark.parametrize("shape, kernel_set", [
    pytest.param("2001:db8:9::1{:02x}:1{:02x}", "banned6", id="addresses"),
    pytest.param("240.{}.{}.0/25", "banned4_nets", id="prefixes")])
@pytest.mark.heavy
@pytest.mark.long
def test_fifty_thousand_blocks(net, daemon, shape, kernel_set):
    sources = {shape.format(n >> 8, n & 255) for n in range(50_000)}
    assert daemon.block(*sources).stdout == "50000 blocks made\n"
    daemon.stop()
    daemon.reboot()

    assert daemon.start().status()["blocks"] == len(sources)
    assert_about(daemon.enforced([kernel_set]), dict.fromkeys(sources, 3600))
    daemon.provoke(SCANNER)
    assert daemon.command("unblock", "--all").stdout == "50001 blocks lifted\n"
    assert not daemon.enforced() and not daemon.events("error", "repaired")
