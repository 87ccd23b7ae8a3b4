"""The digest: a daily or weekly message with what each recipient has not yet been sent."""
