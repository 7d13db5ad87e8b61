"""The event history of one or many stations: storage, queries, statistics and exports."""
