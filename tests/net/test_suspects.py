"""Suspects, worms and trial blocks, on a live host."""

import pytest

from net.flooding import EVERYWHERE
from net.marks import heavy, once
from net.network import (BYSTANDER, CLOSED, GATEWAY, HOST, HOST6, INSIDE, PUBLIC_PORTS, SCANNER,
                         SCANNER6, host_for)
from tools.packets import connects, tcp

BLOCKING = "block.suspects=yes"


def test_a_crash_makes_no_scanner_of_a_suspect(net, scanward):
    scanward.start(BLOCKING)
    net.outside.send([tcp(SCANNER, HOST, 23)])
    scanward.expect("block", source=SCANNER)
    # It answers only once the blocks are saved.
    scanward.command("reload")
    scanward.kill()
    assert not scanward.start().blocks()
    net.connect(SCANNER, net.host.listen(22))


def test_suspects_are_named_and_not_blocked(net, daemon):
    ssh = net.host.listen(22)
    net.dial(SCANNER, HOST, 23)
    net.nmap(SCANNER6, "-sS", ports=[601])
    net.outside.send(connects("198.51.100.1", HOST, [601, 700, 9000]))
    net.outside.send([tcp("198.51.100.2", INSIDE[0], 23)])
    net.dial(BYSTANDER, HOST, 601)

    daemon.expect("suspect", source=SCANNER, reason="trap", targets=[f"{HOST}:23/tcp"])
    daemon.expect("suspect", source=SCANNER6, reason="stateless", tool="nmap")
    daemon.expect("suspect", source="198.51.100.1", reason="ports")
    daemon.expect("suspect", source="198.51.100.2", reason="trap")
    assert not daemon.findings() and len(daemon.events("suspect")) == 4
    assert f"{SCANNER} is a suspect (trap)" in daemon.command("why", SCANNER).stdout
    net.connect(SCANNER, ssh)
    daemon.stop()
    assert " trap=2 stateless=1 " in daemon.syslog.expect(": suspects count=")
    assert not [line for line in daemon.syslog.lines if ": suspect " in line]


@once
def test_an_open_trap_makes_no_suspect(net, scanward):
    net.host.nft("add element inet site services { 3306 }")
    database = net.host.listen(3306)
    daemon = scanward.start(BLOCKING)
    net.connect(BYSTANDER, database)
    assert not daemon.findings() and not daemon.events("suspect")


@once
@pytest.mark.parametrize("source", [SCANNER, SCANNER6])
def test_suspects_can_be_blocked(net, scanward, source):
    ssh, web = net.host.listen(22), net.host.listen(443)
    scanward.configure("[block]\nsuspects = Yes\n")
    daemon = scanward.start()
    net.outside.send([tcp(GATEWAY, HOST, 23), tcp(source, host_for(source), 23)])

    daemon.expect("block", source=source, reason="suspect", seconds=600, open_ports=PUBLIC_PORTS)
    assert net.is_shut_out(source, ssh)
    net.connect(source, web)
    for end in daemon.stop, daemon.kill:
        end()
        daemon.start()
        assert {name: row["origin"] for name, row in daemon.blocks().items()} == {source: "suspect"}
    daemon.configure("")
    daemon.command("reload")
    daemon.expect("unblock", source=source, reason="suspects")
    net.connect(source, ssh)


@once
@heavy
def test_a_forged_flood_makes_few_suspects_and_lifts_no_block(net, scanward):
    daemon = scanward.start(BLOCKING, "detect.traps=")
    daemon.block("198.51.100.7")
    net.outside.send(tcp(SCANNER, HOST, port, "F") for port in CLOSED[:3])
    daemon.expect("block", source=SCANNER, reason="scan")
    net.flood(300_000, "--source", EVERYWHERE, "--rate", 100_000)

    daemon.expect("degraded", counter="suspects_withheld")
    assert len(daemon.events("suspect")) < 2500
    assert {SCANNER, "198.51.100.7"} <= daemon.enforced().keys()


@once
def test_observe_says_what_enforce_would_do(net, scanward):
    ssh = net.host.listen(22)
    daemon = scanward.start("block.mode=observe", BLOCKING)
    session = net.connect(SCANNER, ssh)
    daemon.settle()
    net.outside.send([tcp(SCANNER6, HOST6, 23)])
    net.outside.send(tcp(source, HOST, port, "F") for port in range(601, 631)
                     for source in (SCANNER, GATEWAY))

    daemon.expect("would_block", source=SCANNER, reason="scan", seconds=600, offences=1,
                  open_ports=[22, *PUBLIC_PORTS])
    daemon.expect("would_block", source=SCANNER6, reason="suspect")
    daemon.syslog.expect(f"would_block source={SCANNER} ")
    assert ("block", SCANNER) not in daemon.findings()
    assert len(daemon.events("would_block", source=SCANNER)) == 1
    assert not daemon.events("would_block", source=GATEWAY)
    assert not daemon.blocks() and not daemon.enforced()
    net.connect(SCANNER, ssh)
    session.talk()


@once
def test_a_worm_inside_is_reported_and_not_blocked(net, daemon):
    net.inside.send((tcp(INSIDE[0], f"198.{18 + n // 256}.{n % 256}.9", 23) for n in range(150)),
                    rate=200)
    assert daemon.expect("scan", source=INSIDE[0])["sweep"]
    assert daemon.findings() == {("scan", INSIDE[0])}
