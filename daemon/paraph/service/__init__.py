"""Running as a service: background tasks, and what systemd is told."""
