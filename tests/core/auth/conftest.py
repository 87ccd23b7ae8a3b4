import json

import pytest

AUTH = {
    "redirect_uri": "https://energy.school.example/oauth2callback",
    "cookie_secret": "hunter2" * 5,
    "client_id": "meterwatch",
    "client_secret": "hunter2",
    "server_metadata_url": "https://sign-in.school.example/.well-known/openid-configuration",
}


@pytest.fixture
def write_sharing_file(tmp_path):
    def write_file(viewers=("viewer@school.example",), editors=("editor@school.example",), access=None, **auth):
        tables = {"auth": AUTH | auth, "access": {"viewers": viewers, "editors": editors} | (access or {})}
        lines = [f"{table}.{key} = {json.dumps(value)}" for table in tables for key, value in tables[table].items()]
        (tmp_path / "sharing.toml").write_text("\n".join(lines))
        return tmp_path / "sharing.toml"

    return write_file
