"""The daemon on the test network's host: starting it, commanding it and hearing what it says."""

import contextlib
import itertools
import json
import logging
import os
import re
import signal
import socket
import tempfile
import threading
import time
import uuid
from pathlib import Path

from net.network import CLOSED, HOST, host_for
from tools.packets import syns, tcp
from tools.program import PATIENCE_S, SCANWARD, children, installed_paths, wait_for

WORKERS, DEFAULT_GROUP = 2, 7226
ANSWER_WAIT_S, SPREAD_DEFERRAL_S = 2, 1
SENTINEL_PREFIX = "100."
FINDINGS = ("scan", "block", "spared")
BLOCK_SETS = ("blocked4", "blocked6", "blocked6_64", "banned4", "banned6", "banned4_nets",
              "banned6_nets")
DEGRADED = r'DEGRADED|scanward_degraded 1|"(degraded|troubles)":\["[^"\d]*'
UNITS_S = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Syslog:
    """Listens on a node's own /dev/log."""

    def __init__(self, node):
        self.lines = []
        self._node = node
        self._reading = threading.Event()
        self._reading.set()
        node.make_private("/dev")
        node.call(Path("/dev/log").unlink, missing_ok=True)
        self._socket = node.open_socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.settimeout(None)
        node.call(self._socket.bind, "/dev/log")
        node.call(os.chmod, "/dev/log", 0o666)
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self):
        while self._reading.wait() and (line := self._socket.recv(65536)):
            self.lines.append(line.decode())

    def expect(self, text):
        return wait_for(lambda: [line for line in self.lines if text in line],
                        f"{text!r} in syslog")[0]

    def stall(self):
        """Stops reading for good, and fills the queue so that the next writer would block."""
        self._reading.clear()
        with contextlib.suppress(BlockingIOError):
            while True:
                with self._node.open_socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
                    sock.setblocking(False)
                    self._node.call(sock.sendto, b"filler", "/dev/log")

    def close(self):
        self._reading.set()
        self._socket.shutdown(socket.SHUT_RD)
        self._thread.join()


class Daemon:
    """May be started and stopped many times; the events are those of the latest start."""

    def __init__(self, net, backend):
        self.net, self.backend = net, backend
        self.process = None
        self.syslog = Syslog(net.host)
        self._events, self._unread, self._output, self._read_bytes = [], b"", None, 0
        self._sentinels = itertools.count()
        self._compared, self._disagreements = set(), []
        self.configure("")
        net.host.hide(installed_paths()["State"])
        net.host.hide(installed_paths()["Control"])

    def close(self):
        """Fails the test if the daemon has died, does not stop cleanly, or has told of its health
        in two ways."""
        try:
            if self.process:
                # For pytest's report of a failed test.
                logging.info("\n".join(map(json.dumps, self._read()[:100])))
                self.stop()
            assert not self._disagreements
        finally:
            self.syslog.close()
            if self._output:
                self._output.close()

    # Its life

    def configure(self, text):
        self.net.host.write(installed_paths()["Configuration"], text)

    def arguments(self, *settings):
        """The arguments that run the daemon with these SECTION.KEY=VALUE settings."""
        settings = f"capture.backend={self.backend}", f"capture.workers={WORKERS}", *settings
        return ["run", "--json", *(word for setting in settings for word in ("--set", setting))]

    def start(self, *settings, stdout=None, under=()):
        """Returns when the daemon is ready. With `stdout` sent elsewhere, there are no events.

        `under` is a command that ends by executing its arguments, such as env or setpriv.
        """
        assert not self.process
        if self._output:
            self._output.close()
        self._events, self._unread, self._output = [], b"", tempfile.TemporaryFile("a+b")
        self._read_bytes = 0
        self.process = self.net.host.spawn(*under, SCANWARD, *self.arguments(*settings),
                                           stdout=stdout or self._output)
        if stdout:
            self.syslog.expect(f"[{self.process.pid}]: ready ")
        else:
            self.ready = self.expect("ready")
        return self

    def stop(self):
        process, self.process = self.process, None
        process.terminate()
        process.send_signal(signal.SIGCONT)
        assert process.wait(PATIENCE_S) == 0

    def kill(self):
        process, self.process = self.process, None
        process.kill()
        process.wait()

    def reboot(self):
        """Leaves of a daemon that has ended what a reboot would: the state directory."""
        host = self.net.host
        host.nft("delete table inet scanward" if "scanward" in host.nft("list tables") else "")
        host.run("rm", "-r", installed_paths()["Control"])
        boot = uuid.uuid4()
        host.write(f"/run/{boot}", f"{boot}\n")
        host.run("mount", "--bind", f"/run/{boot}", "/proc/sys/kernel/random/boot_id")

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def unable_to_load(self):
        os.kill(self.helper(), signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.helper(), signal.SIGCONT)

    def helper(self):
        """The process whose children load the rules."""
        return children(self.process.pid)[0]

    def resident_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])

    # Commands

    def command(self, *words, **options):
        result = self.net.host.run(SCANWARD, *words, **options)
        if words[0] == "status" and re.search(DEGRADED, result.stdout):
            self._compare_health(re.search(DEGRADED, result.stdout)[0])
        return result

    def health(self):
        """For each form of `status`, whether it says that all is well."""
        text, line, fields, metrics = (
            self.net.host.run(SCANWARD, "status", *form, check=False)
            for form in ([], ["--check"], ["--json"], ["--prometheus"]))
        return {"text": "Health:       working" in text.stdout,
                "check": line.returncode == 0,
                "json": '"degraded":[]' in fields.stdout,
                "prometheus": "\nscanward_degraded 0\n" in metrics.stdout}

    def _compare_health(self, sign):
        """Once for each sign of bad health that a test meets. It may change between two forms."""
        if sign in self._compared:
            return
        self._compared.add(sign)
        for _ in range(3):
            health = self.health()
            if len(set(health.values())) == 1:
                return
        self._disagreements.append(health)

    def ruleset(self, *settings):
        """The rules that it would load."""
        return self.command("ruleset", *self.arguments(*settings)[2:]).stdout

    def status(self):
        return json.loads(self.command("status", "--json").stdout)

    def dial(self):
        sock = self.net.host.open_socket(socket.AF_UNIX)
        self.net.host.call(sock.connect, str(installed_paths()["Control"] / "control"))
        return sock

    def counter(self, name):
        """Straight from the socket, since tests poll it, and a program is slow to start."""
        with self.dial() as sock:
            sock.sendall(b"status-json\n")
            sock.shutdown(socket.SHUT_WR)
            with sock.makefile("rb") as reply:
                return json.loads(reply.read()[2:].split(b"\0")[0])["counters"][name]

    def blocks(self):
        """The blocked sources, each with its line from `scanward list`."""
        rows = map(json.loads, self.command("list", "--json").stdout.splitlines())
        return {row["source"]: row for row in rows}

    def block(self, *sources, time="1h", **options):
        return self.command("block", "--for", time, "-", input="\n".join(sources), **options)

    def enforced(self, sets=BLOCK_SETS):
        """What the kernel blocks: addresses, prefixes and ranges, each with its seconds left."""
        found = {}
        for name in sets:
            listing = self.net.host.run("nft", "list", "set", "inet", "scanward", name).stdout
            for source, left in re.findall(r"(\S+) timeout \w+ expires (\w+)", listing):
                found[source + "/64" * name.endswith("_64")] = sum(
                    int(count) * UNITS_S[unit] for count, unit in re.findall(r"(\d+)(\D+)", left))
        return found

    # Events

    def _read(self):
        while data := os.pread(self._output.fileno(), 1 << 20, self._read_bytes):
            self._read_bytes += len(data)
            *lines, self._unread = (self._unread + data).split(b"\n")
            self._events += map(json.loads, lines)
        return self._events

    def events(self, *names, **fields):
        """The events so far that have one of these names, or any, and these fields."""
        return [event for event in self._read()
                if (not names or event["event"] in names) and fields.items() <= event.items()
                and not event.get("source", "").startswith(SENTINEL_PREFIX)]

    def expect(self, name, **fields):
        """Waits for an event, and returns it."""
        __tracebackhide__ = True
        event = self._wait(lambda: self.events(name, **fields), f"{name} {fields}")[0]
        if name == "degraded":
            self._compare_health(event["counter"])
        return event

    def expect_message(self, name, text, times=1):
        """Waits until so many events have `text` in their message, and returns the last one's."""
        __tracebackhide__ = True
        return self._wait(lambda: [event["message"] for event in self.events(name)
                                   if text in event["message"]][times - 1:],
                          f"{name} with {text!r}")[0]

    def _wait(self, condition, what, seconds=PATIENCE_S):
        __tracebackhide__ = True

        def while_alive():
            status = self.process.poll()
            value = condition()
            assert value or status is None, f"the daemon ended with {status} before {what}"
            return value
        return wait_for(while_alive, what, seconds)

    def provoke(self, source, verdict="block", target=None, ports=CLOSED):
        """Sends a small SYN scan that names `source`, and returns the verdict's event."""
        __tracebackhide__ = True
        self.net.outside.send(syns(source, target or host_for(source), ports))
        return self.expect(verdict, source=source)

    def settle(self, target=HOST):
        """Returns once the daemon has judged all that was sent towards `target` so far.

        It sends sentinels after that traffic and waits for their reports. They are spread scans,
        since those take longest to judge, and get nobody blocked. Sources are dealt to workers by
        the last bits of their /24, so networks in a row reach every worker.

        A flood that has just ended may have left no budget for them, so there are more if need be.
        """
        # Sentinels that fail at once would overtake a probe that waits for its answer.
        if self.backend == "packet" or (target != HOST and self.net.firewall == "none"):
            time.sleep(ANSWER_WAIT_S - SPREAD_DEFERRAL_S)
        for _ in range(2):
            with contextlib.suppress(AssertionError):
                return self._send_sentinels(target, PATIENCE_S / 3)
        return self._send_sentinels(target, PATIENCE_S)

    def _send_sentinels(self, target, seconds):
        numbers = [next(self._sentinels) for _ in range(WORKERS)]
        networks = [f"{SENTINEL_PREFIX}64.{n}" for n in numbers]
        self.net.outside.send((tcp(f"{network}.{1 + n // 2}", target, 700 + n)
                               for network in networks for n in range(80)), rate=2000)
        wanted = {f"{network}.0/24" for network in networks}
        self._wait(lambda: wanted <= {event.get("source") for event in self._read()},
                   f"the sentinels {sorted(wanted)}", seconds)

    def findings(self, target=HOST):
        """Settles, and returns all accusations so far as a set of (event, source)."""
        self.settle(target)
        return {(event["event"], event["source"]) for event in self.events(*FINDINGS)}

    def suspicions(self, target=HOST):
        """The same, and the suspects."""
        return self.findings(target) | {(event["reason"], event["source"])
                                        for event in self.events("suspect")}
