"""A fleet: real servers on a node of their own, and members that each have a test network.

    servers: 10.9.0.1  --  10.9.N.1 / 10.9.N.2  --  the host of member N
"""

import contextlib
import json
import re
import shutil
import socket
import ssl
import subprocess
import time

from net.daemon import Daemon
from net.network import Network
from net.node import Node
from net.relay import Relay
from tools.program import PATIENCE_S, SCANWARD, wait_for

SERVER, PORT, FOLDER = "10.9.0.1", 4223, "/run/fleet"
# The server hangs up after two pings that get no answer, and only ask() answers them.
PING_GAP_S = 30


class Member(Daemon):
    def __init__(self, net, backend):
        super().__init__(net, backend)
        self.relay = Relay(self)

    def fleet_status(self):
        return json.loads(self.command("fleet", "status", "--json", check=False).stdout or "{}")

    def await_connected(self):
        wait_for(lambda: self.fleet_status().get("connected"), "the fleet", 3 * PATIENCE_S)

    def await_scans(self, **wanted):
        """Until it has read so many scans from each of these members."""
        def counts():
            return {row["name"]: row["scans"] for row in self.fleet_status()["members"]}
        wait_for(lambda: wanted.items() <= counts().items(), f"scans: {wanted}", 3 * PATIENCE_S)
        return counts()

    def witnesses(self, source):
        answer = json.loads(self.command("why", source, "--json").stdout)
        return {row["member"] for row in answer["fleet"]}

    def await_witnesses(self, source, *names):
        wait_for(lambda: self.witnesses(source) == set(names), f"word from {names}", 3 * PATIENCE_S)


class Fleet:
    def __init__(self, backend, servers=1, copy_of=None):
        """`copy_of` is a folder that was made with these constants."""
        self.backend = backend
        self._cleanup = contextlib.ExitStack()
        self.node = self._cleanup.enter_context(contextlib.closing(Node()))
        self.node.ip("link set lo up", f"address add {SERVER}/32 dev lo")
        if copy_of:
            shutil.copytree(copy_of, self.node.path(FOLDER))
        else:
            self.admin("init", *(f"--server={SERVER}:{PORT + n}" for n in range(servers)))
        self.servers = [None] * servers
        self._count = 0

    def close(self):
        self._cleanup.close()

    def admin(self, verb, *words, **options):
        return self.node.run(SCANWARD, "fleet", verb, FOLDER, *words, **options)

    def start_server(self, number=0):
        name = f"nats-server-{number + 1}" if number else "nats-server"
        self.servers[number] = self.node.spawn("nats-server", "-c", f"{FOLDER}/{name}.conf")
        wait_for(lambda: f":{PORT + number} " in self.node.run("ss", "-ltn").stdout, "the server")

    def kill_server(self, number=0):
        self.servers[number].kill()
        self.servers[number].wait()

    def member(self, name, settings="", wait=True):
        """Adds a member if need be, and starts its daemon and its relay on a new host."""
        if not self.node.path(f"{FOLDER}/{name}").exists():
            self.admin("add", name)
        net = self._cleanup.enter_context(contextlib.closing(Network()))
        self._count += 1
        link, subnet = f"member{self._count}", f"10.9.{self._count}"
        self.node.ip(f"link add {link} index {200 + self._count} up type veth"
                     f" peer fleet index 300 netns {net.host.pid}",
                     f"address add {subnet}.1/24 dev {link}")
        net.host.ip("link set fleet up", f"address add {subnet}.2/24 dev fleet",
                    f"route add {SERVER} via {subnet}.1")
        shutil.copytree(self.node.path(f"{FOLDER}/{name}"), net.host.path("/run/member"))
        member = self._cleanup.enter_context(contextlib.closing(Member(net, self.backend)))
        self._cleanup.callback(member.relay.close)
        member.configure(f"[fleet]\ncredentials = /run/member\n{settings}\n")
        member.start().relay.start()
        if wait:
            member.await_connected()
        return member

    def member_id(self, name):
        return self.node.path(f"{FOLDER}/{name}/member.txt").read_text().split("\n")[1]

    def client(self, name, certificate=True):
        """A connection of a test's own, with a member's credentials."""
        if not self.node.path(f"{FOLDER}/{name}").exists():
            self.admin("add", name)
        return Client(self, name, certificate)


class Client:
    """Enough of NATS's protocol to say whatever a member's credentials allow."""

    def __init__(self, fleet, name, certificate=True):
        folder = fleet.node.path(f"{FOLDER}/{name}")
        self.id = fleet.member_id(name)
        self.context = ssl.create_default_context(cafile=folder / "ca.crt")
        if certificate:
            self.context.load_cert_chain(folder / "member.crt", folder / "member.key")
        self._node, self.socket, self._lines = fleet.node, None, None

    def connect(self, port=PORT):
        """Returns whether the server has accepted it."""
        self._heard_s = time.monotonic()
        plain = self._node.open_socket(socket.AF_INET)
        plain.connect((SERVER, port))
        with plain.makefile("rb") as greeting:
            assert greeting.readline().startswith(b"INFO")
        try:
            self.socket = self._node.adopt(
                self.context.wrap_socket(plain, server_hostname="scanward-fleet"))
            self._lines = self.socket.makefile("rb")
            self.socket.sendall(b'CONNECT {"verbose":false,"headers":true,"no_responders":true,'
                                b'"protocol":1}\r\nPING\r\n')
            if self._lines.readline() != b"PONG\r\n":
                return False
            self.socket.sendall(b"SUB reply 1\r\n")
            return True
        except (ssl.SSLError, ConnectionError):
            return False

    def close(self):
        self._lines.close()
        self.socket.close()

    def await_accepted(self):
        wait_for(self.connect, "the server to know the member")
        return self

    def send(self, subject, body, reply="", headers=""):
        body = body if isinstance(body, str) else json.dumps(body)
        head = f"NATS/1.0\r\n{headers}\r\n" if headers else ""
        start = f"HPUB {subject} {reply} {len(head)}" if head else f"PUB {subject} {reply}"
        self.socket.sendall(f"{start} {len(head + body)}\r\n{head}{body}\r\n".encode())

    def ask(self, subject, body="", headers=""):
        """The answer, or None if the server has nobody to give one."""
        if time.monotonic() - self._heard_s > PING_GAP_S:
            self.close()
            self.await_accepted()
        self._heard_s = time.monotonic()
        self.send(subject, body, "reply", headers)
        while not (line := self._lines.readline()).startswith((b"MSG", b"HMSG")):
            assert line, "the server hung up"
            if line == b"PING\r\n":
                self.socket.sendall(b"PONG\r\n")
        answer = self._lines.read(int(line.split()[-1]) + 2)
        if answer.startswith(b"NATS/1.0 503"):
            return None
        return json.loads(answer[answer.index(b"{"):])

    def report(self, source, kind="scan", **fields):
        return self.ask(f"fleet.{kind}.{self.id}", sighting(source, **fields))


def sighting(source, **fields):
    return {"version": 1, "source": source, "age_ms": 0, **fields}


def server_version():
    said = subprocess.run(["nats-server", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", said).groups()))


def has_fleet():
    said = subprocess.run([SCANWARD, "fleet", "nothing"], capture_output=True, text=True).stderr
    return shutil.which("nats-server") and "no fleet" not in said
