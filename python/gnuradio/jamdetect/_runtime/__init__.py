"""Base classes, message ports and stream tags that the blocks share."""
