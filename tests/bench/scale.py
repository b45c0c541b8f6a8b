"""Whether blocking stays as quick on a host with very many blocks, routes or connections."""

import contextlib
import functools
import ipaddress
import itertools
import os
import socket
import statistics
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.blocking import LONGEST_WAIT_S, command, milliseconds
from bench.hosts import host_with
from bench.table import Row, number, paired, ratios
from net.network import CLOSED, GATEWAY, HOST
from net.offers import Kernel, attribute, message, nest
from tools.packets import TCP, packed, syns
from tools.program import stat_fields, wait_for

FEW, MANY, ROUTES = 100, 100_000, 500_000
# A host's turn ends after so many samples, or with the one that passes this time.
SAMPLES_A_TURN, TURN_S = 20, 3
SCAN_GAP_S, CHANGE_GAP_S, POLL_S = 0.1, 0.25, 0.0001
ONE_ADDRESS, ONE_PREFIX = "198.51.100.7", "203.0.113.0/25"

CREATE, NEW_FLOW = 0x400, 1 << 8
SEEN_REPLY, ASSURED, CONFIRMED, ESTABLISHED = 0x2, 0x4, 0x8, 3


def reserved(count, suffix=""):
    """One address in each of so many /24s of 240.0.0.0/4."""
    return [f"{240 + (n >> 16)}.{n >> 8 & 255}.{n & 255}.0{suffix}" for n in range(count)]


@functools.cache
def _flows():
    """Batches of requests that each make conntrack know one established TCP connection."""
    def direction(kind, source, target, ports):
        return nest(kind, nest(1, attribute(1, packed(source)), attribute(2, packed(target))),
                    nest(2, attribute(1, bytes([TCP])),
                         *(attribute(n, struct.pack("!H", port))
                           for n, port in enumerate(ports, 2))))

    status = attribute(3, struct.pack("!I", SEEN_REPLY | ASSURED | CONFIRMED))
    state = nest(4, nest(1, attribute(1, bytes([ESTABLISHED]))))
    timeout = attribute(7, struct.pack("!I", 600))
    flows = [message(NEW_FLOW, CREATE, socket.AF_INET, direction(1, client, HOST, (40000, 443)),
                     direction(2, HOST, client, (443, 40000)), status, state, timeout)
             for client in reserved(MANY)]
    return [b"".join(flows[n:n + 500]) for n in range(0, MANY, 500)]


class Host:
    def __init__(self, stack, backend="nflog"):
        self.net, self.daemon = stack.enter_context(host_with(backend))
        self.kernel = Kernel(self.net.host)
        self._scanners = itertools.count()

    def cpu_s(self):
        """Of the daemon's threads, and of the loads of its rules."""
        fields = stat_fields(self.daemon.helper())
        process_clock = ~self.daemon.process.pid << 3 | 2
        return (time.clock_gettime(process_clock) +
                (int(fields[16]) + int(fields[17])) / os.sysconf("SC_CLK_TCK"))

    def rest(self):
        """Waits until the daemon has done what it had put off, which would slow the next host."""
        def is_idle():
            before_s = self.cpu_s()
            time.sleep(0.1)
            return self.cpu_s() - before_s < 0.005
        wait_for(is_idle, "the daemon to be idle", LONGEST_WAIT_S)

    def begin_scan(self):
        """Sends all but the deciding probe of a new scanner. Returns its address and that probe."""
        n = next(self._scanners)
        source = str(ipaddress.ip_address("198.18.0.1") + 256 * (n % 512) + n // 512)
        *first, deciding = syns(source, HOST, CLOSED[:10])
        self.net.outside.send(first)
        return source, deciding

    def finish_scan(self, source, deciding):
        """Returns when the kernel's set has the source."""
        deadline = time.monotonic() + LONGEST_WAIT_S
        self.net.outside.send([deciding])
        while time.monotonic() < deadline:
            if self.kernel.holds("blocked4", source):
                return
            time.sleep(POLL_S)
        raise AssertionError(f"{source} was not blocked")

    def time_to_block_ms(self, in_a_row):
        """For the last of so many scans, each decided as soon as the one before is blocked."""
        scans = [self.begin_scan() for _ in range(in_a_row)]
        time.sleep(SCAN_GAP_S)
        return [milliseconds(self.finish_scan, *scan) for scan in scans][-1]

    def add_routes(self):
        self.daemon.stop()
        self.net.host.run("ip", "-batch", "-", seconds=LONGEST_WAIT_S, input="".join(
            f"route add {prefix} via {GATEWAY} proto bgp\n" for prefix in reserved(ROUTES, "/24")))
        self.daemon.start()

    @contextlib.contextmanager
    def flapping_route(self):
        ip = self.net.host.spawn("ip", "-batch", "-", stdin=subprocess.PIPE)
        with alternating(lambda verb: print(f"route {verb} 10.9.0.0/24 via 10.0.0.10",
                                            file=ip.stdin, flush=True), "add", "delete"):
            yield
        ip.stdin.close()
        assert ip.wait() == 0

    def changing_prefix(self):
        return alternating(lambda verb: command(self.net, verb, [ONE_PREFIX]), "block", "unblock")

    @contextlib.contextmanager
    def connections(self):
        """Only for one turn: all namespaces share conntrack's table, and would be slowed too."""
        for batch in _flows():
            self.kernel.netlink.send(batch)
        assert self.net.host.read_sysctl("netfilter/nf_conntrack_count") >= MANY, \
            "conntrack has no room: raise net.netfilter.nf_conntrack_max"
        yield
        self.net.host.forget_flows()


@contextlib.contextmanager
def alternating(change, do, undo):
    """Calls change(do) and change(undo) in turn, in the background."""
    done = threading.Event()

    def alternate():
        while not done.is_set():
            for verb in do, undo:
                change(verb)
                done.wait(CHANGE_GAP_S)

    with ThreadPoolExecutor(1) as background:
        changes = background.submit(alternate)
        try:
            yield
        finally:
            done.set()
        changes.result()


def _samples(measure):
    samples, deadline = [], time.monotonic() + TURN_S
    while len(samples) < SAMPLES_A_TURN and time.monotonic() < deadline:
        samples.append(measure())
    return samples


@dataclass
class Turn:
    times_ms: list
    cpu_percent: float


def scans(host, meanwhile=contextlib.nullcontext, in_a_row=1):
    with meanwhile():
        began, cpu_s = time.monotonic(), host.cpu_s()
        times_ms = _samples(lambda: host.time_to_block_ms(in_a_row))
        turn = Turn(times_ms, 100 * (host.cpu_s() - cpu_s) / (time.monotonic() - began))
    host.rest()
    return turn


def compare(work, turns_ms, most):
    """The first of `turns_ms` is the baseline. Each has a list of times for every round."""
    baseline = None
    for name, turns in turns_ms.items():
        medians = [statistics.median(times) for times in turns]
        slowest = f"slowest {number(max(map(max, turns)))} ms"
        if baseline:
            yield Row(work, name, ratios(medians, baseline), most=most,
                      note=f"{number(statistics.median(medians))} ms, {slowest}")
        else:
            baseline = medians
            yield Row(work, name, medians, "ms", note=slowest)


def busy(rounds):
    with contextlib.ExitStack() as stack:
        idle, blocker, router, server = hosts = [Host(stack) for _ in range(4)]
        command(blocker.net, "block 1d", reserved(MANY, "/25"))
        router.add_routes()
        for host in hosts:
            host.rest()
        turns = paired({
            "idle": lambda: scans(idle),
            "idle, a second scan": lambda: scans(idle, in_a_row=2),
            f"{MANY:,} prefix blocks": lambda: scans(blocker),
            "the same, one changing": lambda: scans(blocker, blocker.changing_prefix),
            f"{ROUTES:,} routes, one flapping": lambda: scans(router, router.flapping_route),
            f"{MANY:,} conntrack entries": lambda: scans(server, server.connections),
            "the same, a second scan": lambda: scans(server, server.connections, in_a_row=2),
        }, rounds)
    yield from compare("time to block", {name: [turn.times_ms for turn in each]
                                         for name, each in turns.items()}, most=5)
    for name, each in turns.items():
        yield Row("the daemon's CPU meanwhile", name, [turn.cpu_percent for turn in each], "%")


def _changes(host, source):
    """The times to block `source`, to unblock it, and of the daemon's CPU for both."""
    def change():
        cpu_s = host.cpu_s()
        times_ms = [milliseconds(command, host.net, verb, [source])
                    for verb in ("block", "unblock")]
        host.rest()
        return *times_ms, 1000 * (host.cpu_s() - cpu_s)
    return list(zip(*_samples(change)))


def changes(rounds):
    for kind, source, suffix in ("address", ONE_ADDRESS, ""), ("prefix", ONE_PREFIX, "/25"):
        with contextlib.ExitStack() as stack:
            measures = {}
            for count in FEW, MANY:
                host = Host(stack)
                command(host.net, "block 1d", reserved(count, suffix))
                host.rest()
                measures[f"among {count:,}"] = functools.partial(_changes, host, source)
            turns = paired(measures, rounds)
        for index, work in enumerate([f"blocking one {kind}", f"unblocking one {kind}",
                                      f"the daemon's CPU for both, {kind}"]):
            yield from compare(work, {name: [turn[index] for turn in each]
                                      for name, each in turns.items()}, most=2)
