"""What this release speaks. A peer that says nothing speaks version 1, with no capabilities."""

from paraph.v1 import sync_pb2

OURS = sync_pb2.Protocol(
    version=2,
    capabilities=[
        sync_pb2.CAPABILITY_GRADUAL_ENROLMENT,
        sync_pb2.CAPABILITY_ROUTINE_FACTS,
        sync_pb2.CAPABILITY_LOOKUP,
    ],
)
