"""What the relay hands the daemon, for tests without one; and what the kernel makes of it."""

import errno
import os
import socket
import struct

from tools.packets import packed

NETLINK_NETFILTER, FAMILY_INET = 12, 1
REQUEST, NESTED, ERROR = 0x1, 0x8000, 2
GET_ELEMENT, GET_GENERATION = 10 << 8 | 13, 10 << 8 | 16

# The daemon takes a time in the future for now.
JUST_NOW_MS = 1 << 40


def ask(daemon, *lines):
    with daemon.dial() as sock, sock.makefile("rb") as reply:
        sock.sendall("".join(f"{line}\n" for line in lines).encode())
        sock.shutdown(socket.SHUT_WR)
        answer = reply.read()
    assert answer.startswith(b"0"), answer


def offer_feed(daemon, name, entries):
    """Returns before the entries are in force."""
    ask(daemon, "relay-list", f"feed-{name}", *entries)


def offer_quorum(daemon, sources, extent="some"):
    ask(daemon, "relay-fleet", extent,
        *(f"{source} {JUST_NOW_MS} {JUST_NOW_MS} one,two" for source in sources))


def attribute(kind, value):
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def nest(kind, *attributes):
    return attribute(kind | NESTED, b"".join(attributes))


def message(kind, flags, family, *attributes):
    body = bytes([family, 0, 0, 0]) + b"".join(attributes)
    return struct.pack("IHHII", 16 + len(body), kind, REQUEST | flags, 0, 0) + body


class Kernel:
    """Asks nftables directly, since nft reads whole sets first."""

    def __init__(self, node):
        self.netlink = node.open_socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)

    def holds(self, name, address):
        self.netlink.send(message(
            GET_ELEMENT, 0, FAMILY_INET, attribute(1, b"scanward\0"),
            attribute(2, f"{name}\0".encode()),
            nest(3, nest(1, nest(1, attribute(1, packed(address)))))))
        kind, status = struct.unpack_from("4xH10xi", self.netlink.recv(4096))
        assert kind != ERROR or status == -errno.ENOENT, os.strerror(-status)
        return kind != ERROR

    def transactions(self):
        """How many there have been."""
        self.netlink.send(message(GET_GENERATION, 0, 0))
        return struct.unpack_from("!24xI", self.netlink.recv(4096))[0]
