"""The checks of `paraph doctor` that terminals and hubs share."""
