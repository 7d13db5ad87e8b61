"""The report schema, file readers, and the grouping of reports into rounds."""
