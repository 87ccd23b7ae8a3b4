"""The digest topics that each recipient has received."""

import pandas as pd

from ..domain.recipient import Recipient
from .database import SiteTransaction
from .serialization import decode_timestamp, encode_timestamp


def read_deliveries(transaction: SiteTransaction, recipient: Recipient) -> dict[str, pd.Timestamp]:
    """Return the time at which each topic was first sent to `recipient`."""
    query = "SELECT topic, sent_at FROM deliveries WHERE site_id = :site_id AND recipient_key = :key"
    rows = transaction.execute(query, key=recipient.key)
    return {topic: decode_timestamp(sent_at, transaction.timezone) for topic, sent_at in rows}


def insert_delivery(transaction: SiteTransaction, recipient: Recipient, topic: str, sent_at: pd.Timestamp) -> None:
    transaction.insert_row(
        "deliveries", "IGNORE", recipient_key=recipient.key, topic=topic, sent_at=encode_timestamp(sent_at)
    )
