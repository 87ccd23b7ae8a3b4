"""Passwords and tokens, kept outside the database so that no copy of it contains one."""

from dataclasses import dataclass
from pathlib import Path

from ..io.files import write_files_atomically


@dataclass(frozen=True)
class SecretStore:
    """A directory that only its owner can read. Each secret is a file, so concurrent writers need no lock."""

    directory: Path

    def read_secret(self, secret_id: str) -> str | None:
        path = self.directory / secret_id
        return path.read_text("utf-8") if path.is_file() else None

    def write_secret(self, secret_id: str, secret: str) -> None:
        self.directory.mkdir(0o700, exist_ok=True)
        write_files_atomically({self.directory / secret_id: secret.encode()}, 0o600)

    def delete_secret(self, secret_id: str) -> None:
        if secret_id:
            (self.directory / secret_id).unlink(missing_ok=True)
