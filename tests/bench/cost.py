"""What a detector costs the host that it runs on, against the same host without one."""

import json
import subprocess
import time

from bench.hosts import (BACKENDS, FLOOR, GLANCES_A_ROUND, XDP_FLOOR, Unavailable, chosen, compare,
                         host_with)
from bench.offline import TOOLS
from bench.peers import PEERS
from bench.table import Row
from net.network import HOST
from tools.program import thread_statuses

IDLE_S = 10


def _stream_gbit(net, _detector):
    server = net.host.spawn("iperf3", "-s", "-1", "-p", 8001, "--forceflush",
                            stdout=subprocess.PIPE)
    while "listening" not in server.stdout.readline():
        pass
    client = "iperf3", "-c", HOST, "-p", 8001, "--bytes", "256M", "--affinity", "0,0", "-J"
    result = json.loads(net.outside.run(*client).stdout)
    server.communicate()
    return result["end"]["sum_received"]["bits_per_second"] / 1e9


def _connections_a_second(net, _detector):
    with net.host.listen(8002, HOST) as listener, open(f"/proc/{net.outside.pid}/ns/net") as client:
        listener.setblocking(True)
        fds = client.fileno(), listener.fileno()
        command = "taskset", "1", TOOLS / "connections", *map(str, fds)
        return int(subprocess.check_output(command, pass_fds=fds))


def ordinary(rounds):
    detectors = chosen(*BACKENDS[:3], *PEERS[:2], FLOOR, XDP_FLOOR)
    least = dict.fromkeys(BACKENDS, 0.97)
    yield from compare("established traffic (iperf3)", detectors, _stream_gbit, "Gbit/s",
                       GLANCES_A_ROUND * rounds, least=least)
    yield from compare("new connections to an open port", detectors, _connections_a_second, "/s",
                       4 * GLANCES_A_ROUND * rounds, least={"nflog": 0.97, "xdp": 0.95})


def _wake_ups(pid):
    return sum(int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
               for status in thread_statuses(pid))


def idle(_rounds):
    for backend in chosen(*BACKENDS):
        try:
            with host_with(backend) as (_, daemon):
                time.sleep(3)
                before = _wake_ups(daemon.process.pid)
                time.sleep(IDLE_S)
                rate = (_wake_ups(daemon.process.pid) - before) / IDLE_S
                yield Row("idle", f"{backend}, resident", [daemon.resident_kib() / 1024], "MiB",
                          most=16)
                yield Row("idle", f"{backend}, wake-ups", [rate], "/s", most=2)
        except Unavailable:
            continue
