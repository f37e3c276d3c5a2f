"""What is known about a customer, and the rules for changing it. No gRPC and no SQL."""
