"""Table readers and writers, column detection, and parsers for labels, ratings and dates."""
