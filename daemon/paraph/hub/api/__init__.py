"""The hub's RPCs: protobuf to workflows, and back."""
