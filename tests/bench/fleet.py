"""A real member among a thousand simulated ones, on a real server."""

import contextlib
import itertools
import random
import resource
import selectors
import ssl
import threading
import time
from pathlib import Path

from bench.table import Row, percentile
from net.fleet import FOLDER, Fleet, has_fleet, sighting
from tools.program import installed_paths, wait_for

MEMBERS, SOURCES_A_DAY, SAMPLES_A_ROUND, LONGEST_WAIT_S = 1000, 1_000_000, 100, 900
GAP_S = 86400 / SOURCES_A_DAY


def _source(number):
    return f"{240 + (number >> 24)}.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"


def _peak_mib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _cpu_s(process):
    return time.clock_gettime(~process.pid << 3 | 2)


def _held(member):
    return sum(row["scans"] + row["suspects"] for row in member.fleet_status().get("members", []))


def _await_all(member):
    """The relay walks all that it holds for each answer, so it is not asked often."""
    began = time.monotonic()
    while not (member.fleet_status().get("connected") and _held(member) >= SOURCES_A_DAY):
        time.sleep(0.05 + (time.monotonic() - began) / 20)


class Listeners:
    """Reads all that the simulated members are sent. They send under its lock."""

    def __init__(self, clients):
        self.lock, self._done = threading.Lock(), False
        self._selector = selectors.DefaultSelector()
        for client in clients:
            client.socket.sendall(b"SUB live.> 2\r\n")
            client.socket.setblocking(False)
            self._selector.register(client.socket, selectors.EVENT_READ)
        self._thread = threading.Thread(target=self._read)
        self._thread.start()

    def _read(self):
        while not self._done:
            for key, _ in self._selector.select(0.1):
                with self.lock, contextlib.suppress(ssl.SSLWantReadError):
                    data = key.fileobj.recv(65536)
                    assert data, "the server has dropped a member"
                    if b"PING\r\n" in data:
                        key.fileobj.sendall(b"PONG\r\n")

    def close(self):
        self._done = True
        self._thread.join()


def _fill(fleet, names):
    """A day's sources, each from one member."""
    numbers = itertools.count()
    for name in names:
        client = fleet.client(name).await_accepted()
        for number in itertools.islice(numbers, SOURCES_A_DAY // MEMBERS - 1):
            client.send(f"fleet.suspect.{client.id}", sighting(_source(number), service="23/tcp"))
        assert "seq" in client.report(_source(next(numbers)), "suspect")
        client.close()


def _catch_up(work, what, member, server):
    began, cpu_s = time.monotonic(), _cpu_s(server)
    member.relay.start()
    _await_all(member)
    return Row(work, what, [time.monotonic() - began], "s",
               note=f"CPU: the server {_cpu_s(server) - cpu_s:.2f} s, "
                    f"the relay {_cpu_s(member.relay.process):.2f} s")


def _delay_ms(member, listeners, pair, source):
    """From the second member's sending to the block's event, which follows the block."""
    for client in pair:
        time.sleep(GAP_S)
        with listeners.lock:
            began = time.monotonic()
            client.send(f"fleet.scan.{client.id}", sighting(source))
    while not member.events("block", source=source):
        assert time.monotonic() < began + LONGEST_WAIT_S
        time.sleep(0.001)
    return 1000 * (time.monotonic() - began)


def fleet(rounds):
    work = f"a fleet of {MEMBERS:,}"
    if not has_fleet():
        yield Row(work, "", [], note="needs libnats and nats-server")
        return
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * MEMBERS, 4 * MEMBERS))
    names, chance = [f"m{n}" for n in range(MEMBERS)], random.Random(1)
    with contextlib.closing(Fleet("nflog")) as fleet:
        for name in *names, "real":
            fleet.admin("add", name)
        fleet.start_server()
        server = fleet.servers[0]
        member = fleet.member("real")
        member.relay.stop()
        _fill(fleet, names)

        yield _catch_up(work, f"catching up on {SOURCES_A_DAY:,}", member, server)
        wait_for(member.net.host.path(f"{installed_paths()['State']}-relay/fleet").exists,
                 "the snapshot")
        member.relay.stop()
        yield _catch_up(work, "the same after a restart", member, server)

        clients = [fleet.client(name).await_accepted() for name in names]
        with contextlib.closing(Listeners(clients)) as listeners:
            wait_for(lambda: member.fleet_status()["connected"], "the member")
            began, cpu_s = time.monotonic(), _cpu_s(server)
            delays = [_delay_ms(member, listeners, chance.sample(clients, 2),
                                _source(SOURCES_A_DAY + n))
                      for n in range(rounds * SAMPLES_A_ROUND)]
            cpu_s, seconds = _cpu_s(server) - cpu_s, time.monotonic() - began
        yield Row(work, "evidence to block", delays, "ms")
        yield Row(work, "99th percentile", [percentile(delays, 99)], "ms", most=1000)
        yield Row(work, "a member's relay, resident", [_peak_mib(member.relay.process)], "MiB",
                  most=64, note=f"its daemon: {_peak_mib(member.process):.0f} MiB")
        yield Row(work, "the server's CPU for a delivery",
                  [1e6 * cpu_s / (2 * len(delays) * MEMBERS)], "µs",
                  note=f"{100 * cpu_s / seconds:.0f}% of a core")
        store = fleet.node.path(f"{FOLDER}/nats-server.store")
        size = sum(path.stat().st_size for path in store.rglob("*"))
        yield Row(work, "the server, resident", [_peak_mib(server)], "MiB",
                  note=f"its store: {size >> 20} MiB")
