"""Detection of receiver faults that show in the samples."""
