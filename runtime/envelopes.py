"""Data on disk with a checksum, so that damage is noticed and never read as data."""

import hashlib

import msgspec


class Envelope(msgspec.Struct):
    format_version: int
    sha256: bytes
    content: bytes


def encode_envelope(document: object, version: int) -> bytes:
    content = msgspec.msgpack.encode(document)
    return msgspec.msgpack.encode(Envelope(version, hashlib.sha256(content).digest(), content))


def decode_envelope(stored: bytes) -> Envelope | None:
    """Return the envelope, or None if it is damaged."""
    try:
        envelope = msgspec.msgpack.decode(stored, type=Envelope)
    except (ValueError, RecursionError):
        return None
    return envelope if hashlib.sha256(envelope.content).digest() == envelope.sha256 else None
