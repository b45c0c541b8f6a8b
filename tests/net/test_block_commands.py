"""What block, unblock, reload and list tell a script, and what the fleet adds to that."""

import json

from net.marks import heavy, long, once, one_backend
from net.network import GATEWAY, SCANNER, SCANNER6
from net.offers import offer_quorum
from tools.program import SLOW

pytestmark = [once, one_backend]

FLEET = "fleet.credentials=/run/member"
DAY_S = 86400


def answer(daemon, *words, status=0):
    result = daemon.command(*words, "--json", check=False)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def test_a_command_that_is_repeated_succeeds_and_has_changed_nothing(daemon):
    block = "block", SCANNER, "2001:db8:1::/48", "--for", "1h", "--reason", "ticket 7"
    assert answer(daemon, *block) == {"changed": True, "made": 2, "renewed": 0, "notes": []}
    daemon.stop()
    daemon.start()
    assert answer(daemon, *block) == {"changed": False, "made": 0, "renewed": 2, "notes": []}
    assert daemon.command(*block).stdout == "0 blocks made, 2 renewed\n"
    assert answer(daemon, *block[:-1], "ticket 8")["changed"]
    shorter = answer(daemon, "block", SCANNER, "--for", "1m")
    assert shorter["changed"] and "shortened" in shorter["notes"][0]

    for words in [SCANNER], ["--all"]:
        assert answer(daemon, "unblock", *words) == {"changed": True, "lifted": 1, "notes": []}
        assert answer(daemon, "unblock", *words) == {"changed": False, "lifted": 0, "notes": []}


def test_a_reload_has_changed_something_if_a_setting_differs(daemon):
    for text, changed in [("", False), ("[block]\ntime = 5m\nallow = 198.51.100.0/24\n", True),
                          ("# the same\n[block]\nallow = 198.51.100.0/24\ntime = 300\n", False),
                          ("", True)]:
        daemon.configure(text)
        assert answer(daemon, "reload") == {"changed": changed, "needs_restart": False}
    daemon.configure("[capture]\ngroup = 9\n")
    assert answer(daemon, "reload") == {"changed": False, "needs_restart": True}


def test_a_failure_is_one_object_too(daemon):
    partly = answer(daemon, "block", SCANNER, GATEWAY, status=1)
    assert partly["made"] == 1 and "is spared (gateway)" in partly["error"]
    daemon.configure("[block]\ntime = soon\n")
    refused = answer(daemon, "reload", status=2)
    assert not refused["changed"] and "soon" in refused["error"]
    daemon.kill()
    assert answer(daemon, "unblock", SCANNER)["lifted"] == 1
    daemon.configure("[block]\nmode = observe\n")
    refused = answer(daemon.start(), "block", SCANNER, status=1)
    assert not refused["changed"] and "observe" in refused["error"]


def test_list_shows_a_reason_as_text_also_after_a_crash_and_a_restart(daemon):
    reason = 'Müller\'s "ticket" 100%\n\x1b[2J'
    daemon.command("block", SCANNER, "--reason", reason)
    daemon.command("block", SCANNER6)
    daemon.command("block", SCANNER, "--for", "2h")
    for end in daemon.kill, daemon.stop:
        end()
        daemon.reboot()
        blocks = daemon.start().blocks()
        assert blocks[SCANNER]["comment"] == reason and "comment" not in blocks[SCANNER6]
    first, _ = daemon.command("list").stdout.splitlines()
    assert ' left: Müller\'s "ticket" 100%' in first and "\x1b" not in first
    daemon.command("unblock", SCANNER)
    daemon.command("block", SCANNER)
    assert "comment" not in daemon.blocks()[SCANNER]


@heavy
@long
def test_the_history_misses_no_block_of_the_longest_list(net, scanward):
    net.host.prioritise()
    daemon = scanward.start()
    sources = [f"{240 + (n >> 16)}.{n >> 8 & 255}.{n & 255}.1" for n in range(131072)]
    assert daemon.block(*sources).stdout == "131072 blocks made\n"
    assert not daemon.counter("history_lost")


def test_list_gives_the_real_end_of_a_block_that_the_fleet_prolongs(scanward):
    def assert_ends_in(seconds, reason):
        block = scanward.blocks()[SCANNER]
        assert block["reason"] == reason and seconds - 90 * SLOW < block["seconds"] <= seconds
        assert seconds - 90 * SLOW < scanward.enforced(["blocked4"])[SCANNER] <= seconds + 1

    scanward.start(FLEET).provoke(SCANNER)
    offer_quorum(scanward, [SCANNER])
    assert_ends_in(DAY_S, "fleet")
    scanward.stop()
    scanward.start(FLEET)
    assert_ends_in(DAY_S, "fleet")

    offer_quorum(scanward, [], "all")
    assert_ends_in(600, "scan")
    assert not scanward.events("unblock")


def test_in_a_fleet_unblock_is_reported_though_no_block_is_in_force(scanward):
    """The relay withdraws this member's sighting at that event."""
    scanward.start(FLEET, "block.mode=observe").provoke(SCANNER, "would_block")
    assert answer(scanward, "unblock", SCANNER)["changed"]
    scanward.expect("unblock", source=SCANNER, reason="manual")
    assert not answer(scanward, "unblock", SCANNER)["changed"]
