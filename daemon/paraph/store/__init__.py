"""What a terminal or hub keeps, encrypted. `vault.Vault` is the way in, and no SQL leaves here."""
