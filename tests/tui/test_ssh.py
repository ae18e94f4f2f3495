"""Through a real OpenSSH server, started on loopback with throwaway keys."""

import os
import shlex
import shutil
import socket
import subprocess
import time

import psutil
import pytest

from tests.helpers.terminal import THINKIN, assert_all_end
from thinkin.data.folders import state_folder

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="needs OpenSSH's sshd")


@pytest.fixture
def server(tmp_path):
    """The server's process, and the start of a command that logs in to it."""
    for key in "host", "user":
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "banner").write_text("Authorised users only\n")
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    folders = " ".join(
        f"{k}={v}" for k, v in os.environ.items() if k.startswith("XDG_") and k.endswith("_HOME")
    )
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
        f"Banner {tmp_path}/banner\nSetEnv LANG=C.UTF-8 {folders}\n"
    )
    command = [SSHD, "-D", "-e", "-f", tmp_path / "sshd_config"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        if "listening" not in (said := daemon.stderr.readline()):
            daemon.kill()
            pytest.skip(f"sshd cannot start here: {said}")
        options = [f"UserKnownHostsFile={tmp_path}/known", "IdentitiesOnly=yes", "BatchMode=yes"]
        login = ["ssh", "-F", "/dev/null", "-i", str(tmp_path / "user"), "-p", str(port)]
        yield psutil.Process(daemon.pid), [*login, *(f"-o{each}" for each in options)]
        daemon.kill()


def cut_link(daemon):
    """Returns the processes that were running behind it."""
    behind = daemon.children(recursive=True)
    for process in [process for process in behind if process.name().startswith("sshd")]:
        process.kill()
    return behind


def test_the_app_over_ssh_comes_back_after_a_dropped_connection(terminal, server, tiny_folder):
    daemon, login = server
    remote = [*login, "-t", "127.0.0.1", THINKIN]
    app = terminal(*remote, "-m", tiny_folder, "-p", "music", "--word", "ja=音楽")
    app.wait_for("Layer 4 after")
    app.type("e、日本の首都")
    app.wait_for("music、日本の首都")
    app.press("Escape", "j")
    app.wait_for("Layer 3 after")
    assert_all_end(cut_link(daemon))

    screen = terminal(*remote).wait_for("Layer 3 after")
    assert "music、日本の首都" in screen
    assert "ja 音楽" in screen
    assert state_folder().exists()


def test_via_ssh_survives_a_link_cut_in_mid_request(terminal, server, tiny_folder):
    daemon, login = server
    via = shlex.join([*login, "127.0.0.1", "echo Message of the day;"])
    app = terminal(THINKIN, "--via", via, "--remote-thinkin", THINKIN, "-m", tiny_folder, "-p", "a")
    app.wait_for("Layer 4 after")
    (engine,) = [p for p in daemon.children(recursive=True) if p.cmdline()[-1:] == ["engine"]]
    assert engine.net_connections("inet") == []

    engine.suspend()  # so that the next request is still unanswered when the link goes
    app.type("eb")
    app.press("Escape")
    app.wait_for("Working")
    behind = cut_link(daemon)
    time.sleep(0.1)
    engine.resume()
    app.wait_for("The link to the engine broke")
    assert_all_end(behind)
    app.press("r")
    app.wait_for("Layer 4 after b")
