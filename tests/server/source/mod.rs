//! Sources that follow a real PostgreSQL.
