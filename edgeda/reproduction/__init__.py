"""The papers' experiments: their data, runs, records and tables."""
