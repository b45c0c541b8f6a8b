"""The relay tells of events by a command, a webhook and mail."""

import contextlib
import json
import signal
from pathlib import Path

import pytest

from net.mail import MailServer
from net.marks import long, once, one_backend
from net.network import CLOSED, GATEWAY, HOST, INSIDE, SCANNER
from tools.packets import syns, tcp
from tools.program import PATIENCE_S, wait_for

pytestmark = [once, one_backend]

LIMIT_S = 10


@pytest.fixture
def smtp(net):
    with contextlib.closing(MailServer(net.host)) as server:
        yield server


def start(scanward, relay, settings):
    scanward.net.host.run("mkdir", "-m", "777", "/run/drop")
    scanward.configure(f"[notify]\n{settings}\n")
    scanward.start()
    relay.start()


def dropped(net, name):
    path = net.host.path("/run/drop") / name
    return path.read_text() if path.exists() else ""


def posted_events(web):
    return [{key: value for key, value in body.items() if key not in ("text", "content")}
            for body in web.posted]


def test_a_scan_reaches_the_command_and_the_webhook(scanward, relay, web, net):
    start(scanward, relay,
          f"command = /bin/dd status=none oflag=append conv=notrunc 'of=/run/drop/$a; b'\n"
          f"webhook = {web.url}")
    scanward.provoke(SCANNER)
    events = scanward.events("scan", "block")
    wait_for(lambda: posted_events(web) == events, "the webhook")
    wait_for(lambda: list(map(json.loads, dropped(net, "$a; b").splitlines())) == events,
             "the command")
    assert not scanward.status()["troubles"]


def test_the_relay_has_no_privileges(scanward, relay):
    start(scanward, relay, "")
    status = Path(f"/proc/{relay.process.pid}/status").read_text()
    fields = dict(line.split(":\t", 1) for line in status.splitlines())
    assert "0" not in fields["Uid"].split() and fields["NoNewPrivs"] == "1"
    assert int(fields["CapPrm"], 16) == int(fields["CapBnd"], 16) == 0


def test_a_burst_becomes_a_digest_that_counts_all(scanward, relay, web):
    start(scanward, relay, f"webhook = {web.url}\nevents = block")
    scanward.block(*(f"198.18.{n // 250}.{n % 250}" for n in range(400)))
    wait_for(lambda: sum(event.get("count", 1) for event in web.posted) == 400, "all of them")
    assert len(web.posted) <= 12 and web.posted[-1]["event"] == "digest"


def test_only_scans_from_the_named_zones_are_told_of(scanward, relay, web, net):
    start(scanward, relay, f"webhook = {web.url}\nevents = scan, reloaded\nzones = guests, Home\n"
                           "[zone home]\ninterfaces = lan\n[zone guests]\ninterfaces = wlan*\n"
                           "[zone homes]\nnetworks = 198.18.0.0/24")
    for source in SCANNER, "198.18.0.1":
        scanward.provoke(source)
    net.inside.send(syns(INSIDE[0], "10.0.0.1", CLOSED))
    scanward.expect("scan", zone="home")
    scanward.command("reload")
    wait_for(lambda: "reloaded" in str(web.posted), "an event of no zone")
    assert [body.get("source") for body in web.posted] == [INSIDE[0], None]


def test_a_failed_post_is_tried_again(scanward, relay, web):
    web.failures = 1
    start(scanward, relay, f"webhook = {web.url}\nevents = block")
    block = scanward.provoke(SCANNER)
    wait_for(lambda: posted_events(web) == [block], "the second attempt")
    relay.expect_no_trouble()


def test_a_reload_and_a_new_daemon_are_followed(scanward, relay, web):
    start(scanward, relay, "")
    scanward.configure(f"[notify]\nwebhook = {web.url}\nevents = block\n")
    scanward.command("reload")
    wait_for(lambda: scanward.block(SCANNER) and web.posted, "the new setting")
    scanward.stop()
    scanward.start()
    wait_for(lambda: scanward.block("198.18.0.1") and "198.18.0.1" in str(web.posted), "the news")


@long
def test_a_hung_command_and_a_silent_webhook_delay_nothing_and_show(scanward, relay, net):
    net.outside.listen(8080, GATEWAY)
    start(scanward, relay, f"command = /bin/sleep 60\nwebhook = http://{GATEWAY}:8080/secret")
    for n in range(3):
        scanward.provoke(f"198.18.{n}.1")
    relay.expect_trouble("was killed after 10 seconds", LIMIT_S + PATIENCE_S)
    assert "secret" not in relay.expect_trouble("webhook")


@long
def test_a_dead_relay_delays_nothing_and_shows(scanward, relay, web):
    start(scanward, relay, f"webhook = {web.url}")
    relay.process.send_signal(signal.SIGSTOP)
    scanward.block(*(f"198.18.{n // 250}.{n % 250}" for n in range(20000)))
    scanward.provoke(SCANNER)
    relay.expect_trouble("the relay is not running")
    relay.process.send_signal(signal.SIGCONT)
    relay.expect_no_trouble()


def is_running(net, word):
    return net.host.run("pgrep", "-f", f"^sleep {word}$", check=False).returncode == 0


def script(net, text):
    """Returns the setting, and the word that marks the script's sleeping children."""
    word = f"600.{net.host.pid}"
    net.host.write("/run/script", text.replace("WORD", word) + "\n")
    return "events = block\ncommand = /bin/sh /run/script", word


FORKS = "sleep WORD & setsid sh -c 'sleep WORD & : >/run/drop/forked' </dev/null\n"


def test_a_command_that_forks_and_fails_leaves_nothing(scanward, relay, net):
    setting, word = script(net, f"test -e /run/drop/forked && exit\n{FORKS}exit 3")
    start(scanward, relay, setting)
    scanward.block(SCANNER)
    scanward.syslog.expect("ended with status 3")
    wait_for(lambda: not is_running(net, word), "its children to end", LIMIT_S / 2)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_hung_command_ends_with_the_relay(scanward, relay, net, ending):
    setting, word = script(net, f"{FORKS}sleep WORD")
    start(scanward, relay, setting)
    scanward.block(SCANNER)
    wait_for(lambda: net.host.path("/run/drop/forked").exists(), "the command")
    assert is_running(net, word)
    process, relay.process = relay.process, None
    process.send_signal(ending)
    wait_for(lambda: not is_running(net, word), "the command to end", LIMIT_S / 2)


def test_a_command_may_leave_the_delivery_to_a_child(scanward, relay, net):
    start(scanward, relay, script(net, "(sleep 0.5; echo done >/run/drop/late) &")[0])
    scanward.block(SCANNER)
    wait_for(lambda: dropped(net, "late"), "the child")


def test_notify_test_waits_for_such_a_child(scanward, net):
    net.host.run("install", "-d", "-m", "777", "/run/drop")
    setting, _ = script(net, "(sleep 0.5; echo done >/run/drop/late) &")
    scanward.configure(f"[notify]\n{setting}\n")
    assert scanward.command("notify", "--test").stdout == "command: sent\n"
    assert dropped(net, "late")


def test_a_reason_stays_text_in_chat_and_mail(scanward, relay, web, smtp):
    start(scanward, relay, f"events = block\nwebhook = {web.url}\nmail = root, admin@example.org")
    scanward.command("block", SCANNER, "--reason",
                     "<!channel> @all f\u00fcr\nBcc: b@example.org\n.\n")
    body, = wait_for(lambda: web.posted, "the message")
    mail, = wait_for(lambda: smtp.mails, "the mail")
    assert body["text"] == body["content"] == mail.get_content().splitlines()[0]
    assert body["text"].startswith(f"{body['host']}: {SCANNER} is blocked for 10 minutes, by hand")
    assert not set("<@\n") & set(body["text"]) and "f\u00fcr" in body["text"]
    assert body["text"].startswith(mail["Subject"].removesuffix("...")) and "Bcc" not in mail
    assert mail["X-RcptTo"] == "root, admin@example.org" and "seconds: 600" in mail.get_content()


def test_notify_test_says_how_each_way_went(scanward, web, net):
    assert "no command, webhook or mail" in scanward.command("notify", "--test", check=False).stderr
    scanward.configure(f"[notify]\ncommand = /bin/absent\nwebhook = {web.url}\n"
                       "mail = a@example.org\n")
    result = scanward.command("notify", "--test", check=False)
    command, webhook, mail = result.stdout.splitlines()
    assert command == "command: failed: cannot run /bin/absent: No such file or directory"
    assert webhook == "webhook: sent" and mail.startswith("mail: failed: ")
    assert result.returncode == 1 and "this is a test" in web.posted[0]["text"]


def test_mail_takes_any_certificate_unless_there_is_a_password(scanward, net):
    def send(url):
        return scanward.command("notify", "--test", "--set", "notify.mail=a@example.org",
                                "--set", f"notify.smtp={url}", check=False).stdout

    net.host.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                 "/CN=localhost", "-keyout", "/run/pem", "-out", "/run/pem")
    login = "smtp://me%40example.org:secret@localhost"
    with contextlib.closing(MailServer(net.host, "/run/pem")) as server:
        assert send("smtp://localhost") == "mail: sent\n"
        refusal = send(login)
        assert "certificate" in refusal and "secret" not in refusal and not server.logins

        net.host.write("/etc/ssl/certs/ca-certificates.crt", net.host.path("/run/pem").read_text())
        assert send(login) == "mail: sent\n"
        assert server.logins == [(b"me@example.org", b"secret")]
        assert server.mails[1]["From"] == "scanward <me@example.org>"


def test_a_suspect_that_reaches_redis_gives_one_message_and_one_mail(scanward, relay, web, smtp,
                                                                     net):
    net.host.listen(6379)
    net.host.nft("add element inet site services { 6379 }")
    start(scanward, relay, f"events = exposed, synflood, degraded, error\nwebhook = {web.url}\n"
                           "mail = admin@example.org")
    for suspect in SCANNER, "198.51.100.9":
        net.outside.send([tcp(suspect, HOST, 23)])
        scanward.expect("suspect", source=suspect)
        net.dial(suspect, HOST, 6379)
    mail, = wait_for(lambda: smtp.mails, "the mail")
    scanward.settle()
    assert len(scanward.events("exposed")) == len(smtp.mails) == 1
    body, = wait_for(lambda: web.posted, "the message")
    assert body["text"] == mail["Subject"] and body["text"].startswith(
        f"{body['host']}: the suspected scanner {SCANNER} reached redis at {HOST}:6379/tcp")
