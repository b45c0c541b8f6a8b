"""What the daemon did stays on record: history, why, report and events."""

import csv
import io
import json
import select
import socket
import subprocess
import time

import pytest

from net.history import DATABASE, as_printed, database, history, recorded, trouble
from net.marks import long, once, one_backend
from net.network import CLOSED, HOST, NEIGHBOUR, OUTSIDE_MAC, SCANNER, SCANNER6
from tools.packets import syns
from tools.program import SCANWARD, installed_paths, wait_for

pytestmark = [once, one_backend]

MANY = [f"198.{18 + n // 250}.{n % 250}.1" for n in range(400)]


def test_the_history_has_what_standard_output_had_after_a_stop(daemon):
    daemon.provoke(SCANNER)
    daemon.provoke(SCANNER6)
    daemon.stop()
    assert as_printed(history(daemon)) == as_printed(daemon.events())
    assert history(daemon, SCANNER) == daemon.events(source=SCANNER)
    assert history(daemon, "203.0.113.0/24") == daemon.events(source=SCANNER)
    assert history(daemon, "203.0.113.67") == []


def test_since_leaves_out_older_events(daemon):
    daemon.provoke(SCANNER)
    recorded(daemon, "block")
    assert len(history(daemon, "--since", "1h")) == len(history(daemon))
    time.sleep(1.1)
    assert history(daemon, SCANNER, "--since", "1s") == []


def test_until_and_event_leave_out_the_others(daemon, net):
    daemon.provoke(SCANNER)
    daemon.provoke(SCANNER6)
    daemon.stop()
    with database(net) as execute:
        execute("UPDATE events SET time = time - 90 * 60000 WHERE source = ?", [SCANNER])
    assert history(daemon, "--until", "1h") == daemon.events(source=SCANNER)
    assert history(daemon, "--event", "block") == daemon.events("block")
    assert history(daemon, "--event=scan", "--event=block", "--since=2h", "--until=1h",
                   "203.0.113.0/24") == daemon.events("scan", "block", source=SCANNER)
    assert daemon.command("history", "--event", "blocks", check=False).returncode == 2


@pytest.mark.backends("nflog", "packet", "xdp", "nfqueue")
def test_events_of_one_scan_share_an_id_and_name_a_neighbours_link(daemon):
    daemon.provoke(NEIGHBOUR)
    daemon.provoke(SCANNER)
    near, far = (daemon.events("scan", "block", source=source) for source in (NEIGHBOUR, SCANNER))
    assert near[0]["scan_id"] == near[1]["scan_id"] != far[0]["scan_id"] == far[1]["scan_id"]
    assert {(event["host"], event["interface"], event["mac"]) for event in near} == {
        (socket.gethostname(), "wan", OUTSIDE_MAC)}
    assert not any("mac" in event for event in far)


def test_why_explains_after_a_reboot_and_with_the_daemon_stopped(daemon):
    daemon.provoke(SCANNER)
    daemon.command("block", SCANNER, "--for", "2h", "--reason", "ticket 4711")
    day, target = daemon.ready["time"][:4], daemon.expect("scan")["targets"][0]
    daemon.stop()
    stopped = daemon.command("why", SCANNER).stdout
    daemon.reboot()
    running = daemon.start().command("why", SCANNER).stdout
    for text in stopped, running:
        for part in day, target, "ticket 4711", "2 blocks", f"unblock {SCANNER}":
            assert part in text
    answer = json.loads(daemon.command("why", SCANNER, "--json").stdout)
    assert (answer["blocked"], answer["blocks"][0]["origin"]) == (True, "command")
    assert answer["past_blocks"] == 2


def test_why_finds_the_block_of_a_wider_prefix(daemon):
    daemon.command("block", "203.0.113.0/24", "--reason", "all of them")
    daemon.stop()
    assert "all of them" in daemon.command("why", SCANNER).stdout


@pytest.mark.parametrize("reason", ['=cmd|"/c calc"!A1', 'a,"b"\nc', "<script>é</script>"])
def test_a_reason_stays_text(daemon, reason):
    daemon.command("block", SCANNER, "--reason", reason)
    assert recorded(daemon, "block")[0]["comment"] == reason
    rows = list(csv.DictReader(io.StringIO(daemon.command("history", SCANNER, "--csv").stdout)))
    assert [row["comment"] for row in rows] == ["'" * reason.startswith("=") + reason]
    assert len(daemon.command("history", SCANNER).stdout.splitlines()) == 1


@pytest.mark.parametrize("words", [
    ["history"], ["history", "--csv"], ["history", "--json"], ["why", SCANNER],
    ["why", SCANNER, "--json"], ["list"], ["list", "--json"], ["report"], ["report", "--html"],
], ids=" ".join)
def test_stored_text_cannot_steer_a_terminal(daemon, net, words):
    steering = "\x1b\x07\x08\x9b\u202e"
    daemon.command("block", SCANNER, "--reason", f"a{steering}[2J,b")
    recorded(daemon, "block")
    # The daemon's user can write anything to the file.
    with database(net) as execute:
        execute("INSERT INTO events SELECT NULL, time, 'scan', source, address, length, 1,"
                " :text, :text, :text,"
                " json_set(json, '$.' || :text, :text, '$.targets', json_array(:text))"
                " FROM events WHERE event = 'block'", {"text": steering})
    output = daemon.command(*words).stdout
    assert SCANNER in output and not set(output) & set(steering)


def test_400_scans_at_once_are_400_blocks_everywhere(daemon, net):
    follower = net.host.spawn(SCANWARD, "events", "--json", stdout=subprocess.PIPE)
    followed = []
    wait_for(lambda: daemon.command("block", "100.0.0.1") and
             select.select([follower.stdout], [], [], 0.1)[0], "the follower")
    net.outside.send((packet for source in MANY for packet in syns(source, HOST, CLOSED[:11])),
                     rate=4000)
    while len(followed) < len(MANY):
        event = json.loads(follower.stdout.readline())
        followed += [event] * (event["event"] == "block" and event["source"] in MANY)
    wait_for(lambda: daemon.events("block") == followed, "the same on standard output")
    wait_for(lambda: [event for event in recorded(daemon, "block")
                      if event["source"] in MANY] == followed, "the same in the history")


def test_old_events_go(scanward):
    scanward.start().provoke(SCANNER)
    recorded(scanward, "block")
    scanward.stop()
    scanward.start("history.keep=2s")
    wait_for(lambda: not history(scanward, SCANNER), "the block to be forgotten")


def test_the_files_stay_within_max_size_and_keep_the_newest(scanward, net):
    scanward.start("history.max_size=512K")
    for n in range(10):
        scanward.block(*(f"198.18.{n * 4 + m // 250}.{m % 250}" for m in range(1000)))
        last = f"198.18.{n * 4 + 3}.249"
        wait_for(lambda: history(scanward, last), "the last block")
        files = net.host.path(DATABASE.parent).glob("history.db*")
        assert sum(path.stat().st_size for path in files) <= 512 << 10
    assert not history(scanward, "198.18.0.0") and len(history(scanward)) > 300


@pytest.mark.parametrize("damage, words", [
    (lambda whole: b"not a database" * 500, "is damaged"),
    (lambda whole: whole[:4096] + b"\xff" * (len(whole) - 4096), "is damaged"),
    (lambda whole: whole[:60] + b"\0\0\0\x63" + whole[64:], "unknown version 99"),
], ids=["foreign", "pages", "newer"])
def test_a_damaged_database_stops_no_block_and_is_left_as_it_is(daemon, net, damage, words):
    daemon.stop()
    path = net.host.path(DATABASE)
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    daemon.start().provoke(SCANNER)
    wait_for(lambda: words in trouble(daemon), "status to say so")
    wait_for(lambda: daemon.counter("history_lost") >= len(daemon.events()), "all to be counted")
    assert "The history cannot be read" in daemon.command("why", SCANNER).stdout
    assert path.read_bytes() == damaged
    path.rename(path.with_name("aside"))
    wait_for(lambda: not trouble(daemon), "a new database")
    daemon.provoke(SCANNER6)
    assert [event["source"] for event in recorded(daemon, "block")] == [SCANNER6]


@long
def test_a_full_disk_stops_no_block_and_loses_nothing_old(scanward, net):
    folder = installed_paths()["State"]
    net.host.make_private(folder)
    net.host.run("mount", "-t", "tmpfs", "-o", "size=1m,mode=755", "tmpfs", folder)
    scanward.start().provoke(SCANNER)
    recorded(scanward, "block")
    net.host.run("dd", "if=/dev/zero", f"of={folder}/filler", check=False)
    scanward.provoke(SCANNER6)
    wait_for(lambda: "no history is kept" in trouble(scanward), "status to say so")
    net.host.run("rm", folder / "filler")
    wait_for(lambda: scanward.block("198.18.0.1") and history(scanward, "198.18.0.1"), "room")
    wait_for(lambda: "history" not in trouble(scanward), "status to be clear")
    assert history(scanward, SCANNER) == scanward.events(source=SCANNER)


def test_a_locked_database_delays_no_block(daemon, net):
    recorded(daemon, "ready")
    with database(net) as execute:
        execute("BEGIN IMMEDIATE")
        daemon.provoke(SCANNER)
        assert SCANNER in daemon.enforced()
