"""Ciphers, key custody, sealing, signing and certificates."""
