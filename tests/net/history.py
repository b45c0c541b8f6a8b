"""Reading the history of the daemon on the test network."""

import contextlib
import functools
import json
import sqlite3
import time
from datetime import datetime

from tools.program import installed_paths, wait_for

DATABASE = installed_paths()["State"] / "history.db"
DAY_S = 86400


def history(daemon, *words):
    output = daemon.command("history", "--json", *words, check=False).stdout
    return [json.loads(line) for line in output.splitlines()]


def as_printed(events):
    """In a fixed order, and without those that only the history keeps."""
    return sorted((each for each in events if each["event"] not in ("reached", "cloaked")), key=str)


def recorded(daemon, name, count=1):
    """Waits until the history has so many events of that name, and returns them."""
    def found():
        events = [event for event in history(daemon) if event["event"] == name]
        return len(events) >= count and events
    return wait_for(found, f"{count} {name} in the history")


def report(daemon, *words):
    return json.loads(daemon.command("report", "--json", *words).stdout)


@contextlib.contextmanager
def database(net, path=DATABASE):
    db = net.host.call(sqlite3.connect, path, isolation_level=None)
    yield functools.partial(net.host.call, db.execute)
    net.host.call(db.close)


def trouble(daemon):
    return "".join(daemon.status()["troubles"])


def strangers(count, first=0):
    return [f"198.{18 + n % 2}.{n // 2 % 256}.{1 + n // 512}" for n in range(first, first + count)]


def seconds_of(text):
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def add_suspects(net, days, each_day):
    """At a constant rate up to now, and before all that the file has."""
    count, now_ms = days * each_day, int(time.time() * 1000)
    with database(net) as execute:
        execute("BEGIN")
        for n, source in enumerate(strangers(count)):
            address = bytes([0] * 10 + [255, 255, *map(int, source.split("."))])
            execute("INSERT INTO events VALUES (?, ?, 'suspect', ?, ?, 128, NULL, NULL, '23/tcp', "
                    "NULL, ?)", [n - count, now_ms - (count - n) * DAY_S * 1000 // each_day, source,
                                 address, json.dumps({"event": "suspect", "zone": "x" * 200})])
        execute("COMMIT")
