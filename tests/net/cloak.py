"""What the tests of the cloak share: a server with nine open ports, and ways to look for them."""

import itertools
import json
import re
import select
import socket
import struct
import subprocess

from net.network import BYSTANDER, HOST, INSIDE, INSIDE6, WAN_MAC, host_for
from tools.packets import TCP, connects, tcp
from tools.program import PATIENCE_S, wait_for

PUBLIC, PRIVATE = {80, 443}, {21, 22, 8000, 8008, 8009, 8080, 8081}
CHOSEN = "22,8000,8080"
# The least time after which a SYN counts as a repeat, and a little more.
REPEAT_S = 0.7
WINDOWS_OPTIONS = bytes.fromhex("020405b4 01030308 01010402")
SYN_ACK, EVERY_PROTOCOL = 0x12, 3
NOBODYS_MAC = "02:00:00:00:00:99"

_source_ports = itertools.cycle(range(10000, 30000))


def serve(net, where, ports=PUBLIC | PRIVATE):
    """Listeners by port: "local" on the host, or "dnat" behind it."""
    if where == "dnat":
        listed = ", ".join(map(str, ports))
        net.host.nft(f"""table inet nat {{ chain in {{ type nat hook prerouting priority dstnat
            tcp dport {{ {listed} }} dnat ip to {INSIDE[0]}
            tcp dport {{ {listed} }} dnat ip6 to {INSIDE6[0]}
        }}; }}""")
    return {port: (net.host if where == "local" else net.inside).listen(port) for port in ports}


def syns_sent(client):
    """From tcpi_total_retrans, for a socket that has connected."""
    info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)
    return 1 + struct.unpack_from("I", info, 100)[0]


def syns_needed(net, sources, ports, target=None):
    """Connects from each source to each port at once. Returns the numbers of SYNs that it took."""
    clients = [net.dial(source, target or host_for(source), port)
               for source in sources for port in ports]
    for client in clients:
        poller = select.poll()
        poller.register(client, select.POLLOUT)
        assert poller.poll(1000 * PATIENCE_S) and client.getpeername()
    return {syns_sent(client) for client in clients}


def await_cloak(daemon, source):
    """The daemon tells the kernel before it answers the next command."""
    wait_for(lambda: '"cloaked":"' in daemon.command("why", "--json", source).stdout,
             f"{source} to be cloaked")


def make_suspect(daemon, source):
    daemon.net.outside.send(connects(source, host_for(source), [601, 1601, 2601]))
    await_cloak(daemon, source)


def answers(net, packets):
    """Sends SYNs, and returns (port, "open" or "closed") for each answer, or (0, "error").

    Port 80 of the last one's target must be open: its answer to a later SYN shows that all are in.
    """
    packets = list(packets)
    v4 = packets[0][0] >> 4 == 4
    family, source, target = ((socket.AF_INET, slice(12, 16), slice(16, 20)) if v4
                              else (socket.AF_INET6, slice(8, 24), slice(24, 40)))
    sources, last_port, found = {packet[source] for packet in packets}, next(_source_ports), set()
    last = tcp(*(socket.inet_ntop(family, packets[-1][end]) for end in (source, target)), 80,
               sport=last_port)
    with net.outside.open_socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0) as wire:
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        wire.bind(("eth0", EVERY_PROTOCOL))
        net.outside.send([*packets, last])
        while True:
            packet = wire.recv(128)
            if packet[target] not in sources:
                continue
            protocol, header = (packet[9], packet[20:]) if v4 else (packet[6], packet[40:])
            port, client_port = struct.unpack_from("!HH", header)
            if protocol != TCP:
                found.add((0, "error"))
            elif client_port == last_port:
                return found
            else:
                found.add((port, "open" if header[13] == SYN_ACK else "closed"))


def windows_like(sources, ports):
    return [tcp(source, host_for(source), port, syn_options=WINDOWS_OPTIONS)
            for source, port in zip(sources, ports)]


class Scan:
    """A real scanner, which runs beside the others until it is asked for its result."""

    def __init__(self, node, *command):
        self._node = node
        self._process = node.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def finish(self):
        def has_ended():
            # masscan ends only when another frame has passed.
            self._node.send([tcp(BYSTANDER, HOST, 9)], to=NOBODYS_MAC)
            return self._process.poll() is not None
        wait_for(has_ended, "the scan to end", 4 * PATIENCE_S)
        output, errors = self._process.communicate()
        assert self._process.returncode == 0, errors
        return output

    def found(self):
        return set(map(int, re.findall(r"^(\d+)/tcp +open ", self.finish(), re.M)))


class StatelessScan(Scan):
    """It has found every port whose SYN-ACK reaches it. On a busy machine, its own output lacks
    those that came before it had begun to listen."""

    def __init__(self, node, source, *command):
        self._table = f"ip answers_{source}"
        node.nft(f"""table {self._table} {{
            set ports {{ type inet_service; flags dynamic; }}
            chain in {{ type filter hook prerouting priority raw
                ip daddr {source} tcp flags & (syn | ack) == syn | ack add @ports {{ tcp sport }}
            }}
        }}""")
        super().__init__(node, *command)

    def found(self):
        self.finish()
        listing = json.loads(self._node.run("nft", "-j", f"list set {self._table} ports").stdout)
        return set(listing["nftables"][1]["set"].get("elem", []))


def nmap(net, source, *options, target=None):
    """With its own timing and retries."""
    return Scan(net.outside, "nmap", "-n", "-Pn", "-e", "eth0", "-S", source,
                *["-6"] * (":" in source), *options, target or host_for(source))


def masscan(net, source):
    node = net.node_of(source)
    return StatelessScan(node, source, "masscan", HOST, "-p", CHOSEN + ",80", "-e", "eth0",
                         "--source-ip", source, "--router-mac", node.router_mac, "--wait", 1)


def zmap(net, source, port):
    """For a single address, ZMap 2.1 aborts with some of its random seeds."""
    return StatelessScan(net.outside, source, "zmap", "--config", "/dev/null", "--interface",
                         "eth0", "--source-ip", source, "--gateway-mac", WAN_MAC, "--target-port",
                         port, "--cooldown-time", 1, "--seed", 1, f"{HOST}/32")
