"""What has been released keeps working. The folder `released` says what that is."""

import collections
import json
import re
import syslog
from pathlib import Path

import pytest

from net.flooding import EVERYWHERE, NARROW, SMALL_BUDGET
from net.marks import long
from net.network import CLOSED, GATEWAY, HOST, HOST6, INSIDE, RESOLVER, SCANNER, SCANNER6
from tools.captures import paced, pcap
from tools.packets import syns, tcp
from tools.program import SCANWARD, SLOW, installed_paths, wait_for

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]

RELEASED = Path(__file__).parent / "released"
TYPES = {"string": [str], "time": [str], "integer": [int], "number": [int, float],
         "boolean": [bool], "list": [list], "object": [dict]}
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"


def lines_of(name):
    return [line for line in (RELEASED / name).read_text().splitlines() if not line.startswith("#")]


def write_capture(net):
    net.host.path("/run/example.pcap").write_bytes(pcap(paced(syns(SCANNER, HOST, CLOSED))))


def set_for(reason, source):
    family = "6" if ":" in source else "4"
    if reason == "scan":
        return f"blocked{family}" + "_64" * ("/" in source)
    return f"banned{family}" + "_nets" * ("/" in source)


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("*.state")))
def test_state_file_opens_whole(net, scanward, name):
    entries = [words[:-1] for words in map(str.split, lines_of(name))
               if words[0] in ("scan", "manual")]
    net.host.write(installed_paths()["State"] / "state", (RELEASED / name).read_text())
    # The second start reads what the first has made of it.
    scanward.start().stop()
    assert not scanward.events("error")
    daemon = scanward.start()
    blocks = daemon.blocks()

    for reason, source, left_ms, offences, _, *ports in entries:
        if left_ms == "0":
            assert source not in blocks
            assert daemon.provoke(source)["offences"] == int(offences) + 1
            continue
        block = blocks.pop(source)
        assert (block["reason"], block["offences"]) == (reason, int(offences))
        assert -1 <= int(left_ms) / 1000 - block["seconds"] < 90 * SLOW
        if reason == "scan":
            why = json.loads(daemon.command("why", "--json", source).stdout)
            assert why["known_ports"] == sorted(map(int, ports))
        address = source.split("/")[0]
        net.host.nft(f"get element inet scanward {set_for(reason, source)} {{ {address} }}")
    assert not blocks and not daemon.events("error")


def test_commands_and_flags(net, daemon):
    net.host.write("/run/example.conf", "[block]\ntime = 5m\n")
    net.host.write("/run/example.list", "198.51.100.9\n")
    write_capture(net)
    for status, *words in map(str.split, lines_of("commands")):
        stdin = "example.pcap" if words[0] == "replay" else "example.list"
        result = net.host.run("sh", "-c", f'cd /run && exec "$@" <{stdin}', "sh", SCANWARD, *words,
                              check=False)
        assert result.returncode == int(status), f"{words}: {result.stderr}"
    assert not daemon.blocks()


def test_settings_in_a_file_and_as_flags(scanward):
    for line in lines_of("settings"):
        settings = line.split(" | ")
        scanward.configure("".join("[{}]\n{}\n".format(*each.split(".", 1)) for each in settings))
        flags = [word for setting in settings for word in ("--set", setting)]
        for words in [], ["--config", "/dev/null", *flags]:
            result = scanward.command("check", *words, check=False)
            assert result.returncode == 0 or "built without" in result.stderr, result.stderr


def test_metrics(daemon):
    metrics = daemon.command("status", "--prometheus").stdout
    for name, kind, *labels in map(str.split, lines_of("metrics")):
        assert f"# TYPE {name} {kind}\n" in metrics
        sample = re.search(rf"^{name}(\{{.*\}})? \d+$", metrics, re.M)
        assert sample and set(labels) <= set(re.findall(r'(\w+)="', sample[0])), name


def test_the_sets_that_the_manual_names(net, scanward):
    net.host.write("/run/listed", "198.51.100.9\n")
    scanward.configure("[feed listed]\nsource = /run/listed\n")
    scanward.start()
    for name in lines_of("sets"):
        net.host.nft(f"list set inet scanward {name}")


def test_rules_of_an_earlier_release_must_be_printed_again(net, scanward):
    net.host.nft("table inet scanward { set blocked4 { typeof ip saddr; flags timeout; }; }")
    daemon = scanward.start("capture.ruleset=external")
    assert daemon.expect_message("error", "print the rules again") in daemon.status()["troubles"]
    net.host.nft("delete table inet scanward\n" + daemon.ruleset())
    wait_for(lambda: not daemon.status()["troubles"], "the trouble to end")
    daemon.provoke(SCANNER)


def cause_every_event(net, daemon):
    """Returns the JSON objects of the daemon and its commands, by name. The daemon is stopped."""
    net.nmap(SCANNER, "-sS")
    daemon.expect("block", source=SCANNER)
    net.outside.send(tcp(SCANNER6, HOST6, port, "FPU") for port in CLOSED[:3])
    net.outside.send(tcp("198.51.100.1", target, CLOSED[0]) for target in INSIDE[:30])
    for source in SCANNER6, "198.51.100.1":
        daemon.expect("block", source=source)
    for source in GATEWAY, RESOLVER:
        daemon.provoke(source, "spared")
    daemon.block("198.51.100.7", time="1")
    daemon.block("198.51.100.16/28", "2001:db8:2::7")
    daemon.command("unblock", "198.51.100.16/28")
    for text in "[block]\nallow = many\n", "[block]\nallow = 2001:db8:2::7\n":
        daemon.configure(text)
        daemon.command("reload", check=False)
    daemon.provoke("2001:db8:2::7", "spared")
    net.host.nft("delete table inet scanward")
    daemon.expect("repaired")

    net.host.listen(8000)
    with net.flooding("--source", EVERYWHERE, "--port", "8000-8001", "--rate", 20 * SMALL_BUDGET):
        daemon.expect("synflood", port=8000)
        daemon.expect("degraded", counter="rate_limited")
    daemon.expect("synflood_end", port=8000)
    daemon.expect("recovered", counter="rate_limited")
    daemon.expect("unblock", source="198.51.100.7")

    objects = collections.defaultdict(list, status=[daemon.status()],
                                      list=list(daemon.blocks().values()))
    objects["counters"].append(objects["status"][0]["counters"])
    # Stopping ends the scans.
    daemon.stop()
    write_capture(net)
    replayed = daemon.command("replay", "--json", "/run/example.pcap").stdout.splitlines()
    for event in *daemon.events(), *map(json.loads, replayed):
        objects[event["event"]].append(event)

    daemon.start().block(*(f"198.18.{n >> 8}.{n & 255}" for n in range(400)))
    daemon.stop()
    objects["suppressed"] += daemon.events("suppressed")
    return objects


def assert_fields(objects):
    for name, field, kind, *sometimes in map(str.split, lines_of("json")):
        values = [each[field] for each in objects[name] if field in each]
        # The story is sure to make only syslog hold lines back.
        assert values or name == "suppressed", f"no {name} has {field}"
        assert sometimes or len(values) == len(objects[name]), f"a {name} lacks {field}"
        for value in values:
            assert type(value) in TYPES[kind], f"{field} of {name}"
            assert kind != "time" or re.fullmatch(TIME, value)


def assert_logged(daemon, priority, text):
    number = syslog.LOG_DAEMON | getattr(syslog, f"LOG_{priority.upper()}")
    fields = re.escape(text).replace(r"\*", r'(".*"|\S*)')
    line = re.compile(rf"<{number}>.* scanward\[\d+\]: {fields}( \w+=.*)?\n?")
    wait_for(lambda: any(map(line.fullmatch, daemon.syslog.lines)), f"{priority} {text} in syslog")


@long
def test_json_fields_and_syslog_lines(net, scanward):
    daemon = scanward.start(NARROW, "synguard.rate=200", "block.public_ports=80,443,8050-8060")
    assert_fields(cause_every_event(net, daemon))
    for line in lines_of("syslog"):
        assert_logged(daemon, *line.split(" ", 1))
