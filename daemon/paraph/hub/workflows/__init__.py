"""What the hub decides, in plain values."""
