"""The commands on a history and on files, and whether writing it or a large feed slows blocks."""

import contextlib
import functools
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

from bench.blocking import command, milliseconds
from bench.logs import FORMATS, LINES, packets_of_a_log, write_log
from bench.offline import TOOLS, seconds_of
from bench.scale import MANY, Host, alternating, compare, reserved, scans
from bench.table import Row, paired, ratios
from net.relay import Relay
from tools.program import SCANWARD, installed_paths, wait_for

DATABASE = installed_paths()["State"] / "history.db"
USUAL, EVENTS_A_SOURCE, DAYS = 200_000, 10, 14

# Each with how much longer it may take on ten times the events.
COMMANDS = {"why 240.0.0.7": 1.5, "history 240.0.0.7": 1.5, "history --json": 11, "history": 11,
            "history --csv": 11, "history --event block": 11, "report": 11}

# Evenly over two weeks, so that a report of one week reads them all. Most are suspects.
FILL = f"""
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count),
rows AS (SELECT :now - {DAYS} * 86400000 * (:count - n) / :count AS time,
                n * 7919 % (:count / {EVENTS_A_SOURCE}) AS s, 1 + n * n % 2000 AS port,
                CASE n % 23 WHEN 0 THEN 'scan' WHEN 1 THEN 'block' ELSE 'suspect' END AS event
         FROM numbers)
INSERT INTO events SELECT NULL, time, event, source_text(s), source_bytes(s), 128, NULL, 'masscan',
    port || '/tcp', NULL,
    json_object('time', strftime('%Y-%m-%dT%H:%M:%fZ', time / 1000.0, 'unixepoch'), 'event', event,
                'source', source_text(s), 'reason', 'stateless', 'kind', 'syn', 'interface', 'eth0',
                'targets', json_array('192.0.2.10:' || port || '/tcp'), 'tool', 'masscan',
                'host', 'web1.example.org')
FROM rows
"""


def _fill(count):
    with contextlib.closing(sqlite3.connect(DATABASE)) as db, db:
        db.create_function("source_text", 1, lambda s: f"240.{s >> 16}.{s >> 8 & 255}.{s & 255}")
        db.create_function("source_bytes", 1, lambda s: (0xffff_f000_0000 + s).to_bytes(16, "big"))
        db.execute("PRAGMA cache_size = -500000")
        db.execute(FILL, {"count": count, "now": int(time.time() * 1000)})


def _time_ms(host, *words):
    def run():
        assert host.net.host.spawn(*words, stdout=subprocess.DEVNULL).wait() == 0
    return lambda: milliseconds(run)


def history(rounds):
    week_ago_ms = int((time.time() - 7 * 86400) * 1000)
    floors = {"report": f"SELECT source, count(*) FROM events WHERE time >= {week_ago_ms} "
                        "GROUP BY source",
              "history --json": "SELECT json FROM events ORDER BY time"}
    with contextlib.ExitStack() as stack:
        hosts = {count: Host(stack) for count in (USUAL, 10 * USUAL)}
        for count, host in hosts.items():
            host.daemon.stop()
            host.net.host.call(_fill, count)
        for work, most in COMMANDS.items():
            measures = {count: _time_ms(host, SCANWARD, *work.split())
                        for count, host in hosts.items()}
            if work in floors:
                measures["floor"] = _time_ms(hosts[USUAL], "sqlite3", DATABASE, floors[work])
            times = paired(measures, rounds if most > 10 else 10 * rounds)
            yield Row(work, f"{USUAL:,} events", times[USUAL], "ms")
            yield Row(work, "ten times the events", ratios(times[10 * USUAL], times[USUAL]),
                      most=most)
            if work in floors:
                yield Row(work, "time against sqlite3", ratios(times[USUAL], times["floor"]),
                          most=3)


def reports(rounds):
    """The logs are full of sources that come once, which is a report's worst case."""
    packets = list(packets_of_a_log(LINES))
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in ("ufw", "Zeek", "capture")}
        for name in "ufw", "Zeek":
            write_log(paths[name], FORMATS[name], packets)
        with paths["capture"].open("wb") as file:
            subprocess.run([TOOLS / "capture", "mixed", str(2 * LINES)], stdout=file, check=True)
        for name, path in paths.items():
            seconds = paired({verb: functools.partial(seconds_of, SCANWARD, verb, path)
                              for verb in ("replay", "report")}, rounds)
            yield Row("report FILE, against replay", name,
                      ratios(seconds["report"], seconds["replay"]), most=1.5)


@contextlib.contextmanager
def _locked(host):
    """The writer then waits in SQLite, as it would for a disk."""
    db = host.net.host.call(sqlite3.connect, DATABASE, isolation_level=None)
    host.net.host.call(db.execute, "BEGIN IMMEDIATE")
    yield
    host.net.host.call(db.close)


def _writing(host):
    sources = reserved(100)
    return alternating(lambda verb: command(host.net, verb, sources), "block", "unblock")


def _refreshing(host, lists):
    return alternating(functools.partial(host.net.host.write, "/run/feed"), *lists)


def background(rounds):
    prefixes = [f"{prefix}\n" for prefix in reserved(MANY + 1000, "/25")]
    lists = "".join(prefixes[1000:]), "".join(prefixes[:-1000])
    with contextlib.ExitStack() as stack:
        idle, written, stalled, fed = (Host(stack) for _ in range(4))
        fed.net.host.write("/run/feed", lists[0])
        fed.daemon.configure("[feed large]\nsource = /run/feed\nrefresh = 1s\n")
        fed.daemon.command("reload")
        stack.callback(Relay(fed.daemon).start().close)
        wait_for(lambda: fed.daemon.status()["blocks"] == MANY, "the feed")
        fed.rest()
        turns = paired({
            "idle": lambda: scans(idle),
            "400 events a second": lambda: scans(written, lambda: _writing(written)),
            "the history stalled": lambda: scans(stalled, lambda: _locked(stalled)),
            f"a feed of {MANY:,}, changing": lambda: scans(fed, lambda: _refreshing(fed, lists)),
        }, rounds)
    yield from compare("time to block, beside other work", {
        name: [turn.times_ms for turn in each] for name, each in turns.items()}, most=2)
