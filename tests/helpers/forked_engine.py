"""Real engines that start at once: `serve` imports torch one time and forks for each `relay`."""

import os
import signal
import socket
import sys


def serve(path):
    import transformers.models.llama.modeling_llama  # noqa: F401

    from thinkin.core.engine import server, worker  # noqa: F401

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while True:
            connection, _ = listener.accept()
            environment, descriptors, *_ = socket.recv_fds(connection, 1 << 16, 3)
            # A relay that was killed just after it connected has sent nothing.
            if descriptors and os.fork() == 0:
                os.environ.update(pair.split("=", 1) for pair in environment.decode().split("\0"))
                for number, descriptor in enumerate(descriptors):
                    os.dup2(descriptor, number)
                    os.close(descriptor)
                server.serve()
            connection.close()
            for descriptor in descriptors:
                os.close(descriptor)


def relay(path):
    """Hands its own pipes to a new engine, and lives as long as that does."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        folders = "\0".join(f"{k}={v}" for k, v in os.environ.items() if k.startswith("XDG_"))
        socket.send_fds(connection, [folders.encode()], [0, 1, 2])
        while connection.recv(64):
            pass
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    {"serve": serve, "relay": relay}[sys.argv[1]](sys.argv[2])
