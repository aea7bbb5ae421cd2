"""The database: connections, tables, migrations and backups. Features keep their own queries."""
