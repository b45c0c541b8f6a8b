"""How the relay fetches feeds and looks up host names. test_feeds.py has what the daemon does."""

import contextlib
import os
import time

import pytest

from net.marks import long, once, one_backend
from net.network import GATEWAY, SCANNER, SCANNER6
from net.relay import NameServer
from tools.program import PATIENCE_S, installed_paths, wait_for

pytestmark = [once, one_backend]

NAME_GAP_S, FRIEND = 10, "198.51.100.9"


def start(scanward, relay, settings):
    scanward.configure(settings + "\n")
    scanward.start()
    relay.start()


def is_spared(daemon, source):
    return "is spared" in daemon.command("why", source).stdout


def is_fed(daemon, source):
    return "blocked by the feed" in daemon.command("why", source).stdout


def reply(status, header, body=""):
    return f"HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n{body}"


@long
def test_a_name_keeps_the_last_good_answer_of_each_family(scanward, relay, net):
    names = NameServer(net.outside, SCANNER, SCANNER6)
    start(scanward, relay, "[block]\nallow = home.example.org")
    wait_for(lambda: is_spared(scanward, SCANNER) and is_spared(scanward, SCANNER6), "both")

    names.address, names.address6 = None, "2001:db8:2::9"
    relay.restart()
    wait_for(lambda: is_spared(scanward, "2001:db8:2::9"), "the new address")
    assert is_spared(scanward, SCANNER) and not is_spared(scanward, SCANNER6)
    relay.expect_trouble("host home.example.org: for IPv4")

    names.address = ""
    wait_for(lambda: not is_spared(scanward, SCANNER), "its end", NAME_GAP_S + PATIENCE_S)
    relay.expect_no_trouble()


@long
def test_no_list_waits_for_another_and_one_that_is_overdue_shows(scanward, relay, web, net):
    NameServer(net.outside, FRIEND)
    net.host.write("/etc/resolv.conf", "nameserver 192.0.2.53\noptions timeout:30\n")
    net.host.write("/run/friends", f"{SCANNER}\n")
    net.host.call(os.mkfifo, "/run/stuck")
    slow = net.outside.listen(8080, GATEWAY)
    web.page = "198.18.0.0/24\n"
    start(scanward, relay, f"""[block]
allow = silent1.example.org, silent2.example.org, home.example.org
[feed slow]
source = http://{GATEWAY}:8080/
[feed stuck]
source = /run/stuck
[feed quick]
source = {web.url}
[feed friends]
source = /run/friends
action = allow""")
    with slow.accept()[0] as trickle:
        trickle.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

        def all_others_are_in():
            trickle.sendall(b"198.18.9.9\n")
            return (is_spared(scanward, SCANNER) and is_spared(scanward, FRIEND)
                    and is_fed(scanward, "198.18.0.1"))
        wait_for(all_others_are_in, "the other lists")
        for name in "feed slow", "feed stuck", "host silent1.example.org":
            relay.expect_trouble(f"{name}: it is overdue")

        scanward.configure("")
        scanward.command("reload")
        relay.expect_no_trouble()
        with contextlib.suppress(ConnectionResetError):
            while trickle.recv(4096):
                pass


def test_a_faulty_line_is_left_out_and_named(scanward, relay, web):
    lines = [f"198.18.{n // 250}.{n % 250}" for n in range(1000)]
    lines[500] = "198.18.42.32198.18.140.223"
    web.page = "\n".join(lines) + "\n"
    start(scanward, relay, f"[feed drop]\nsource = {web.url}")
    wait_for(lambda: is_fed(scanward, lines[-1]), "the rest")
    relay.expect_trouble("feed drop: 1 faulty entry is left out; line 501")


def test_a_list_with_cr_line_ends_that_is_cut_off_is_refused(scanward, relay, net):
    net.host.write("/run/list", "250.3.0.6/32\r250.3.0.7/3")
    start(scanward, relay, "[feed drop]\nsource = /run/list")
    relay.expect_trouble("cut off within its last prefix")
    assert not scanward.blocks()


@long
@pytest.mark.parametrize("status, header, refresh", [
    (429, "Retry-After: 3600", "1s"), (403, "Server: strict", "1h")], ids=["429", "403"])
def test_a_server_that_refuses_is_left_alone(scanward, relay, web, status, header, refresh):
    web.page = reply(f"{status} No", header)
    start(scanward, relay, f"[feed drop]\nsource = {web.url}\nrefresh = {refresh}")
    relay.expect_trouble(str(status))
    scanward.command("reload")
    relay.restart()
    # Longer than the first wait after a failure that no server has answered.
    time.sleep(6)
    assert len(web.asked) == 1 and relay.troubles(str(status))


def test_a_restart_keeps_the_list_and_the_schedule(scanward, relay, web, net):
    web.page = reply("200 OK", 'ETag: W/"1"', f"{SCANNER}\n")
    start(scanward, relay, f"[feed drop]\nsource = {web.url}")
    wait_for(lambda: is_fed(scanward, SCANNER), "the list")
    scanward.stop()
    net.host.run("rm", "-r", installed_paths()["State"])
    scanward.reboot()
    scanward.start()
    for _ in range(3):
        relay.restart()
    wait_for(lambda: is_fed(scanward, SCANNER), "the relay's copy")
    assert len(web.asked) == 1

    web.page = reply("304 Not Modified", 'ETag: W/"1"')
    scanward.configure(f"[feed drop]\nsource = {web.url}\nrefresh = 1s\n")
    scanward.command("reload")
    wait_for(lambda: len(web.asked) > 2, "two refreshes")
    assert [asked["If-None-Match"] for asked in web.asked[:3]] == [None, 'W/"1"', 'W/"1"']
    assert is_fed(scanward, SCANNER) and not any("feed drop: " in line
                                                 for line in scanward.syslog.lines)

    web.page = "198.18.0.1\n"
    scanward.configure(f"[feed drop]\nsource = {web.url}other\n")
    scanward.command("reload")
    wait_for(lambda: is_fed(scanward, "198.18.0.1"), "the other source")
