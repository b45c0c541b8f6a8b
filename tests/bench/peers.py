"""Debian's scanlogd, PortSentry and psad, each running on the host of a test network.

    with start("psad", net) as peer:
        ...traffic...
        print(peer.accused())

Nothing is installed: the packages are unpacked into a cache. A closed network cannot download,
so fill the cache before entering one, with fetch() or `PYTHONPATH=tests python3 -m bench.peers`.

Each peer has its shipped configuration, but for what its class says. All report through syslog.
"""

import contextlib
import ctypes
import fcntl
import ipaddress
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from net.daemon import Syslog
from tools.program import PATIENCE_S, stat_fields, wait_for

PEERS = ("scanlogd", "portsentry", "psad")

CACHE = Path(os.environ.get("SCANWARD_CACHE") or
             Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "scanward"))

# What a peer needs beside its own package. psad's mail server and whois client are left out.
NEEDS = {"psad": ("ulogd2", "libunix-syslog-perl", "libnet-ip-perl", "libnetaddr-ip-perl",
                  "libdate-calc-perl", "libiptables-chainmgr-perl")}

# A forged flood can get a source accused with each packet.
MAX_ACCUSED = 100_000
# How long a peer may take to work off what a flood has left it.
BACKLOG_S = 20 * PATIENCE_S


class Unavailable(Exception):
    """The peer cannot be had on this machine. The message says why."""


def start(name, net):
    """A context manager that gives a Peer once it watches `net.host`, and ends it afterwards."""
    kind = {"scanlogd": Scanlogd, "portsentry": PortSentry, "psad": Psad}[name]
    return kind(fetch(name), net).running()


def version(name):
    """The version of Debian's package."""
    return (fetch(name) / "version").read_text()


# Packages

def fetch(name):
    """Returns the directory where the peer is unpacked, downloading it if need be."""
    root = CACHE / f"peer-{name}"
    if not root.exists():
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            with open(CACHE / "lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not root.exists():
                    _unpack(name, root)
        except OSError as error:
            raise Unavailable(f"cannot fetch {name}: {error}") from None
        except subprocess.CalledProcessError as error:
            cause = error.stderr.strip().rpartition("\n")[2]
            raise Unavailable(f"cannot fetch {name}: {cause}") from None
    return root


def _unpack(name, root):
    with tempfile.TemporaryDirectory(prefix="partial.", dir=CACHE) as work:
        def run(*command):
            return subprocess.run(command, cwd=work, env={**os.environ, "LC_ALL": "C"}, text=True,
                                  capture_output=True, check=True).stdout

        needs = NEEDS.get(name, ())
        plan = run("apt-get", "--simulate", "--no-install-recommends", "install", *needs)
        packages = {name, *needs, *re.findall(r"^Inst (\S+)", plan, re.M)}
        user = run("id", "-un").strip()
        run("apt-get", "download", "-qq", "-o", f"APT::Sandbox::User={user}", *packages)
        for deb in Path(work).glob("*.deb"):
            run("dpkg-deb", "-x", deb, "root")
        deb, = Path(work).glob(f"{name}_*.deb")
        Path(work, "root/version").write_text(run("dpkg-deb", "-f", deb, "Version").strip())
        Path(work, "root").rename(root)


# Processes

def processes(node):
    """The programs that run in a node, as {process id: path of the executable}."""
    found, namespace = {}, os.readlink(f"/proc/{node.pid}/ns/net")
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(entry / "ns/net") == namespace:
                found[int(entry.name)] = (entry / "exe").readlink()
    return found


def _asleep(pid):
    return stat_fields(pid)[3] == "S"


def end(pid):
    """Kills a process and waits for it, even a daemon, which is not our child."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as handle:
        signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
        assert select.select([handle], [], [], PATIENCE_S)[0], f"process {pid} does not end"


# The peers

class Reports:
    """Takes the place of Syslog's list of lines, and keeps little however many come."""

    def __init__(self, accusation):
        self._accusation = re.compile(accusation)
        self.accused, self.others = set(), []
        self.marked = threading.Event()

    def append(self, line):
        if match := self._accusation.search(line):
            if len(self.accused) < MAX_ACCUSED:
                self.accused.add(match[1])
        elif line == "mark":
            self.marked.set()
        elif len(self.others) < 1000:
            self.others.append(line)


class Peer:
    """A subclass has _start(), and ACCUSATION: its report, with the source as the first group."""

    def __init__(self, root, net):
        self._root, self._net, self._host = root, net, net.host
        self._cleanup = contextlib.ExitStack()
        self._reports = Reports(self.ACCUSATION)
        self.pids = []

    @contextlib.contextmanager
    def running(self):
        with contextlib.closing(Syslog(self._host)) as syslog, self._cleanup:
            syslog.lines = self._reports
            self._start()
            self.settle()
            yield self

    def settle(self):
        """Returns once the peer has judged the traffic, which must be over. Fails if it died."""
        wait_for(self._idle, f"{type(self).__name__} to catch up", BACKLOG_S)
        self._reports.marked.clear()
        with self._host.open_socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            self._host.call(sock.sendto, b"mark", "/dev/log")
        assert self._reports.marked.wait(PATIENCE_S)

    def accused(self):
        """Settles, and returns the addresses reported so far."""
        self.settle()
        return {str(ipaddress.ip_address(source)) for source in self._reports.accused.copy()}

    def _idle(self):
        # A packet wakes its reader as it arrives, so one that sleeps has none left to read.
        assert processes(self._host).keys() >= set(self.pids), f"died: {self._reports.others}"
        return all(map(_asleep, self.pids))

    def _daemonize(self, program, *arguments):
        """Starts a program that forks, and finds its child by executable and namespace."""
        program = (self._root / program).resolve()
        status = self._host.spawn(program, *arguments, stdout=subprocess.DEVNULL).wait(PATIENCE_S)
        for pid, path in processes(self._host).items():
            if path == program and pid not in self.pids:
                self._own(pid)
        assert status == 0, f"{program} ended with {status}: {self._reports.others}"

    def _own(self, pid):
        self.pids.append(pid)
        self._cleanup.callback(end, pid)


class Scanlogd(Peer):
    """It has no settings. It sees only TCP over IPv4, and only what the firewall lets in."""

    ACCUSATION = r"scanlogd: ([\d.]+)(?::\d+)? to "

    def _start(self):
        users = self._host.path("/etc/passwd").read_text()
        self._host.write("/etc/passwd", users + "scanlogd:x:64999:65534::/:/usr/sbin/nologin\n")
        self._host.make_private("/run/scanlogd/empty")
        self._daemonize("usr/sbin/scanlogd")
        assert self.pids, "scanlogd did not stay"


class PortSentry(Peer):
    """In its advanced stealth modes, which watch every unused port below 1024.

    The plain ones, -stcp and -sudp, watch some two dozen listed ports each, which the tests' scans
    mostly pass by. As Debian ships it, it blocks nobody.
    """

    ACCUSATION = r"attackalert: .* from host: \S+/([\d.]+) to "
    MODES = "-atcp", "-audp"

    def _start(self):
        shipped = self._root / "etc/portsentry"
        self._host.write("/etc/portsentry/portsentry.conf",
                         (shipped / "portsentry.conf").read_text().replace("/var/lib/", "/run/"))
        self._host.write("/etc/portsentry/portsentry.ignore",
                         (shipped / "portsentry.ignore.static").read_text())
        self._host.make_private("/run/portsentry")
        for mode in self.MODES:
            self._daemonize("usr/sbin/portsentry", mode)
        wait_for(lambda: sum("is now active" in line for line in self._reports.others) ==
                 len(self.MODES), "PortSentry to listen")


class Psad(Peer):
    """With its logging rule, and without mail, whois, DNS or the download of signatures.

    psad reads the lines of the kernel's LOG target, which prints nothing from a network namespace
    unless a machine-wide sysctl is set. Here they come through NFLOG and ulogd2's LOGEMU output
    instead, and PacketLog mends their format. ulogd is one of `pids`, as a syslog daemon would be.

    Behind the site firewall, the rules log what that drops. With none, they are the ones that
    fwcheck_psad asks for, at the end of INPUT and FORWARD, and so log every packet: psad then
    takes many an honest client for a scanner. It judges every five seconds, so whoever measures
    its cost must settle() before stopping the clock.
    """

    ACCUSATION = r"scan detected (?:\(.*?\): )?(\S+) -> "
    GROUP = 1
    HOME = Path("/run/psad")

    def _start(self):
        # psad makes a directory for each source, so its files get a place of a fixed size.
        self._host.make_private(self.HOME)
        self._host.run("mount", "-t", "tmpfs", "-o", "size=1g,nr_inodes=0", "tmpfs", self.HOME)
        self._cleanup.callback(self._host.run, "umount", "--lazy", self.HOME)
        self._log = PacketLog(self._host.path(self.HOME / "packets"))
        self._cleanup.callback(self._log.close)

        self._start_ulogd()
        self._start_psad()
        self._add_rules()

    def _spawn(self, program, *arguments, **options):
        libraries = ":".join(map(str, self._root.glob("usr/lib/*-linux-*")))
        modules = ":".join(str(path) for pattern in ("usr/share/perl5", "usr/lib/*/perl5/*")
                           for path in self._root.glob(pattern))
        process = self._host.spawn(self._root / program, *arguments, **options, env={
            **os.environ, "LD_LIBRARY_PATH": libraries, "PERL5LIB": modules})
        self._cleanup.callback(process.wait)
        self._own(process.pid)
        return process

    def _start_ulogd(self):
        stack = "NFLOG", "BASE", "IFINDEX", "IP2STR", "PRINTPKT", "LOGEMU"
        self._host.write(self.HOME / "ulogd.conf", "\n".join([
            "[global]", 'logfile="syslog"',
            *(f'plugin="{path}"' for name in stack
              for path in self._root.glob(f"usr/lib/*/ulogd/ulogd_*_{name}.so")),
            "stack=" + ",".join(f"{name.lower()}:{name}" for name in stack),
            "[nflog]", f"group={self.GROUP}",
            # The largest that its shipped configuration suggests, so that a burst is not lost.
            "netlink_socket_buffer_size=1085440", "netlink_socket_buffer_maxsize=1085440",
            "[logemu]", 'file="/proc/self/fd/1"', "sync=1", ""]))
        self._spawn("usr/sbin/ulogd", "-c", self.HOME / "ulogd.conf", stdout=self._log.inlet)
        wait_for(lambda: Peer._idle(self) and self._queued() is not None, "ulogd to listen")

    def _start_psad(self):
        shipped = self._root / "etc/psad"
        settings = {
            "HOSTNAME": "host", "ALERTING_METHODS": "noemail", "IFCFGTYPE": "iproute2",
            "ENABLE_WHOIS_LOOKUPS": "N", "ENABLE_DNS_LOOKUPS": "N",
            "AUTO_DETECT_JOURNALCTL": "N", "IPT_SYSLOG_FILE": self.HOME / "packets",
            # What psad.conf suggests where memory is limited.
            "MAX_SCAN_IP_PAIRS": 50000,
            "INSTALL_ROOT": self._root, "PSAD_DIR": self.HOME / "log", "PSAD_RUN_DIR": self.HOME,
            "PSAD_FIFO_DIR": self.HOME, "CONF_ARCHIVE_DIR": self.HOME / "archive",
            # It insists on finding these, though detection needs none of them.
            **{f"{name}Cmd": shutil.which("true") for name in (
                "iptables", "ip6tables", "killall", "netstat", "ps")}}
        self._host.write(self.HOME / "changes.conf",
                         "".join(f"{key} {value};\n" for key, value in settings.items()))
        # As a log server, it leaves the firewall to us.
        self._psad = self._spawn("usr/sbin/psad", "--no-daemon", "--log-server",
                                 "--config", shipped / "psad.conf",
                                 "--Override-config", self.HOME / "changes.conf",
                                 stdout=subprocess.DEVNULL).pid
        wait_for(lambda: Peer._idle(self) and self._between_rounds(), "psad to start",
                 4 * PATIENCE_S)
        self._log.read_by(self._psad)

    def _add_rules(self):
        log = f"log group {self.GROUP}"
        if self._net.firewall == "none":
            self._host.nft("table inet psad {\n" + "".join(
                f"chain {hook} {{ type filter hook {hook} priority filter; iif != lo {log}; }}\n"
                for hook in ("input", "forward")) + "}")
            self._cleanup.callback(self._host.nft, "delete table inet psad")
            return
        for verb, chain, rule in (("insert", "permitted", f"index 1 ct state invalid {log}"),
                                  ("add", "input", log), ("add", "forward", log)):
            echo = self._host.run("nft", "--echo", "--handle",
                                  f"{verb} rule inet site {chain} {rule}").stdout
            handle = re.search(r"# (handle \d+)", echo)[1]
            self._cleanup.callback(self._host.nft, f"delete rule inet site {chain} {handle}")

    def _queued(self):
        """How many packets the kernel holds back for a batch; None if nobody listens."""
        with contextlib.suppress(FileNotFoundError):
            table = Path(f"/proc/{self._host.pid}/net/netfilter/nfnetlink_log").read_text()
            for group, _, queued, *_ in map(str.split, table.splitlines()):
                if int(group) == self.GROUP:
                    return int(queued)
        return None

    def _between_rounds(self):
        """psad reads the log, judges what it has read, and sleeps for five seconds."""
        return "nanosleep" in Path(f"/proc/{self._psad}/wchan").read_text()

    def settle(self):
        # Stage by stage, since with no firewall a stray packet may enter the pipeline at any time.
        wait_for(lambda: not self._queued(), "the kernel to send its batch")
        wait_for(lambda: _asleep(self.pids[0]) and self._log.is_drained(), "ulogd to catch up")
        size_bytes = self._log.size_bytes
        wait_for(lambda: Peer._idle(self) and self._log.read_bytes() >= size_bytes and
                 self._between_rounds(), "psad to catch up", BACKLOG_S)
        super().settle()


def _spell_out(match):
    return b" SRC=%s DST=%s" % tuple(
        socket.inet_pton(socket.AF_INET6, address.decode()).hex(":", 2).encode()
        for address in match.groups())


class PacketLog:
    """Copies ulogd's lines from the pipe `inlet` to a file, in the kernel's format and in bounds.

    What the reader has read is freed, and lines are dropped while it is far behind. So a long
    flood costs psad less here than with a log that grows without limit.
    """

    MAX_UNREAD_BYTES = 64 << 20
    # Left as ulogd writes them, psad could not parse a NULL scan, SCTP or anything over IPv6.
    MENDS = ((re.compile(rb" SEQ=\d+ ACK=\d+( WINDOW=\d+)"), rb"\1 RES=0x00"),
             (re.compile(rb" PROTO=SCTP .*"), rb" PROTO=132 "),
             (re.compile(rb" SRC=([0-9a-f]*:\S+) DST=(\S+)"), _spell_out))

    def __init__(self, path):
        self._file = open(path, "wb", buffering=0)
        self._outlet, self.inlet = os.pipe()
        self._reader_info = None
        self.size_bytes = self._freed_bytes = 0
        self._copying = threading.Lock()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def close(self):
        """The writer must have ended."""
        os.close(self.inlet)
        self._thread.join()
        os.close(self._outlet)
        self._file.close()

    def read_by(self, pid):
        """Names the process that has the file open for reading."""
        descriptor, = (link.name for link in Path(f"/proc/{pid}/fd").iterdir()
                       if link.samefile(self._file.name))
        self._reader_info = Path(f"/proc/{pid}/fdinfo/{descriptor}")

    def read_bytes(self):
        with contextlib.suppress(OSError):
            if self._reader_info:
                return int(self._reader_info.read_text().split()[1])
        return 0

    def is_drained(self):
        with self._copying:
            return not select.select([self._outlet], [], [], 0)[0]

    def _copy(self):
        rest = b""
        while select.select([self._outlet], [], []):
            with self._copying:
                if not (data := os.read(self._outlet, 1 << 16)):
                    return
                lines, newline, rest = (rest + data).rpartition(b"\n")
                self._append(lines + newline)

    def _append(self, lines):
        read_bytes = self.read_bytes()
        if read_bytes > self._freed_bytes:
            punch_hole_keep_size = 3
            ctypes.CDLL(None).fallocate64(self._file.fileno(), punch_hole_keep_size,
                                          ctypes.c_int64(0), ctypes.c_int64(read_bytes))
            self._freed_bytes = read_bytes
        if self.size_bytes - read_bytes < self.MAX_UNREAD_BYTES:
            for pattern, replacement in self.MENDS:
                lines = pattern.sub(replacement, lines)
            self.size_bytes += self._file.write(lines)


if __name__ == "__main__":
    for peer in PEERS:
        try:
            print(peer, version(peer))
        except Unavailable as reason:
            print(reason, file=sys.stderr)
