"""The one place where ink is drawn: receipts, figures and alignments."""
