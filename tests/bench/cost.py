"""What a detector costs the host that it runs on, against the same host without one."""

import contextlib
import functools
import json
import subprocess
import time
from pathlib import Path

from bench.hosts import (BACKENDS, FLOOR, GLANCES_A_ROUND, NO_DETECTOR, XDP_FLOOR, Unavailable,
                         chosen, host_with, hosts_with)
from bench.offline import TOOLS
from bench.peers import PEERS
from bench.table import Row, paired, ratios
from net.network import HOST
from tools.program import thread_statuses

IDLE_S = 10
# Whose connections, to which port, from how many addresses, and the default's target.
CONNECTIONS = (("of first-time clients to a public port", 80, 4_000_000, 0.96),
               ("of a known client", 8002, 1, 0.96),
               ("of first-time clients to a private port", 8003, 4_000_000, None))
UNCLOAKED = "nflog, cloak = no"


def _stream_gbit(net):
    server = net.host.spawn("iperf3", "-s", "-1", "-p", 8001, "--forceflush",
                            stdout=subprocess.PIPE)
    while "listening" not in server.stdout.readline():
        pass
    client = "iperf3", "-c", HOST, "-p", 8001, "--bytes", "256M", "--affinity", "0,0", "-J"
    result = json.loads(net.outside.run(*client).stdout)
    server.communicate()
    return result["end"]["sum_received"]["bits_per_second"] / 1e9


def _streams_gbit(nets, rounds):
    return paired({name: functools.partial(_stream_gbit, net) for name, net in nets.items()},
                  GLANCES_A_ROUND * rounds)


def _connections_a_second(nets, port, sources, rounds):
    with contextlib.ExitStack() as stack:
        fds = []
        for net in nets.values():
            listener = stack.enter_context(net.host.listen(port, HOST))
            listener.setblocking(True)
            client = stack.enter_context(open(f"/proc/{net.outside.pid}/ns/net"))
            fds += client.fileno(), listener.fileno()
        command = "taskset", "1", TOOLS / "connections", str(sources), *map(str, fds)
        runs = [map(int, subprocess.check_output(command, pass_fds=fds).split())
                for _ in range(2 * rounds)]
    return dict(zip(nets, map(list, zip(*runs))))


def _rows(work, values, unit, least):
    yield Row(work, NO_DETECTOR, values[NO_DETECTOR], unit)
    for name in list(values)[1:]:
        yield Row(work, name, ratios(values[name], values[NO_DETECTOR]),
                  least=least if name == "nflog" else None)
    if "nflog" in values:
        yield Row(work, "cloak = auto, over no", ratios(values["nflog"], values[UNCLOAKED]),
                  least=0.99)


def ordinary(rounds):
    with hosts_with(chosen(*BACKENDS[:3], *PEERS[:2], FLOOR, XDP_FLOOR)) as (hosts, _), \
            host_with("nflog", "drop", "block.cloak=no") as hosts[UNCLOAKED]:
        nets = {name: net for name, (net, _) in hosts.items()}
        yield from _rows("established traffic (iperf3)", _streams_gbit(nets, rounds), "Gbit/s",
                         0.99)
        for net in nets.values():
            net.outside.ip("route add local 100.64.0.0/10 dev lo")
        for work, port, sources, least in CONNECTIONS:
            yield from _rows(f"new connections {work}",
                             _connections_a_second(nets, port, sources, rounds), "/s", least)


def _wake_ups(pid):
    return sum(int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
               for status in thread_statuses(pid))


def _private_kib(pid):
    """What a forked process does not share with its parent."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_"))


def _kernel_mib():
    """What the whole machine's kernel cannot give up, once it has freed what it had put off."""
    time.sleep(3)
    fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(fields[name]) for name in ("SUnreclaim:", "VmallocUsed:", "Percpu:")) / 1024


def idle(_rounds):
    for backend in chosen(*BACKENDS):
        try:
            with host_with(backend) as (_, daemon):
                time.sleep(3)
                before = _wake_ups(daemon.process.pid)
                time.sleep(IDLE_S)
                rate = (_wake_ups(daemon.process.pid) - before) / IDLE_S
                kib = daemon.resident_kib() + _private_kib(daemon.helper())
                yield Row("idle", f"{backend}, resident", [kib / 1024], "MiB", most=16)
                yield Row("idle", f"{backend}, wake-ups", [rate], "/s", most=2)
                with_daemon_mib = _kernel_mib()
                daemon.stop()
                yield Row("idle", f"{backend}, in the kernel", [with_daemon_mib - _kernel_mib()],
                          "MiB", most=24)
        except Unavailable:
            continue
