"""`status` shows what is wrong for as long as it is wrong."""

import json
import select
import signal
import subprocess

import pytest

from net.marks import heavy
from net.network import SCANNER, SCANNER6
from net.scanners import save_scanners
from net.watching import assert_health, complaints
from tools.program import SCANWARD, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

MOST_SCANNERS = 65_536
# A counter of losses that has not risen for five seconds has recovered.
PAST_RECOVERY_S = 8


@heavy
def test_unhealthy_as_long_as_no_more_scanners_can_be_blocked(net, scanward):
    save_scanners(net, MOST_SCANNERS)
    daemon = scanward.start()
    daemon.provoke(SCANNER, "scan")
    daemon.expect("degraded", counter="blocks_refused")
    until_s = daemon.status()["uptime"] + PAST_RECOVERY_S

    wait_for(lambda: not complaints(daemon) or daemon.status()["uptime"] >= until_s,
             "the refused block to be long past")
    assert daemon.status()["blocks"] == MOST_SCANNERS
    assert_health(daemon, False)

    daemon.command("unblock", "198.18.0.0/18")
    wait_for(lambda: not complaints(daemon), "status to be healthy")
    assert_health(daemon, True)
    daemon.provoke(SCANNER6)


@pytest.mark.parametrize("means", ["command", "signal"])
def test_failed_reload_shows_until_one_succeeds(daemon, means):
    def reload(answer):
        if means == "command":
            daemon.command("reload", check=False)
        else:
            daemon.process.send_signal(signal.SIGHUP)
        daemon.expect_message(answer, "reloaded")

    daemon.configure("[detect]\nthreshold = many\n")
    reload("error")
    assert_health(daemon, False)
    said = " ".join(complaints(daemon))
    assert "reload" in said or str(installed_paths()["Configuration"]) in said

    daemon.configure("[detect]\nthreshold = 12\n")
    daemon.provoke(SCANNER)
    assert_health(daemon, False)
    reload("notice")
    assert_health(daemon, True)


def test_setting_that_waits_for_a_restart_is_named_until_it_is_changed_back(daemon):
    def named_after(text):
        daemon.configure(f"[capture]\n{text}\n")
        daemon.command("reload")
        status = daemon.command("status").stdout
        return {key for key in ("group", "ruleset", "source_rate") if key in status}

    assert named_after("group = 100") == {"group"}
    assert named_after("group = 100\nsource_rate = 300") == {"group"}
    assert named_after("group = 100\nruleset = external") == {"group", "ruleset"}
    assert named_after("ruleset = external") == {"ruleset"}
    assert not named_after("")
    assert_health(daemon, True)


def test_check_says_in_one_line_what_is_wrong(scanward):
    def line(status):
        result = scanward.command("status", "--check", check=False)
        assert result.returncode == status and result.stdout.count("\n") == 1 and not result.stderr
        return result.stdout

    assert line(1).startswith("FAILED: the daemon is not running")
    daemon = scanward.start()
    assert line(0).startswith("OK: ")
    daemon.configure("[detect]\nthreshold = many\n")
    daemon.command("reload", check=False)
    assert daemon.status()["degraded"] == ["troubles"]
    assert line(1) == f"DEGRADED: {daemon.status()['troubles'][0]}\n"


def test_events_carries_on_over_a_restart(net, daemon):
    follower = net.host.spawn(SCANWARD, "events", "--json", stdout=subprocess.PIPE)

    def hears(source):
        daemon.block(source)
        return (select.select([follower.stdout], [], [], 0.1)[0]
                and json.loads(follower.stdout.readline()).get("source") == source)

    for source, end in ("198.18.0.1", daemon.stop), ("198.18.0.2", daemon.kill):
        wait_for(lambda: hears(source), "the follower to hear a block")
        end()
        daemon.start()
    wait_for(lambda: hears("198.18.0.3"), "the follower to hear a block")
    follower.stdout.close()
    daemon.stop()
    wait_for(lambda: follower.poll() is not None, "the follower to end with its reader")
