"""Authentication and authorization for a shared dashboard."""
