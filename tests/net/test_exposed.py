"""A private port that answers a scanner or a suspect is named, once a week."""

import json

import pytest

from net.clock import FalseClock
from net.flooding import EVERYWHERE
from net.marks import one_backend
from net.network import BYSTANDER, HOST, INSIDE, INSIDE6, SCANNER, SCANNER6, host_for
from tools.packets import connects
from tools.program import wait_for

pytestmark = pytest.mark.firewalls("none")
TRAP, DAY_S = 23, 86400


def visit(net, daemon, source, *listeners, target=None):
    """It becomes a suspect, and then connects."""
    net.node_of(source).send(connects(source, host_for(source), [TRAP]))
    daemon.expect("suspect", source=source)
    for listener in listeners:
        net.connect(source, listener, target).close()


def exposed(daemon):
    daemon.settle()
    return [(event["source"], event["target"], event["service"])
            for event in daemon.events("exposed")]


def test_suspect_that_reaches_an_open_redis(net, daemon):
    redis, web = net.host.listen(6379), net.host.listen(443)
    net.connect(BYSTANDER, net.host.listen(22))
    for source in SCANNER, "198.51.100.7", SCANNER6:
        visit(net, daemon, source, redis, web)
    visit(net, daemon, "198.51.100.8", net.inside.listen(8765), target=INSIDE[0])

    daemon.expect("exposed", source="198.51.100.8")
    assert sorted(exposed(daemon)) == [
        ("198.51.100.8", f"{INSIDE[0]}:8765/tcp", "unknown"),
        (SCANNER6, "[2001:db8::10]:6379/tcp", "redis"), (SCANNER, f"{HOST}:6379/tcp", "redis")]
    daemon.syslog.expect(f"exposed source={SCANNER} target={HOST}:6379/tcp service=redis")
    assert not daemon.events("reached")


@pytest.mark.parametrize("source", [SCANNER, SCANNER6])
def test_port_that_it_used_before_its_scan_is_no_finding(net, daemon, source):
    ssh = net.host.listen(22)
    net.connect(source, ssh).close()
    visit(net, daemon, source, ssh, net.host.listen(6379))
    daemon.expect("exposed", service="redis")
    daemon.provoke(source)
    net.connect(source, net.inside.listen(22), INSIDE6[0] if ":" in source else INSIDE[0])
    assert [service for _, _, service in exposed(daemon)] == ["redis"]


@one_backend
def test_busy_public_port_hides_no_finding(net, daemon):
    net.host.listen(443)
    ports = range(8000, 8008)
    listeners = [net.host.listen(port) for port in ports]
    visit(net, daemon, SCANNER)
    # Budgets are for each CPU.
    net.outside.pin()
    with net.flooding("--source", EVERYWHERE, "--port", 443, "--rate", 3000):
        for listener in listeners:
            net.connect(SCANNER, listener).close()
    assert {target for _, target, _ in exposed(daemon)} == {f"{HOST}:{port}/tcp" for port in ports}


@one_backend
def test_port_that_it_found_before_it_was_named_is_one(net, daemon):
    net.outside.send(connects(SCANNER, HOST, [701]))
    wait_for(lambda: "No evidence" not in daemon.command("why", SCANNER).stdout, "the failure")
    net.connect(SCANNER, net.host.listen(6379)).close()
    visit(net, daemon, SCANNER)
    daemon.expect("exposed", service="redis")


@one_backend
def test_once_a_week_also_over_restarts(net, scanward):
    redis, clock = net.host.listen(6379), FalseClock(net.host)
    for day, times in (0, 1), (6, 0), (8, 1):
        clock.set(day * DAY_S)
        daemon = scanward.start(under=clock.command)
        visit(net, daemon, f"203.0.113.{day + 1}", redis)
        assert len(exposed(daemon)) == times
        daemon.stop()

    rows = daemon.command("history", "--json", "--event", "reached").stdout.splitlines()
    assert {json.loads(row)["source"] for row in rows} == {f"203.0.113.{n}" for n in (1, 7, 9)}


@one_backend
def test_not_for_trusted_sources_or_other_peoples_hosts(net, scanward):
    daemon = scanward.start(f"block.allow={SCANNER}")
    daemon.provoke(SCANNER, "spared")
    net.connect(SCANNER, net.host.listen(6379))
    visit(net, daemon, INSIDE[0], net.outside.listen(6379), target=BYSTANDER)
    assert exposed(daemon) == []


@one_backend
def test_process_is_the_service_of_the_sockets_control_group(net, scanward):
    """The test's own control group is shown to the daemon under a service's name."""
    unit = "/sys/fs/cgroup/system.slice/redis-server.service"
    # In a namespace of its own, the mount cannot change the options of the system's.
    if net.host.run("sh", "-ec", f"""
            mount -t tmpfs tmpfs /sys/fs/cgroup; mkdir -p {unit} {unit}/../cron.service
            unshare --cgroup mount -t cgroup2 -o ro none {unit}""", check=False).returncode:
        pytest.skip("there is no cgroup2 to mount")
    daemon = scanward.start()
    visit(net, daemon, SCANNER, net.host.listen(6379))
    assert daemon.expect("exposed")["process"] == "redis-server"
