"""What a user can do to a workspace and its sites."""
