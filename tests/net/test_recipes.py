"""Each recipe of the manual, as it is written there, does what its text says."""

import re
import ssl
from pathlib import Path

import pytest

from net.cloak import await_cloak, syns_needed
from net.mail import MailServer
from net.marks import one_backend
from net.network import BYSTANDER, CLOSED, GATEWAY, HOST, INSIDE, SCANNER
from net.relay import WebServer
from tools.packets import syns
from tools.program import SOURCE_DIR, installed_paths, wait_for

pytestmark = [one_backend, pytest.mark.firewalls("none")]

RECIPES = dict(re.findall(r"```ini\n# /etc/scanward.conf.d/(\w+).conf\n(.*?)```",
                          (SOURCE_DIR / "doc/recipes.md").read_text(), re.S))
NAMES = "www.spamhaus.org", "hooks.example.org"
ROUTER, DEVICE, SUSPECT = "10.0.0.1", INSIDE[0], "203.0.113.99"


@pytest.fixture
def internet(net):
    """One server in the test network, which the host takes for all that the recipes name."""
    key, certificate = net.outside.path("/run/key"), net.outside.path("/run/certificate")
    net.outside.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=" + ",".join(f"DNS:{name}" for name in NAMES),
                    "-keyout", "/run/key", "-out", "/run/certificate")
    net.host.write("/etc/hosts", f"127.0.0.1 localhost\n{GATEWAY} {' '.join(NAMES)}\n")
    net.host.write("/etc/ssl/certs/ca-certificates.crt", certificate.read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = WebServer(net.outside, tls)
    yield server
    server.close()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY":
        monkeypatch.delenv(name, raising=False)


def follow(scanward, name, lan=None):
    """As the manual says, on a host where the daemon runs. `lan` renames that interface."""
    if lan:
        scanward.net.host.ip("link set lan down", f"link set lan name {lan}", f"link set {lan} up")
    scanward.start()
    scanward.net.host.write(Path(f"{installed_paths()['Configuration']}.d/{name}.conf"),
                            RECIPES[name])
    assert ": ok" in scanward.command("check").stdout
    scanward.command("reload")
    return scanward


def reach_redis_as_a_suspect(daemon):
    redis = daemon.net.host.listen(6379)
    daemon.net.outside.send(syns(SUSPECT, HOST, [23]))
    daemon.expect("suspect", source=SUSPECT)
    await_cloak(daemon, SUSPECT)
    daemon.net.connect(SUSPECT, redis)


def told(internet):
    """Waits for the first message, and returns all as (event, source)."""
    return [(body["event"], body["source"]) for body in wait_for(lambda: internet.posted, "a post")]


def test_every_recipe_has_a_test():
    assert RECIPES.keys() == {"web", "mail", "router", "containers"}


def test_web(net, scanward, relay, internet):
    listed = "198.51.100.9"
    site, ssh = net.host.listen(443), net.host.listen(22)
    internet.page = ('{"cidr":"198.51.100.8/29","sblid":"SBL1","rir":"ripencc"}\n'
                     '{"type":"metadata","records":1}\n')
    daemon = follow(scanward, "web")
    relay.start()

    assert syns_needed(net, [BYSTANDER], [443]) == {1}
    assert [syns_needed(net, [BYSTANDER], [22]) for _ in range(2)] == [{2}, {1}]
    for source, kind in ("203.0.113.1", "-sS"), ("203.0.113.2", "-sT"):
        assert re.findall(r"(\d+)/tcp +open ", net.nmap(source, kind, ports=[22, 443])) == ["443"]

    wait_for(lambda: "198.51.100.8/29" in daemon.blocks(), "the feed")
    net.connect(listed, site)
    assert net.is_shut_out(listed, ssh)

    daemon.provoke(SCANNER)
    reach_redis_as_a_suspect(daemon)
    assert told(internet) == [("exposed", SUSPECT)]


def test_mail(net, scanward, relay, request):
    server = MailServer(net.host)
    request.addfinalizer(server.close)
    listeners = [net.host.listen(port, HOST) for port in (25, 143, 465, 587, 993, 995)]
    ssh = net.host.listen(22)
    daemon = follow(scanward, "mail")
    relay.start()

    assert daemon.provoke(SCANNER)["seconds"] == 3600
    for listener in listeners:
        net.connect(SCANNER, listener)
    assert net.is_shut_out(SCANNER, ssh)

    reach_redis_as_a_suspect(daemon)
    mail, = wait_for(lambda: server.mails, "a mail")
    assert mail["To"] == "postmaster@example.org" and "redis" in mail["Subject"]


def test_router_at_home(net, scanward, relay, internet):
    worm, ssh, wireguard = INSIDE[1], net.host.listen(22), net.host.bind_udp(51820)
    daemon = follow(scanward, "router", lan="br-lan")
    relay.start()

    daemon.provoke(SCANNER)
    assert net.is_shut_out(SCANNER, ssh)
    net.exchange(net.outside.bind_udp(0, SCANNER), wireguard)

    net.inside.send(syns(DEVICE, ROUTER, CLOSED))
    daemon.expect("would_block", source=DEVICE)
    net.inside.send((syns(worm, f"198.18.{n}.7", [23])[0] for n in range(150)), rate=200)
    wait_for(lambda: len(internet.posted) > 1, "word of the worm")
    assert told(internet) == [("scan", DEVICE), ("scan", worm)]
    assert daemon.blocks().keys() == {SCANNER}


def test_router_with_a_guest(net, scanward, relay, internet):
    ssh, dns, site = net.host.listen(22), net.host.bind_udp(53), net.outside.listen(8080)
    daemon = follow(scanward, "router", lan="br-guest")
    relay.start()

    net.inside.send(syns(DEVICE, ROUTER, CLOSED))
    daemon.expect("block", source=DEVICE)

    assert told(internet) == [("scan", DEVICE)]
    assert net.is_shut_out(DEVICE, ssh)
    net.exchange(net.inside.bind_udp(0, DEVICE), dns, ROUTER)
    net.connect(DEVICE, site, "198.51.100.80")


@pytest.mark.parametrize("bridge", ["docker0", "br-1a2b3c", "podman0"])
def test_containers(net, scanward, bridge):
    site, database = net.inside.listen(443), net.inside.listen(80)
    net.host.nft(f"""table ip nat {{ chain prerouting {{ type nat hook prerouting priority dstnat
        tcp dport 8443 dnat to {DEVICE}:443; tcp dport 8080 dnat to {DEVICE}:80; }}; }}""")
    daemon = follow(scanward, "containers", lan=bridge)

    net.inside.send(syns(DEVICE, ROUTER, CLOSED))
    assert not daemon.suspicions()

    daemon.provoke(SCANNER)
    net.connect(SCANNER, site, port=8443)
    assert net.is_shut_out(SCANNER, database, port=8080)
