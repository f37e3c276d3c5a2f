"""What this release speaks. A peer that says nothing speaks version 1, with no capabilities."""

from paraph.v1.sync_pb2 import CAPABILITY_GRADUAL_ENROLMENT, Protocol

OURS = Protocol(version=2, capabilities=[CAPABILITY_GRADUAL_ENROLMENT])
