"""What a check reports. Whatever is not well has a remedy."""

from paraph.errors import ParaphError
from paraph.v1.maintenance_pb2 import HEALTH_FAULT, HEALTH_OK, HEALTH_WARNING, Finding


def ok(check: str, detail: str) -> Finding:
    return Finding(check=check, health=HEALTH_OK, detail=detail)


def warning(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check=check, health=HEALTH_WARNING, detail=detail, remedy=remedy)


def fault(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check=check, health=HEALTH_FAULT, detail=detail, remedy=remedy)


def fault_from(check: str, error: object, otherwise: str) -> Finding:
    if isinstance(error, ParaphError):
        return fault(check, error.cause, error.remedy or otherwise)
    return fault(check, str(error), otherwise)
