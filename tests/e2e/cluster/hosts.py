"""Hosts on this machine. Each has a network namespace of its own, and folders that the others cannot see."""

import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from tests.processes import Command
from tests.support import missing_service


def ip(*arguments):
    subprocess.run(["ip", *map(str, arguments)], check=True)


class Network(ExitStack):
    """A bridge with no route out. The tests and their servers are at its `address`."""

    def __init__(self, folder, scratch):
        super().__init__()
        if subprocess.run("unshare --net --mount ip link set lo up", shell=True, capture_output=True).returncode:
            missing_service("these tests make hosts of their own, which needs root and iproute2")
        self._folder, self._scratch = folder, scratch
        self._name, self._prefix = f"cd{secrets.token_hex(3)}", f"10.213.{secrets.randbelow(256)}"
        self.address = f"{self._prefix}.1"
        ip("link", "add", self._name, "type", "bridge")
        self.callback(ip, "link", "delete", self._name)
        ip("address", "add", f"{self.address}/24", "dev", self._name)
        ip("link", "set", self._name, "up")

    def add_host(self, number, hidden=()):
        """Makes a host that has its own `scratch`, and an empty folder in place of each hidden one."""
        mounts = [f"mkdir -p {each} && mount -t tmpfs none {each}" for each in (self._scratch, *hidden)]
        script = " && ".join([*mounts, "ip link set lo up", "echo ready >&2", "exec sleep 7200"])
        holder = self.enter_context(Command(self._folder, script, program=["unshare", "--net", "--mount", "sh", "-c"]))
        holder.wait_for("ready")
        host = Host(holder.process.pid, f"{self._prefix}.{number}", f"{self._name}-{number}")
        ip("link", "add", host.cable, "type", "veth", "peer", "eth0", "netns", holder.process.pid)
        ip("link", "set", host.cable, "master", self._name, "up")
        script = f"ip address add {host.address}/24 dev eth0 && ip link set eth0 up"
        subprocess.run([*host.shell_in("/"), "sh", "-c", script], check=True)
        return host


class Host:
    def __init__(self, pid, address, cable):
        self._pid, self.address, self.cable = pid, address, cable

    def shell_in(self, folder):
        """The words before a program that run it on this host, without the settings of a Ray on loopback."""
        unset = ["--unset=RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "--unset=GLOO_SOCKET_IFNAME"]
        return ["nsenter", f"--target={self._pid}", "--net", "--mount", "env", *unset, f"--chdir={folder}"]

    @contextmanager
    def cut_off(self):
        ip("link", "set", self.cable, "down")
        try:
            yield
        finally:
            ip("link", "set", self.cable, "up")
