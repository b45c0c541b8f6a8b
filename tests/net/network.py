"""The network that each test gets, and the verbs for traffic in it.

        outside                              host                            inside
  +----------------------+     +-------------------------------+     +---------------------+
  | gateway   192.0.2.1  |     |           scanward            |     | 10.0.0.10 to .49    |
  | resolver  192.0.2.53 eth0--wan 192.0.2.10      10.0.0.1  lan--eth0                     |
  | neighbour 192.0.2.66 |     |   2001:db8::10  2001:db8:0:1::1     | 2001:db8:0:1::10    |
  | 2001:db8::1, 53, 66  |     |         site firewall         |     |              to ::49|
  +----------------------+     +-------------------------------+     +---------------------+
  and, as if behind the gateway, every address in 198.51.100.0/24, 203.0.113.0/24
  and 2001:db8::/32 outside 2001:db8::/48

Forged floods come from 240.0.0.0/4 and 198.18.0.0/15, and sentinels from 100.64.0.0/10.
"""

import contextlib
import select
import socket
import subprocess

from net.node import Node
from tools.packets import family
from tools.program import FLOOD, PATIENCE_S, SLOW, wait_for

HOST, HOST6 = "192.0.2.10", "2001:db8::10"
GATEWAY, GATEWAY6 = "192.0.2.1", "2001:db8::1"
RESOLVER, RESOLVER6 = "192.0.2.53", "2001:db8::53"
NEIGHBOUR, NEIGHBOUR6 = "192.0.2.66", "2001:db8::66"
BYSTANDER, BYSTANDER6 = "198.51.100.250", "2001:db8:b::250"
SCANNER, SCANNER6 = "203.0.113.66", "2001:db8:1::5"
INSIDE = [f"10.0.0.{n}" for n in range(10, 50)]
INSIDE6 = [f"2001:db8:0:1::{n}" for n in range(10, 50)]
SILENT = "10.0.0.200"

OUTSIDE_MAC, WAN_MAC, LAN_MAC, INSIDE_MAC = (f"02:00:00:00:00:0{n}" for n in range(1, 5))

PUBLIC_PORTS = [25, 53, 80, 110, 123, 143, 443, 465, 587, 853, 993, 995]

# Rounds a second, in each of which every scan that is hidden in a flood sends one probe.
SCAN_RATE = 100

# Nothing listens on these, and the site firewall drops them.
CLOSED = range(601, 621)

SITE_FIREWALL = """
table inet site {
    set services {
        type inet_service; flags interval
        elements = { 21, 22, 80, 443, 5060, 6881, 8000-8099, 50000-50049 }
    }
    chain permitted {
        ct state established,related accept
        ct state invalid drop
        meta l4proto { tcp, udp } th dport @services accept
        icmp type echo-request accept
        icmpv6 type echo-request accept
    }
    chain input {
        type filter hook input priority filter; policy drop
        iif lo accept
        icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
        jump permitted
    }
    chain forward {
        type filter hook forward priority filter; policy drop
        jump permitted
        iifname lan accept
        ct status dnat accept
    }
}
"""

# The "strict" firewall has this as well: the host may answer, and open nothing.
OUTPUT_FIREWALL = """
table inet site {
    chain output {
        type filter hook output priority filter; policy drop
        ct state established,related accept
        oif lo accept
        meta l4proto ipv6-icmp accept
    }
}
"""

# The "nat" firewall has this as well, as a container host does.
SITE_NAT = """
table ip nat {
    chain prerouting {
        type nat hook prerouting priority dstnat
        tcp dport 8443 dnat to 10.0.0.11:443
        tcp dport 30000-30009 dnat to 10.0.0.10
    }
    chain postrouting {
        type nat hook postrouting priority srcnat
        ip saddr 10.0.0.0/24 oifname wan masquerade
    }
}
"""


def host_for(source):
    """The host's address in the family of `source`."""
    return HOST6 if ":" in source else HOST


class Session:
    """Both ends of a TCP connection."""

    def __init__(self, client, server):
        self.client, self.server = client, server

    def talk(self, server_first=False):
        """Fails unless data passes both ways."""
        ends = (self.server, self.client) if server_first else (self.client, self.server)
        for sender, receiver in ends, ends[::-1]:
            sender.sendall(b"?")
            assert receiver.recv(1) == b"?"

    def close(self):
        self.client.close()
        self.server.close()


class Network:
    def __init__(self, firewall="drop"):
        self.firewall = firewall
        self.outside = Node(OUTSIDE_MAC, WAN_MAC)
        self.host = Node()
        self.inside = Node(INSIDE_MAC, LAN_MAC)

        self.host.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
        # With the same index at both ends, the kernel takes up to a second to notice the carrier.
        self.host.ip(
            f"link add wan index 101 address {WAN_MAC} type veth"
            f" peer eth0 index 102 address {OUTSIDE_MAC} netns {self.outside.pid}",
            f"link add lan index 103 address {LAN_MAC} type veth"
            f" peer eth0 index 104 address {INSIDE_MAC} netns {self.inside.pid}",
            *_up("wan", [HOST, HOST6]), *_up("lan", ["10.0.0.1", "2001:db8:0:1::1"]),
            f"route add default via {GATEWAY}", f"route add default via {GATEWAY6}")
        self.outside.ip(
            *_up("eth0", [GATEWAY, RESOLVER, NEIGHBOUR, GATEWAY6, RESOLVER6, NEIGHBOUR6]),
            "route add local 198.51.100.0/24 dev lo", "route add local 203.0.113.0/24 dev lo",
            "route add local 2001:db8::/32 dev lo", "route add throw 2001:db8::/48 table local",
            f"route add 10.0.0.0/24 via {HOST}", f"route add 2001:db8:0:1::/64 via {HOST6}")
        self.inside.ip(
            *_up("eth0", INSIDE + INSIDE6),
            "route add default via 10.0.0.1", "route add default via 2001:db8:0:1::1")
        if firewall != "none":
            extras = {"strict": OUTPUT_FIREWALL, "nat": SITE_NAT}
            self.host.nft(SITE_FIREWALL + extras.get(firewall, ""))
        self.host.write("/etc/resolv.conf", f"nameserver {RESOLVER}\nnameserver {RESOLVER6}\n")

    def close(self):
        for node in self.outside, self.host, self.inside:
            node.close()

    def publish(self, pairs):
        """1:1 NAT, from new addresses of the host's to inside ones."""
        self.host.ip(*(f"address add {public}/24 dev wan" for public in pairs))
        elements = ", ".join(f"{public} : {inside}" for public, inside in pairs.items())
        self.host.nft(f"""table ip nat {{ chain prerouting {{
            type nat hook prerouting priority dstnat; dnat to ip daddr map {{ {elements} }}
        }}; }}""")

    def add_silent_host(self):
        """The host forwards to SILENT, and nothing ever comes back."""
        self.host.ip(f"neighbour add {SILENT} lladdr 02:00:00:00:00:99 dev lan")

    def accept_xdp_frames(self):
        """Without GRO, a veth drops what its peer's XDP program sends."""
        self.outside.run("ethtool", "--features", "eth0", "gro", "on")

    def node_of(self, address):
        if address in (HOST, HOST6):
            return self.host
        return self.inside if address.startswith(("10.", "2001:db8:0:1:")) else self.outside

    def dial(self, source, target, port):
        """Sends a SYN from a real socket, and returns that without waiting."""
        client = self.node_of(source).bind(source)
        client.setblocking(False)
        client.connect_ex((target, port))
        client.settimeout(PATIENCE_S)
        return client

    def connect(self, source, listener, target=None, port=None):
        """Returns a working Session, or fails. By default it dials the host at listener's port."""
        client = self.dial(source, target or host_for(source), port or listener.getsockname()[1])
        while True:
            try:
                server, peer = listener.accept()
            except socket.timeout:
                raise AssertionError(f"{source} cannot connect to {listener}") from None
            if peer[1] == client.getsockname()[1]:
                break
            server.close()
        session = Session(client, self.host.adopt(server))
        session.talk()
        return session

    def is_shut_out(self, source, listener, target=None, port=None):
        """Whether a SYN is still unanswered when a bystander, who dialled later, is through."""
        target, port = target or host_for(source), port or listener.getsockname()[1]
        with self.dial(source, target, port) as client:
            self.connect(BYSTANDER6 if ":" in source else BYSTANDER, listener, target, port).close()
            return not select.select([], [client], [], 0)[1]

    def exchange(self, client, server, target=None):
        """Fails unless a datagram from one UDP socket to the other, and its answer, arrive."""
        client.sendto(b"?", (target or host_for(client.getsockname()[0]), server.getsockname()[1]))
        question, peer = server.recvfrom(16)
        server.sendto(question, peer)
        assert client.recv(16) == b"?"

    def nmap(self, source, *options, targets=None, ports=CLOSED):
        """Scans the host, or `targets`, once and without lingering over silent ports."""
        words = ["-6"] if family(source) == socket.AF_INET6 else ["--send-ip"]
        if "-sn" not in options:
            words += ["-Pn", "-p", ",".join(map(str, ports))]
        return self.node_of(source).run(
            "nmap", "-n", "-e", "eth0", "-S", source, "--disable-arp-ping", "--max-retries=0",
            "--min-rate=500", "--initial-rtt-timeout=100ms", "--max-rtt-timeout=100ms",
            *words, *options, *(targets or [host_for(source)])).stdout

    @contextlib.contextmanager
    def flooding(self, *options, target=HOST):
        """Floods from outside until the block ends. The options are those of tests/tools/flood."""
        received = self.host.path("/sys/class/net/wan/statistics/rx_packets")
        before = int(received.read_text())
        process = self.outside.spawn(*_flood(options, target), stdout=subprocess.PIPE)
        wait_for(lambda: int(received.read_text()) > before + 2000 / SLOW, "the flood to begin")
        yield
        assert process.poll() is None, "the flood ended early"
        process.terminate()
        assert process.wait(PATIENCE_S) == 0

    def flood(self, count, *options, target=HOST):
        """Sends `count` packets from outside."""
        result = self.outside.run(*_flood(["--count", count, *options], target), seconds=130 * SLOW)
        assert f"packets={count} " in result.stdout


def scan_start(number):
    """The round in which a scan that is hidden in a flood begins, as in tests/tools/flood.c."""
    return 300 + 5 * number


def _flood(options, target):
    return [FLOOD, "--interface", "eth0", "--mac", WAN_MAC, "--seconds", min(int(120 * SLOW), 3600),
            *options, target]


def _up(interface, addresses):
    yield "link set lo up"
    yield f"link set {interface} up"
    for address in addresses:
        yield f"address add {address}/{'64 nodad' if ':' in address else 24} dev {interface}"
