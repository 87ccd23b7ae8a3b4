"""Connectors, which fetch meter files from other systems. Each is one module behind `protocol.Connector`."""
