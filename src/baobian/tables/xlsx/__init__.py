"""Direct access to the XML parts of an xlsx file, for what calamine and XlsxWriter do not provide."""
