"""Detection of the header row and of the text and label columns."""
