"""The commands that talk to the daemon, and reloading."""

import contextlib
import os
import random
import select
import shutil
import signal
import socket
import threading
import time

import pytest

from net.network import BYSTANDER, CLOSED, GATEWAY, HOST, RESOLVER6, SCANNER, SCANNER6
from tools.packets import syns
from tools.program import SCANWARD, SLOW, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

NETWORK = "203.0.113.0/24"
SHORT_BLOCK_S = int(4 * SLOW)


def reload_by(means, daemon):
    """Returns the daemon's answer, or what it logs."""
    if means == "command":
        result = daemon.command("reload", check=False)
        return result.stdout + result.stderr

    def answers():
        return [event["message"] for event in daemon.events("notice", "error")
                if "reloaded" in event["message"]]
    earlier = len(answers())
    daemon.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: answers()[earlier:], "an answer to SIGHUP")[0]


# block and unblock

@pytest.mark.parametrize("daemon_lives", [True, False])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("inner", ["203.0.113.33", "203.0.113.32/30"])
def test_overlapping_blocks_each_keep_their_time(net, daemon, inner, order, daemon_lives):
    service = net.host.listen(443)
    for source, seconds in [(inner, 600), (NETWORK, SHORT_BLOCK_S)][::order]:
        daemon.block(source, time=str(seconds))
    assert net.is_shut_out("203.0.113.200", service)
    if not daemon_lives:
        daemon.kill()

    wait_for(lambda: daemon.enforced().keys() == {inner}, "the wider block to end")
    assert net.is_shut_out("203.0.113.33", service)
    for neighbour in "203.0.113.31", "203.0.113.36":
        net.connect(neighbour, service)
    if daemon_lives:
        daemon.expect("unblock", source=NETWORK)
        assert daemon.blocks().keys() == {inner} and not daemon.events("error", "repaired")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("inner", [SCANNER, "203.0.113.32/30"])
def test_unblock_says_that_a_wider_block_remains(daemon, inner, named):
    daemon.block(NETWORK, *[inner] * named)
    result = daemon.command("unblock", inner, check=False)
    assert result.returncode == 1 and f"stays blocked as part of {NETWORK}" in result.stderr


def test_semicolon_starts_a_comment_only_as_a_word(daemon):
    refused = daemon.block("203.0.113.1;203.0.113.2", check=False)
    assert refused.returncode == 2 and not daemon.blocks()
    daemon.block("; a list", f"{NETWORK} ; since 198.51.100.1")
    assert daemon.blocks().keys() == {NETWORK}


def test_bad_line_is_named_and_nothing_is_applied(daemon):
    refused = daemon.block(SCANNER, "# a comment", "203.0.113.300", SCANNER6, check=False)
    assert refused.returncode == 2 and "line 3" in refused.stderr and "113.300" in refused.stderr
    assert not daemon.blocks() and not daemon.enforced()


@pytest.mark.parametrize("spared, reason", [(HOST, "self"), (GATEWAY, "gateway"),
                                            (RESOLVER6, "resolver"), ("198.51.100.1", "allow")])
def test_spared_address_is_named_and_the_others_are_blocked(scanward, spared, reason):
    daemon = scanward.start("block.allow=198.51.100.0/24")
    refused = daemon.block(SCANNER, spared, SCANNER6, check=False)
    assert refused.returncode == 1 and f"{spared} is spared ({reason})" in refused.stderr
    assert f"spared ({reason})" in daemon.command("why", spared).stdout
    assert refused.stdout == "2 blocks made\n" and daemon.enforced().keys() == {SCANNER, SCANNER6}


def test_list_with_many_spared_lines_names_some_and_counts_the_rest(daemon):
    result = daemon.block(*(f"127.0.0.{n}" for n in [1] * 30), SCANNER, check=False)
    assert result.returncode == 1 and "127.0.0.1 is spared (self)" in result.stderr
    assert "25 more; the others were blocked" in result.stderr
    assert daemon.blocks().keys() == {SCANNER}


def test_shorter_block_says_that_it_shortens(daemon):
    daemon.provoke(SCANNER)
    assert daemon.block(SCANNER6, time="2d").stdout == "1 block made\n"
    assert daemon.block(SCANNER6, time="3d").stdout == "1 block made\n"
    said = daemon.block(SCANNER, SCANNER6, NETWORK, time="1m").stdout.splitlines()
    assert [line.split()[0] for line in said if "shortened" in line] == [SCANNER, SCANNER6]
    assert said[1].endswith("by 2d23h") and max(daemon.enforced().values()) <= 61


def test_blocking_everything_leaves_the_spared_and_can_be_undone(net, scanward):
    service = net.host.listen(22)
    daemon = scanward.start("block.allow=198.51.100.0/24, 2001:db8:b::/48")
    assert "stays spared" in daemon.block("0.0.0.0/0", "::/0").stdout
    assert net.is_shut_out(SCANNER, service) and net.is_shut_out(SCANNER6, service)
    net.connect(GATEWAY, service)

    refused = daemon.command("unblock", SCANNER, check=False)
    assert refused.returncode == 1 and "as part of 0.0.0.0/0" in refused.stderr
    assert daemon.command("unblock", "--all").stdout == "2 blocks lifted\n"
    net.connect(SCANNER, service)
    net.connect(SCANNER6, service)


def test_block_by_hand_takes_a_scanners_exceptions_away(net, daemon):
    web = net.host.listen(443)
    daemon.provoke(SCANNER)
    daemon.block(SCANNER)
    assert net.is_shut_out(SCANNER, web)
    daemon.command("unblock", SCANNER)
    assert not daemon.enforced()


@pytest.mark.parametrize("words", [[SCANNER], [NETWORK], ["--all"]])
def test_unblock_clears_evidence_and_history(net, daemon, words):
    daemon.provoke(SCANNER)
    assert daemon.command("unblock", *words).stdout == "1 block lifted\n"
    assert daemon.command("why", SCANNER).stdout.splitlines()[:3] == [
        f"{SCANNER} is not blocked", f"{SCANNER} is not cloaked",
        "No evidence is held against it now."]
    net.connect(SCANNER, net.host.listen(22))

    daemon.kill()
    assert not daemon.start().blocks()
    assert daemon.provoke(SCANNER)["seconds"] == 600


# status, list and why

def test_status_list_and_why_tell_what_happened(net, daemon):
    daemon.provoke(SCANNER)
    daemon.block("198.51.100.16/28")
    net.outside.send(syns("198.18.0.9", HOST, CLOSED[:4]))
    wait_for(lambda: "failed against 4 targets" in daemon.command("why", "198.18.0.9").stdout,
             "the evidence")

    status = daemon.command("status").stdout
    assert len(status.splitlines()) <= 24 and max(map(len, status.splitlines())) <= 80
    for text in "working, and seeing everything", f"Top scanners: {SCANNER}", "Top ports:    6":
        assert text in status
    assert daemon.status()["blocks"] == 2
    assert [line.split(",")[0].split() for line in daemon.command("list").stdout.splitlines()] == [
        [SCANNER, "blocked", "for", "a", "scan"], ["198.51.100.16/28", "blocked", "by", "hand"]]
    assert "reported for a scan" in daemon.command("why", SCANNER).stdout
    assert "198.51.100.16/28" in daemon.command("why", "198.51.100.17").stdout


def test_metrics_pass_promtool(net, daemon):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    daemon.provoke(SCANNER)
    metrics = daemon.command("status", "--prometheus").stdout
    assert "\nscanward_blocks 1\n" in metrics
    net.host.run("promtool", "check", "metrics", input=metrics)


def test_each_command_says_that_the_daemon_has_died(daemon):
    daemon.kill()
    for words in "status", "list", "reload", "unblock --all", f"why {SCANNER}", f"block {SCANNER}":
        result = daemon.command(*words.split(), check=False)
        assert result.returncode == 1 and "not running" in result.stderr


# Clients

def test_stuck_clients_hold_up_nobody(net, daemon):
    daemon.block(*(f"198.18.{n >> 8}.{n & 255}" for n in range(10_000)))
    for number in range(100):
        daemon.dial().sendall(b"sta"[:number % 4])
    deaf = daemon.dial()
    deaf.sendall(b"list-json\n")
    deaf.shutdown(socket.SHUT_WR)
    assert deaf.recv(2) == b"0\n"

    daemon.provoke(SCANNER)
    assert daemon.status()["blocks"] == 10_001


def test_garbage_is_refused(net, daemon):
    chance = random.Random(1)
    for request in [b"", b"\0", b"block x\n", b"block 0\n203.0.113.1\n", b"block\n\xff\xfe\n",
                    b"reload-text\n\0", b"x" * (17 << 20), chance.randbytes(100_000)]:
        client = daemon.dial()
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
        assert client.recv(2) in (b"1\n", b"2\n"), request[:20]
    assert not daemon.blocks()
    daemon.provoke(SCANNER)


def test_request_of_a_client_that_died_half_way_is_not_carried_out(net, daemon):
    with daemon.dial() as client:
        client.sendall(b"block\n203.0.113.0/24\n192.0.0.0/24"[:-1])
    daemon.provoke(SCANNER6)
    assert daemon.status()["blocks"] == 1 and daemon.blocks().keys() == {SCANNER6}


@pytest.mark.parametrize("user", ["daemon", "nobody"])
def test_only_root_may_command(net, daemon, user):
    shutil.copy(SCANWARD, net.host.path("/run/program"))
    refused = net.host.run("setpriv", f"--reuid={user}", "/run/program", "block", SCANNER,
                           check=False)
    assert refused.returncode == 1 and "only root" in refused.stderr
    assert not daemon.blocks()


# reload

@pytest.mark.parametrize("means", ["command", "signal"])
def test_bad_file_leaves_the_old_configuration(scanward, means):
    scanward.configure(f"[block]\nallow = {NETWORK},\n")
    daemon = scanward.start()
    daemon.configure("[block]\nallow = 192.0.2.0/24,\n  198.51.100.0/33\n")

    answer = reload_by(means, daemon)
    assert "not reloaded" in answer and f"{installed_paths()['Configuration']}:3" in answer
    daemon.provoke(SCANNER, "spared")
    daemon.provoke("198.51.100.1")


@pytest.mark.parametrize("means", ["command", "signal"])
def test_reload_keeps_evidence_and_releases_what_is_newly_allowed(net, daemon, means):
    service, slow = net.host.listen(22), "198.18.0.9"
    daemon.provoke(SCANNER)
    daemon.provoke(SCANNER6)
    daemon.block("198.51.100.0/25")
    net.outside.send(syns(slow, HOST, CLOSED[:6]))
    daemon.settle()

    daemon.configure(f"[detect]\nthreshold = 7\n[block]\nallow = {NETWORK} 198.51.100.1\n"
                     "public_ports = 8000\n")
    assert reload_by(means, daemon).strip() == "configuration reloaded"
    assert daemon.expect("unblock", source=SCANNER)["reason"] == "allow"
    net.connect(SCANNER, service)
    net.connect("198.51.100.1", service)
    net.connect(SCANNER6, net.host.listen(8000))
    assert net.is_shut_out("198.51.100.2", service)
    assert net.is_shut_out(SCANNER6, net.host.listen(443))

    net.outside.send(syns(slow, HOST, CLOSED[6:7]))
    daemon.expect("block", source=slow)
    assert not daemon.events("error", "repaired")


def test_reload_that_is_stuck_on_its_file_holds_up_nothing(net, daemon):
    config = net.host.path(installed_paths()["Configuration"])
    config.unlink()
    os.mkfifo(config)
    daemon.process.send_signal(signal.SIGHUP)
    with config.open("w"), daemon.dial() as second:
        second.sendall(b"reload\n")
        second.shutdown(socket.SHUT_WR)
        wait_for(lambda: "reload" in str(daemon.status()["troubles"]), "status to say so")
        daemon.provoke(SCANNER)
        daemon.block(SCANNER6)
        assert daemon.enforced().keys() == {SCANNER, SCANNER6}
        daemon.stop()


def test_stop_in_the_middle_of_a_reload_is_clean(scanward):
    for delay_ms in range(1, 5):
        with scanward.start().dial() as client:
            client.sendall(b"reload-text\n[block]\n" + b"#\n" * 1_500_000)
            scanward.status()
            client.shutdown(socket.SHUT_WR)
            time.sleep(delay_ms / 1000)
            scanward.stop()


@pytest.mark.parametrize("editor", ["in place", "new file", "new file and backup"])
def test_file_that_only_root_can_read(net, scanward, editor):
    path = net.host.path(installed_paths()["Configuration"])
    path.chmod(0o600)
    daemon = scanward.start()
    if editor == "new file":
        path.unlink()
    elif editor == "new file and backup":
        path.rename(f"{path}~")
    path.write_text(f"[block]\nallow = {SCANNER}\n")
    path.chmod(0o600)

    answer = reload_by("signal", daemon)
    if editor != "in place":
        assert "not reloaded" in answer and "scanward reload" in answer
        daemon.command("reload")
    daemon.provoke(SCANNER, "spared")


@pytest.mark.parametrize("means", ["command", "signal"])
def test_file_that_has_gone_does_not_bring_the_defaults_back(net, scanward, means):
    scanward.configure(f"[block]\nallow = {SCANNER}\n")
    daemon = scanward.start()
    net.host.path(installed_paths()["Configuration"]).unlink()

    assert "not reloaded" in reload_by(means, daemon)
    daemon.provoke(SCANNER, "spared")


def test_reload_names_what_needs_a_restart(scanward):
    daemon = scanward.start()
    daemon.configure("[capture]\ngroup = 100\n")
    assert "only with a restart" in daemon.command("reload").stdout
    daemon.provoke(SCANNER)


@pytest.mark.parametrize("ruleset", ["own", "external"])
def test_reload_leaves_no_gap_in_a_block(net, scanward, ruleset):
    service, done = net.host.bind_udp(5060), threading.Event()
    if ruleset == "external":
        net.host.nft(scanward.ruleset())
    daemon = scanward.start(f"capture.ruleset={ruleset}")
    daemon.provoke(SCANNER)
    daemon.block(*(f"198.18.{n >> 8}.{n & 255}" for n in range(3000)), "198.51.100.0/25")
    senders = [net.outside.bind_udp(address=source) for source in (SCANNER, "198.51.100.1")]

    def knock():
        while not done.wait(0.0005):
            for sender in senders:
                sender.sendto(b"?", (HOST, 5060))
    knocker = threading.Thread(target=knock)
    knocker.start()
    try:
        for rate in range(300, 306):
            daemon.configure(f"[capture]\nsource_rate = {rate}\n")
            daemon.command("reload")
    finally:
        done.set()
        knocker.join()

    assert not select.select([service], [], [], 0)[0]
    assert daemon.counter("blocked_packets")
    net.exchange(net.outside.bind_udp(address=BYSTANDER), service)
