"""Running totals for the metrics, which every process adds to."""

from sqlalchemy import BigInteger, Table

from crdtrack.store.tables.columns import key, metadata, required

counters = Table("counters", metadata, key("name"), key("subject"), required("total", BigInteger))
