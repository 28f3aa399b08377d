"""The studies that `stegokit evaluate` runs, and the page that it writes."""
