"""What gives way in the history under a flood, a wrong date, a slow reader and a small disk."""

import contextlib
import json
import select
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from net.clock import FalseClock
from net.history import (DATABASE, DAY_S, add_suspects, as_printed, database, history, recorded,
                         report, seconds_of, strangers, trouble)
from net.marks import heavy, long, once, one_backend
from net.network import HOST, SCANNER, SCANNER6
from tools.packets import syns
from tools.program import PATIENCE_S, SCANWARD, wait_for

pytestmark = [once, one_backend]

RELEASED = Path(__file__).parent / "released/0.1.0-history.db"
BANNED = "198.51.100.77"


def scan_from(net, sources):
    """Three packets with impossible flags make a scan."""
    net.outside.send((packet for source in sources
                      for packet in syns(source, HOST, [601, 602, 603], flags="FPU")), rate=3000)


def flood(daemon, net, scans):
    """A busy machine may drop some probes, so more sources follow until there are enough."""
    sent = 0
    while (missing := scans - len(daemon.events("scan"))) > 0:
        assert sent < 2 * scans
        scan_from(net, strangers(missing, sent))
        sent += missing
        with contextlib.suppress(AssertionError):
            wait_for(lambda: len(daemon.events("scan")) >= scans, "the scans", 2)


def small_disk(net, size):
    net.host.make_private(DATABASE.parent)
    net.host.run("mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", DATABASE.parent)


def bytes_used(net):
    files = net.host.path(DATABASE.parent).glob("history.db*")
    return sum(path.stat().st_size for path in files)


def stored(net, path):
    with database(net, path) as execute:
        return [json.loads(line) for line, in net.host.call(
            execute("SELECT json FROM events ORDER BY time, id").fetchall)]


@heavy
@long
def test_a_flood_pushes_out_its_own_records(scanward, net):
    scanward.start().stop()
    add_suspects(net, days=20, each_day=600)
    scanward.start("history.max_size=4M").provoke(SCANNER)
    scanward.command("block", BANNED, "--for", "30d", "--reason", "ticket 4711")
    before = recorded(scanward, "block", 2)
    older = len(history(scanward, "--until", "1h"))
    assert 5000 < older < 12_000, "the file is full"
    flood(scanward, net, 6000)
    wait_for(lambda: history(scanward, scanward.events("scan")[-1]["source"]), "the last scan")
    assert history(scanward, SCANNER)[0] == scanward.events(source=SCANNER)[0]
    assert history(scanward, SCANNER, "--event=scan", "--event=block") == scanward.events(
        "scan", "block", source=SCANNER)
    assert history(scanward, BANNED)[0]["comment"] == "ticket 4711"
    assert len(history(scanward, "--until", "1h")) > 0.85 * older
    assert bytes_used(net) <= 4 << 20

    assert scanward.counter("history_trimmed") > 1000
    assert seconds_of(scanward.status()["history_complete_since"]) > seconds_of(before[1]["time"])
    assert "whole since" in scanward.command("status").stdout
    assert seconds_of(report(scanward)["complete_since"]) > seconds_of(before[1]["time"])
    assert "the record has gaps" in report(scanward)["conclusion"][0]


@pytest.mark.parametrize("limit", ["history.max_size=512K", "history.keep=1s"])
def test_a_manual_block_keeps_its_record_while_it_is_in_force(scanward, net, limit):
    scanward.start().command("block", BANNED, SCANNER, "--for", "30d", "--reason", "ticket 4711")
    scanward.command("unblock", SCANNER)
    scanward.stop()
    with database(net) as execute:
        for _ in range(2000):
            execute("INSERT INTO events (time, event, json) SELECT max(time), 'notice', ? "
                    "FROM events", [json.dumps({"message": "x" * 400})])
    scanward.start(limit)
    wait_for(lambda: not history(scanward, SCANNER), "the lifted block to be forgotten")
    assert history(scanward, BANNED)[0]["comment"] == "ticket 4711"


def test_a_date_that_is_far_ahead_deletes_nothing(daemon, net):
    daemon.provoke(SCANNER)
    daemon.stop()
    events = daemon.events(source=SCANNER)
    clock = FalseClock(net.host)
    clock.set(100 * DAY_S)
    daemon.start(under=clock.command)
    recorded(daemon, "ready", 2)
    wait_for(lambda: history(daemon, SCANNER) != events or
             "days later than expected" in daemon.command("status").stdout, "status to say so")
    clock.set(0)
    daemon.provoke(SCANNER6)
    daemon.stop()
    assert history(daemon, SCANNER)[:len(events)] == events
    assert report(daemon)["totals"]["scans"] == 2
    assert report(daemon)["complete_since"] <= events[0]["time"]


@heavy
@pytest.mark.parametrize("reader", ["pager", "sqlite"])
def test_a_reader_holds_up_nothing(daemon, net, reader):
    daemon.block(*(f"240.1.{n // 250}.{n % 250}" for n in range(2000)))
    recorded(daemon, "block", 2000)
    with contextlib.ExitStack() as stack:
        if reader == "pager":
            pager = net.host.spawn(SCANWARD, "history", stdout=subprocess.PIPE)
            assert select.select([pager.stdout], [], [], PATIENCE_S)[0]
        else:
            execute = stack.enter_context(database(net))
            execute("BEGIN")
            execute("SELECT count(*) FROM events")
        daemon.block(*(f"240.0.{n // 250}.{n % 250}" for n in range(40_000)))
        daemon.stop()
    assert len(daemon.command("history", "240.0.0.0/16", "--json").stdout.splitlines()) == 40_000
    if reader == "pager":
        assert pager.stdout.read().count(" block ") == 2000


@heavy
@long
def test_a_stop_ends_every_open_scan(daemon, net):
    flood(daemon, net, 5500)
    daemon.stop()
    began, ended = ({event["scan_id"] for event in daemon.events(name)}
                    for name in ("scan", "scan_end"))
    assert len(began) > 5000 and not began - ended
    assert len(history(daemon, "--event", "scan_end")) == len(daemon.events("scan_end"))


@pytest.mark.parametrize("goes_on", [True, False], ids=["goes_on", "stops"])
def test_a_file_that_is_moved_takes_its_events_along(daemon, net, goes_on):
    daemon.provoke(SCANNER)
    recorded(daemon, "block")
    aside = DATABASE.with_name("aside.db")
    net.host.run("mv", DATABASE, aside)
    if goes_on:
        daemon.provoke(SCANNER6)
    daemon.stop()
    assert as_printed(stored(net, aside) + history(daemon)) == as_printed(daemon.events())
    assert daemon.events("block")[0] in stored(net, aside)


@heavy
@long
@pytest.mark.parametrize("size, is_whole", [("3584k", True), ("900k", False)])
def test_a_small_disk_keeps_room_for_the_blocks(scanward, net, size, is_whole):
    small_disk(net, size)
    scanward.start()
    for source in strangers(600):
        scan_from(net, [source])
        scanward.expect("scan", source=source)
    wait_for(lambda: len(scanward.events("block")) == 600, "the blocks")
    wait_for(lambda: history(scanward, source), "the last scan")
    assert not scanward.counter("history_lost") and not scanward.events("error")
    assert ("the disk is nearly full" in trouble(scanward)) != is_whole
    assert (len(history(scanward, "--event", "block")) == 600) == is_whole
    assert bytes_used(net) < 1.25 * 2**20
    scanward.stop()
    scanward.reboot()
    assert len(scanward.start().blocks()) == 600


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("disk", ["full", "read-only"])
def test_the_history_is_read_on_a_disk_that_takes_nothing(scanward, net, disk, end):
    small_disk(net, "2m")
    scanward.start().provoke(SCANNER)
    # It keeps the last events in the write-ahead log.
    with database(net) if end == "kill" else contextlib.nullcontext() as execute:
        if execute:
            execute("BEGIN")
            execute("SELECT count(*) FROM events")
        scanward.command("block", BANNED, "--reason", "ticket 4711")
        wait_for(lambda: history(scanward, BANNED), "the block")
        getattr(scanward, end)()
        net.host.run("sh", "-c", f"cp -p {DATABASE} {DATABASE}-wal /run", check=False)
    if end == "kill":
        net.host.run("sh", "-c", f"cp -p /run/history.db* {DATABASE.parent}")
    if disk == "full":
        net.host.run("dd", "if=/dev/zero", f"of={DATABASE.parent}/filler", check=False)
    else:
        net.host.run("mount", "-o", "remount,ro", DATABASE.parent)
    assert "ticket 4711" in scanward.command("history").stdout
    assert "ticket 4711" in scanward.command("why", BANNED).stdout
    assert SCANNER in scanward.command("report").stdout


def test_a_loss_is_on_record_though_the_disk_was_full_to_the_end(scanward, net):
    small_disk(net, "2m")
    scanward.start()
    recorded(scanward, "ready")
    net.host.run("dd", "if=/dev/zero", f"of={DATABASE.parent}/filler", check=False)
    wait_for(lambda: scanward.command("reload") and scanward.counter("history_lost"), "a loss")
    lost_s = time.time()
    scanward.stop()
    assert seconds_of(report(scanward)["complete_since"]) > lost_s
    net.host.run("rm", DATABASE.parent / "filler")
    recorded(scanward.start(), "ready", 2)
    assert seconds_of(report(scanward)["complete_since"]) > lost_s
    assert "the record has gaps" in report(scanward)["conclusion"][0]


def test_a_released_database_opens_whole(scanward, net):
    with contextlib.closing(sqlite3.connect(f"file:{RELEASED}?immutable=1", uri=True)) as db:
        events = [json.loads(line)
                  for line, in db.execute("SELECT json FROM events ORDER BY time, id")]
    assert len(events) > 10
    net.host.make_private(DATABASE.parent)
    net.host.path(DATABASE).write_bytes(RELEASED.read_bytes())
    for _ in "as it was written", "after the daemon has had it":
        assert history(scanward, "--until", "2026-02-01") == events
        assert "ticket 4711" in scanward.command("why", BANNED).stdout
        answer = report(scanward, "--since", "2026-01-01")
        assert (answer["totals"]["scans"], answer["totals"]["suspects"]) == (2, 3)
        assert answer["exposed"][0]["target"] == f"{HOST}:6379/tcp"
        assert answer["complete_since"] == events[0]["time"]
        scanward.start().block(SCANNER6)
        scanward.stop()
    assert history(scanward, SCANNER6)[-1]["reason"] == "manual"
    with database(net) as execute:
        assert net.host.call(execute("SELECT source FROM manual_blocks ORDER BY id").fetchall) == [
            (BANNED,), (SCANNER6,)]
