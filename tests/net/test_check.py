"""What `check` says about the host that it runs on, and lists as administrators type them."""

import json
import re

import pytest

from net.network import GATEWAY, HOST, HOST6
from tools.program import installed_paths

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("none")]


def unlisted_ports(scanward):
    return set(re.findall(r"[\d-]+/(?:tcp|udp)", scanward.command("check").stdout))


def test_lists_the_listening_ports_that_a_block_would_close(net, scanward):
    before = unlisted_ports(scanward)
    for port, address in (21, "0.0.0.0"), (389, "::"), (636, HOST6), (8001, HOST), (8002, HOST):
        net.host.listen(port, address)
    net.host.bind_udp(51820)

    assert unlisted_ports(scanward) - before == \
        {"21/tcp", "389/tcp", "636/tcp", "8001-8002/tcp", "51820/udp"}
    scanward.configure("[block]\npublic_ports = 21, 80, 389, 443, 8001, 51820\n")
    assert unlisted_ports(scanward) - before == {"636/tcp", "8002/tcp"}


def test_lists_forwarded_ports(net, scanward):
    def forwarded():
        return set(json.loads(scanward.command("check", "--json").stdout)["forwarded"])

    before = forwarded()
    net.host.nft("table ip site { chain in { type nat hook prerouting priority dstnat;"
                 " tcp dport { 443, 7022, 7100-7109 } dnat to 198.18.0.2; }; }")

    assert forwarded() - before == {"7022/tcp", "7100-7109/tcp"}
    assert re.search("Forwarded.* 7022/tcp", scanward.command("check").stdout)


@pytest.mark.parametrize("setting, mode, use", [("[feed a]\nsource", 0o644, "read"),
                                                ("[notify]\ncommand", 0o755, "run")])
def test_refuses_a_file_that_is_for_root_alone(net, scanward, setting, mode, use):
    net.host.write("/run/needed", "")
    scanward.configure(f"{setting} = /run/needed\n")
    net.host.path("/run/needed").chmod(mode & 0o700)

    result = scanward.command("check", check=False)
    assert result.returncode == 2 and f"relay's user cannot {use} /run/needed" in result.stderr
    net.host.path("/run/needed").chmod(mode)
    assert ": ok" in scanward.command("check").stdout


def test_refuses_settings_that_the_relays_service_cannot_read(net, scanward):
    net.host.write("/run/passwd", "root:x:0:0::/:/bin/sh\nscanward-relay:x:901:901::/:/bin/false\n")
    net.host.run("mount", "--bind", "/run/passwd", "/etc/passwd")
    scanward.configure("[block]\nallow = admin.example.org\n")
    assert ": ok" in scanward.command("check").stdout

    net.host.path(installed_paths()["Configuration"]).chmod(0o600)
    assert "as the relay's user: cannot read" in scanward.command("check", check=False).stderr


def test_leaves_out_ports_that_no_distant_client_uses(net, scanward):
    everything_else = "--set", "block.public_ports=1-67,69-4999"
    for port, address in (5432, "127.0.0.1"), (5433, "::1"), (5434, "::ffff:127.0.0.1"):
        net.host.listen(port, address)
    net.host.bind_udp(5353, "224.0.0.251")
    net.host.bind_udp(68)
    net.host.bind_udp(5000, HOST).connect((GATEWAY, 53))

    assert scanward.command("check", *everything_else).stdout.endswith(": ok\n")


def test_daemon_logs_the_warnings_at_its_start(scanward):
    scanward.configure("[block]\npublic_ports = 8,443\n")

    scanward.start().expect_message("notice", "scanward.conf:2: public_ports: '8,443' is read as")


def test_a_network_with_its_netmask_is_one_block(daemon):
    daemon.command("block", "203.0.113.0", "255.255.255.128", "203.0.113.200", "-",
                   input="198.51.100.0\t255.255.255.0\n")

    assert set(daemon.blocks()) == {"203.0.113.0/25", "203.0.113.200", "198.51.100.0/24"}
