"""What test_shed.py asks of BPF holds for the nftables rules alone."""

import functools

import pytest

from net.test_shed import (  # noqa: F401
    test_a_port_published_in_mid_flood_works, test_a_reload_switches_it_off_and_on,
    test_a_scan_is_blocked_while_shedding, test_knocks_are_not_shed,
    test_nothing_is_shed_in_doubt, test_other_floods_are_shed_and_spare_all_sessions,
    test_replies_to_a_masqueraded_client_are_not_shed, test_shedding_begins_and_ends_with_the_flood,
    test_shedding_ends_after_the_daemon_is_killed, test_strangers_connect_on_their_first_syn,
    test_the_cloak_holds_while_shedding_and_keeps_nobody_out)

pytestmark = [pytest.mark.backends("nflog"), pytest.mark.firewalls("drop")]


@pytest.fixture(autouse=True)
def without_bpf(scanward):
    scanward.start = functools.partial(scanward.start, under=["setpriv", "--bounding-set=-bpf"])


def test_it_says_why(daemon):
    daemon.expect_message("notice", "shedding with nftables: missing privilege: CAP_BPF")
    assert daemon.status()["shed_by"] == "nftables"
