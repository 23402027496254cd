"""Reading a table, whatever its format: its records, its header and the roles of its columns."""
