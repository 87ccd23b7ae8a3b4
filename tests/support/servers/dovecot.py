"""Dovecot 2.3, serving IMAP over TLS. Any user name has its own mailbox, with `PASSWORD` or `ASCII_PASSWORD`."""

import base64
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.servers.process import (
    HOST,
    PASSWORD,
    create_server_directory,
    find_program,
    get_server_account,
    run_server_process,
    write_private_file,
)

REQUIREMENT = "Dovecot 2.3 (Debian 12: dovecot-imapd)"
ASCII_PASSWORD = "hunter2-ascii"
CONFIG = """
protocols = imap
listen = {host}
base_dir = {directory}/run
state_dir = {directory}/state
log_path = /dev/stderr
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
mail_max_userip_connections = 100
ssl = required
ssl_cert = <{directory}/server.pem
ssl_key = <{directory}/server.pem
auth_mechanisms = plain
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={{PLAIN.BASE64}}{password} nodelay=y
}}
passdb {{
  driver = static
  args = password={ascii_password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={directory}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


def is_installed():
    program = find_program("dovecot")
    return bool(program) and subprocess.check_output([program, "--version"], text=True).startswith("2.3.")


def _is_ready(port, log):
    with socket.socket() as probe:
        return "starting up" in log and probe.connect_ex((HOST, port)) == 0


@contextmanager
def run_dovecot(certificate_pem):
    """Yield a server with a `port`."""
    import grp  # POSIX only

    account = get_server_account()
    names = {"host": HOST, "user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
    password = base64.b64encode(PASSWORD.encode()).decode()
    with create_server_directory() as directory:
        write_private_file(directory / "server.pem", certificate_pem)

        def configure(port):
            config = CONFIG.format(
                directory=directory, port=port, password=password, ascii_password=ASCII_PASSWORD, **names
            )
            return [find_program("dovecot"), "-F", "-c", write_private_file(directory / "dovecot.conf", config)]

        with run_server_process(directory, configure, _is_ready) as port:
            yield SimpleNamespace(port=port, log_path=directory / "server.log")
