"""Reading and writing the records: runs, decisions, the durable journal, series and artifacts."""
