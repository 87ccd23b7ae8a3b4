"""OpenSSH's SFTP server. nss_wrapper gives it an account with a password, without a change to the system's."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.servers.process import (
    HOST,
    USER,
    create_server_directory,
    find_program,
    get_account_arguments,
    get_server_account,
    run_server_process,
    write_private_file,
)

REQUIREMENT = "OpenSSH's server and nss_wrapper (Debian: openssh-server, libnss-wrapper)"
NSS_WRAPPER_PATH = next(Path("/usr").glob("lib*/*/libnss_wrapper.so"), None)
PASSWORD_HASH = "$6$meterwatch$iUdrkL8MtSVk2VaRg2FtkmbW9w3q2cxZzXLVW5VpY/5S5k2zx5Xo/vIug6exwhPt4DFXA3hadWy/hCJLH8cSG0"
"""Of `process.PASSWORD`, from `openssl passwd -6`."""
CONFIG = """
ListenAddress {host}:{port}
PidFile none
AuthorizedKeysFile {directory}/client.pub
StrictModes no
UsePAM no
KbdInteractiveAuthentication no
DisableForwarding yes
MaxStartups 100
Subsystem sftp internal-sftp
ForceCommand internal-sftp -R
"""


def is_installed():
    return bool(find_program("sshd") and NSS_WRAPPER_PATH)


def generate_key(path, key_type="ed25519"):
    """Write a key pair to `path` and `path`.pub, and return the private key."""
    command = [find_program("ssh-keygen"), "-q", "-t", key_type, "-N", "", "-C", "", "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **get_account_arguments())
    return path.read_text()


@contextmanager
def run_openssh(host_key_types=("ed25519",)):
    """Yield a server with a `port`, the user's `home` directory and `private_key`, and its public `host_keys`."""
    account = get_server_account()
    with create_server_directory() as directory:
        home = directory / "home"
        home.mkdir()
        home.chmod(0o755)
        for key_type in host_key_types:
            generate_key(directory / key_type, key_type)
        private_key = generate_key(directory / "client")
        users = f"{USER}:{PASSWORD_HASH}:{account.pw_uid}:{account.pw_gid}::{home}:/bin/sh\n"
        environment = {
            "LD_PRELOAD": NSS_WRAPPER_PATH,
            "NSS_WRAPPER_PASSWD": write_private_file(directory / "passwd", users),
            "NSS_WRAPPER_GROUP": write_private_file(directory / "group", f"{USER}:x:{account.pw_gid}:\n"),
        }

        def configure(port):
            config = CONFIG.format(host=HOST, port=port, directory=directory)
            config += "".join(f"HostKey {directory / key_type}\n" for key_type in host_key_types)
            if b"persourcepenalties" in Path(find_program("sshd")).read_bytes():  # from 9.8, failed logins ban a host
                config += "PerSourcePenalties no\n"
            return [find_program("sshd"), "-D", "-e", "-f", write_private_file(directory / "sshd_config", config)]

        with run_server_process(directory, configure, lambda _, log: "listening on" in log, env=environment) as port:
            yield SimpleNamespace(
                port=port,
                home=home,
                private_key=private_key,
                host_keys={name: (directory / f"{name}.pub").read_text().strip() for name in host_key_types},
                log_path=directory / "server.log",
            )
