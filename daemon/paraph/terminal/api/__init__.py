"""A terminal's RPCs: protobuf to workflows, and back."""
