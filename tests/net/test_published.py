"""Which ports the daemon takes for published, from rules as nft and iptables really compile them.

It is seen in the ports that it lets the kernel shed.
"""

import re

import pytest

from net.flooding import EVERYWHERE
from net.marks import heavy, once
from net.network import INSIDE, INSIDE6
from tools.program import wait_for

pytestmark = [once, heavy, pytest.mark.backends("nflog")]

TO = f"dnat ip to {INSIDE[0]}"
ANY = "any port"
LIST = "set s { type ipv4_addr; flags dynamic; };"


def nat(rules, declarations=""):
    return (f"table inet t {{ {declarations}\n chain publish {{ meta l4proto tcp {TO}; }}\n"
            f"chain in {{ type nat hook prerouting priority dstnat; {rules}; }}; }}")


def early(rules, family="inet", hook="prerouting", declarations=""):
    return (f"table {family} t {{ {declarations}"
            f" chain in {{ type filter hook {hook} priority -150; {rules}; }}; }}")


NFT = [
    (nat(f"tcp dport 81 {TO}; tcp dport 90-99 redirect to 80"), "81 90-99"),
    (nat(f"tcp sport 5 tcp dport 81 counter log {TO}"), "81"),
    (nat(f"tcp dport {{ 0, 81, 90-99, 100, 65000-65535 }} {TO}"), "0 81 90-100 65000-65535"),
    (nat(f"tcp dport <= 9 {TO}; tcp dport >= 60000 {TO}"), "0-9 60000-65535"),
    (nat(f"tcp dport 81 dnat ip6 to {INSIDE6[0]}"), "81"),
    (nat(f"udp dport 1000-2000 {TO}; meta l4proto gre {TO}; meta l4proto != tcp {TO}"), ""),
    (nat(f"meta l4proto {{ tcp, udp }} th dport 53 {TO}"), "53"),
    (nat(f"dnat ip to tcp dport map {{ 81 : {INSIDE[0]}, 90-99 : {INSIDE[1]} }}"), "81 90-99"),
    (nat("dnat ip to ip daddr . tcp dport map @m",
         "map m { type ipv4_addr . inet_service : ipv4_addr . inet_service;"
         f" elements = {{ 192.0.2.10 . 81 : {INSIDE[0]} . 80 }}; }}"), "81"),
    (nat(f"tcp dport . ip saddr @s {TO}", "set s { type inet_service . ipv4_addr; flags interval;"
         " elements = { 90-99 . 203.0.113.0/24, 7 . 198.51.100.1 }; }"), "7 90-99"),
    (nat("ip6 daddr . meta l4proto . th dport vmap @m",
         "chain idle { counter; }\n chain on { goto publish; }\n"
         "map m { type ipv6_addr . inet_proto . inet_service : verdict; elements ="
         " { ::1 . tcp . 81 : goto on, ::1 . tcp . 82 : jump idle, ::1 . tcp . 83 : drop }; }"),
     "81"),
    (nat("iifname vmap { wan : jump zone }", "chain zone { tcp dport 81 jump publish; }"), "81"),
    (nat("tcp dport 80-90 jump { tcp dport 85-95 jump publish; }"), "85-90"),
    (nat("tcp dport 81 counter"), ""),
    (nat(f"tcp dport 81 {TO}", "set s { type ipv4_addr; flags dynamic; }"), "81"),
    (early("tcp dport 81 tproxy to :80"), "81"),
    (early("tcp dport 81 tcp dport set 80"), "81"),
    (early("tcp dport 81 ip daddr set 10.0.0.10", "netdev", "ingress device wan"), "81"),
    (early("tcp dport 81 synproxy mss 1460", hook="input"), "81"),
    (early("tcp dport 81 add @s { ip saddr }; tcp dport 82 ip saddr @s delete @s { ip saddr }",
           declarations=LIST), "81-82"),
    (early("update @s { ip saddr limit rate over 9/second } drop; ip saddr @s counter",
           declarations=LIST), ""),
    (early("ip dscp set cs1; ip ttl set 64; meta mark set 1"), ""),
    (early("tcp dport set 80", hook="output"), ""),
    (nat(f"tcp dport != 22 {TO}"), ANY),
    (nat(f"tcp sport 81 {TO}"), ANY),
    (nat(f"tcp dport & 0xff == 1 {TO}"), ANY),
    (nat(f"tcp dport != {{ 22, 80 }} {TO}"), ANY),
    (nat(f"dnat ip to tcp dport map {{ 81 : {INSIDE[0]}, * : {INSIDE[1]} }}"), ANY),
    (nat(f"tcp dport @s {TO}", "set s { type inet_service; flags dynamic; }"), ANY),
    (early("tcp dport != 22 add @s { ip saddr }", declarations=LIST), ANY),
    (early("meta l4proto tcp tproxy to :80 tcp dport 81"), ANY),
]
IPTABLES = [
    ("iptables-nft", ["-t nat -N DOCKER",
                      "-t nat -A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER",
                      "-t nat -A POSTROUTING -s 10.0.0.0/24 -j MASQUERADE",
                      "-t nat -A DOCKER -i lan -j RETURN",
                      f"-t nat -A DOCKER ! -i lan -p tcp --dport 81 -j DNAT --to {INSIDE[0]}:80",
                      f"-t nat -A DOCKER -p tcp --syn --dport 90:99 -j DNAT --to {INSIDE[0]}",
                      f"-t nat -A DOCKER -p udp --dport 53 -j DNAT --to {INSIDE[0]}",
                      "-A INPUT -j LOG", "-A INPUT -p tcp --dport 7 -j REJECT"], "81 90-99"),
    ("ip6tables-nft", ["-t nat -A PREROUTING -p tcp -m multiport --dports 7,90:99,81 -j REDIRECT"],
     "7 81 90-99"),
    ("iptables-nft", ["-t nat -A PREROUTING -p tcp --dport 81 -m recent --set",
                      "-t nat -A PREROUTING -m recent --rcheck"], "81"),
    ("iptables-nft", ["-t nat -A PREROUTING -p tcp -m multiport --sports 7,8 -j REDIRECT"], ANY),
    ("iptables-nft", ["-t nat -A PREROUTING -p tcp --syn ! --dport 22 -j REDIRECT"], ANY),
    ("iptables-nft", ["-t nat -A PREROUTING -d 192.0.2.0/24 -j NETMAP --to 10.0.0.0/24"], ANY),
]


def published(net, daemon):
    """As "81 90-99", or None while the daemon is still reading."""
    status = daemon.status()
    if status["shedding"] == "impossible":
        return ANY if ANY in status["shedding_reason"] else status["shedding_reason"]
    listing = net.host.nft("list set inet scanward shed_ports")
    ranges, first = [], 0
    for low, high in re.findall(r"(\d+)(?:-(\d+))? timeout", listing) + [("65536", "")]:
        last = int(low) - 1
        ranges += [str(first) if first == last else f"{first}-{last}"] * (first <= last)
        first = int(high or low) + 1
    return " ".join(ranges) if "elements" in listing else None


def expect(net, daemon, wanted, rules):
    try:
        wait_for(lambda: published(net, daemon) == wanted, "the ports")
    except AssertionError:
        pytest.fail(f"{published(net, daemon)!r}, and not {wanted!r}, from {rules}")


def test_published_ports(net, scanward):
    daemon = scanward.start("capture.total_rate=8")
    with net.flooding("--source", EVERYWHERE, "--rate", 2000, "--seconds", 1000):
        for rules, wanted in NFT:
            net.host.nft(rules)
            expect(net, daemon, wanted, rules)
            net.host.nft(f"delete table {rules.split()[1]} t")
            expect(net, daemon, "", "no rules")
        for program, lines, wanted in IPTABLES:
            for line in lines:
                net.host.run(program, *line.split())
            expect(net, daemon, wanted, lines)
            net.host.run(program, "-t", "nat", "-F")
            expect(net, daemon, "", "no rules")
