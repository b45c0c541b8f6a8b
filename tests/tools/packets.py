"""Builds IPv4 and IPv6 packets as bytes, to send or to put in a capture file.

Addresses are text, and decide the family. Every builder passes further keywords on to ip().
"""

import socket
import struct

ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
HOP_BY_HOP, FRAGMENT, DESTINATION_OPTIONS = 0, 44, 60

TCP_FLAGS = "FSRPAU"
# MSS, SACK permitted and window scale: what a real stack puts in a SYN.
STACK_OPTIONS = bytes.fromhex("020405b4 01010402 01030307")
MSS_ONLY = STACK_OPTIONS[:4]


def family(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def packed(address):
    return socket.inet_pton(family(address), address)


def checksum(data):
    """RFC 1071. Modulo 65535, a number equals the sum of its 16-bit words."""
    return struct.pack("!H", 0xffff - int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff)


def ip(source, target, protocol, payload=b"", ttl=64, ident=1, extensions=()):
    """`extensions` lists IPv6 extension headers, which are put in empty."""
    addresses = packed(source) + packed(target)
    if family(source) == socket.AF_INET6:
        for extension in reversed(extensions):
            protocol, payload = extension, bytes([protocol]) + bytes(7) + payload
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, ttl) + addresses + payload
    head = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(payload), ident, 0, ttl, protocol)
    return head + checksum(head + addresses) + addresses + payload


def _transport(source, target, protocol, before_sum, after_sum, **options):
    summed = before_sum + bytes(2) + after_sum
    pseudo_header = packed(source) + packed(target) + struct.pack("!HH", protocol, len(summed))
    if protocol != ICMP:
        summed = pseudo_header + summed
    return ip(source, target, protocol, before_sum + checksum(summed) + after_sum, **options)


def tcp(source, target, port, flags="S", sport=40000, seq=1000, ack=None, window=64240, data=b"",
        syn_options=STACK_OPTIONS, **options):
    """`flags` are letters from TCP_FLAGS; "" is a NULL probe."""
    tcp_options = syn_options if "S" in flags else b""
    bits = sum(1 << TCP_FLAGS.index(flag) for flag in flags)
    if ack is None:
        ack = 1001 if "A" in flags else 0
    offset = (20 + len(tcp_options)) << 2
    head = struct.pack("!HHIIBBH", sport, port, seq, ack, offset, bits, window)
    return _transport(source, target, TCP, head, bytes(2) + tcp_options + data, **options)


def udp(source, target, port, sport=40000, data=b"", **options):
    head = struct.pack("!HHH", sport, port, 8 + len(data))
    return _transport(source, target, UDP, head, data, **options)


def ping(source, target, reply=False, **options):
    if family(source) == socket.AF_INET6:
        protocol, kind = ICMPV6, 129 if reply else 128
    else:
        protocol, kind = ICMP, 0 if reply else 8
    return _transport(source, target, protocol, bytes([kind, 0]), struct.pack("!HH", 7, 1),
                      **options)


def syns(source, target, ports, **options):
    """A scanning tool's SYNs, which have no options."""
    return [tcp(source, target, port, syn_options=b"", **options) for port in ports]


def connects(source, target, ports, **options):
    """A real stack's SYNs. It takes three times as many for a block."""
    return [tcp(source, target, port, **options) for port in ports]


def ethertype(packet):
    return 0x86dd if packet[0] >> 4 == 6 else 0x0800


def ethernet(packet, to="02:00:00:00:00:02", sender="02:00:00:00:00:01"):
    addresses = bytes.fromhex((to + sender).replace(":", ""))
    return addresses + struct.pack("!H", ethertype(packet)) + packet
