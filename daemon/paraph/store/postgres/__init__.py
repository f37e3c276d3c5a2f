"""What only PostgreSQL needs: connecting, the lock that processes share, and moving a hub in."""
