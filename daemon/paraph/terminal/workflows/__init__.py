"""What a terminal does at the counter, in plain values."""
