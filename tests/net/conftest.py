"""Fixtures for the network tests. network.py draws the network; `run` starts the tests.

A test runs once for each back end and each site firewall, unless a marker narrows that.
"""

import contextlib
import os
import subprocess

import pytest

from net.daemon import Daemon
from net.network import Network
from net.relay import Relay, WebServer
from net.scheduling import OneAtATime, starting_point


def pytest_generate_tests(metafunc):
    choices = {"backend": metafunc.config.getoption("backend").split(","),
               "firewall": ["drop", "none"]}
    for name, values in choices.items():
        if name in metafunc.fixturenames:
            only = metafunc.definition.get_closest_marker(name + "s")
            if only and name == "firewall":
                values = only.args
            kept = [value for value in values if not only or value in only.args]
            metafunc.parametrize(name, kept)


def _is_for_other_backends(item):
    return any("empty parameter set" in mark.kwargs.get("reason", "")
               for mark in item.iter_markers("skip"))


def _is_second_run(item):
    """Not for nfqueue, which some kernels lack, so that a brief run may be its only one."""
    params = item.callspec.params if hasattr(item, "callspec") else {}
    if (params.get("backend"), params.get("firewall")) == ("xdp", "strict"):
        return True
    return (params.get("firewall") == "none" and params.get("backend") != "nfqueue"
            and not item.get_closest_marker("firewalls"))


def _repeats_a_run_on_nflog(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    only = item.get_closest_marker("backends")
    return params.get("backend", "nflog") != "nflog" and (not only or "nflog" in only.args)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """These are left out and not skipped, so that a skip always means something missing."""
    items[:] = [item for item in items if not _is_for_other_backends(item)
                and not (config.getoption("brief") and _is_second_run(item))]
    for item in items:
        if _is_second_run(item) or _repeats_a_run_on_nflog(item):
            item.add_marker("second")
    if hasattr(config, "workerinput"):
        items.sort(key=starting_point)


def pytest_xdist_make_scheduler(config, log):
    return OneAtATime(config, log) if config.getoption("dist") == "load" else None


@pytest.fixture(scope="session", autouse=True)
def closed_network():
    if "SCANWARD_CLOSED_NETWORK" not in os.environ or \
            subprocess.check_output(["ip", "link", "show", "up"]):
        pytest.exit("these tests scan and flood: start them with tests/net/run", 2)


@pytest.fixture
def net(firewall):
    with contextlib.closing(Network(firewall)) as network:
        yield network


@pytest.fixture
def scanward(net, backend):
    """The daemon, not yet started."""
    with contextlib.closing(Daemon(net, backend)) as daemon:
        yield daemon


@pytest.fixture
def daemon(scanward):
    """The daemon, running with its defaults."""
    assert scanward.start().ready["backend"] == scanward.backend
    return scanward


@pytest.fixture
def relay(scanward):
    """The relay, not yet started."""
    with contextlib.closing(Relay(scanward)) as relay:
        yield relay


@pytest.fixture
def web(net):
    with contextlib.closing(WebServer(net.outside)) as server:
        yield server
