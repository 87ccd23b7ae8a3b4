"""Start the real Home Assistant with only its recorder and WebSocket API, and print an access token.

It runs in Home Assistant's own environment: `python home_assistant_launcher.py DIRECTORY PORT`. The `hass` command
would also start integrations that contact the internet.
"""

import asyncio
import sys
from datetime import timedelta
from unittest.mock import AsyncMock, patch

from homeassistant import auth, bootstrap, config_entries, core, loader, setup
from homeassistant.helpers import recorder


async def run_server(directory, port):
    hass = core.HomeAssistant(directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    recorder.async_initialize_recorder(hass)
    config = {"http": {"server_host": ["127.0.0.1"], "server_port": port}, "recorder": {"commit_interval": 0}}
    for domain in ("http", "websocket_api", "recorder"):
        assert await setup.async_setup_component(hass, domain, config), f"{domain} failed to start."
    await hass.async_start()
    await hass.async_block_till_done()
    user = await hass.auth.async_create_user("Meterwatch", group_ids=["system-admin"])
    refresh_token = await hass.auth.async_create_refresh_token(
        user, client_name="Meterwatch", token_type="long_lived_access_token", access_token_expiration=timedelta(days=1)
    )
    print(f"token={hass.auth.async_create_access_token(refresh_token)};", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    # The original probes the route to a public address.
    with patch("homeassistant.components.http.async_get_source_ip", AsyncMock(return_value="127.0.0.1")):
        asyncio.run(run_server(sys.argv[1], int(sys.argv[2])))
