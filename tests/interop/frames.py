"""Builds frames and pcap files for captures.py, with no help from fabtop."""

import struct
from collections.abc import Callable
from pathlib import Path

# Link types of pcap.
ERF = 197
ETHERNET = 1
IPOIB = 242
# EtherTypes.
IPV4 = 0x0800
IPV6 = 0x86DD
ARP = 0x0806
ROCE_V1 = 0x8915
# Protocols of IP.
ICMP = 1
TCP = 6
UDP = 17

CRC = bytes(4)

# An EtherType, and the payload that it announces.
Typed = tuple[int, bytes]
# Makes a frame around some data.
Sample = Callable[[bytes], bytes]


def write(path: Path, link: int, packets: list[bytes]) -> Path:
    head = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link)
    records = (struct.pack("<IIII", 1, n, len(packet), len(packet)) + packet for n, packet in enumerate(packets))
    path.write_bytes(head + b"".join(records))
    return path


def erf(packet: bytes, extended: bool = False) -> bytes:
    extension = bytes([16]) + bytes(7) if extended else b""
    lengths = struct.pack(">HHH", 16 + len(extension) + len(packet), 0, len(packet))
    return struct.pack("<QBB", 1 << 32, 21 | extended << 7, 4) + lengths + extension + packet


def global_route(body: bytes) -> bytes:
    return struct.pack(">IHBB", 6 << 28, len(body), 0x1B, 1) + (b"\xfe\x80" + bytes(13) + b"\1") * 2 + body


def infiniband(body: bytes, routed: bool = False) -> bytes:
    body = global_route(body) if routed else body
    return struct.pack(">BBHHH", 0, 3 if routed else 2, 7, (8 + len(body)) // 4, 9) + body + bytes(2)


def transport(opcode: int, qp: int, rest: bytes) -> bytes:
    return struct.pack(">BBHII", opcode, 0, 0xFFFF, qp, 0) + rest + CRC


def datagram(qp: int, payload: bytes) -> bytes:
    return transport(0x64, qp, struct.pack(">II", 0x80010000, qp) + payload)


def mad(body: bytes) -> bytes:
    return datagram(0 if body[1] in (0x01, 0x81) else 1, body)


def rdma_write(data: bytes) -> bytes:
    return transport(0x0A, 0x48, struct.pack(">QII", 0x1000, 5, len(data)) + data)


def internet(version: int, protocol: int, data: bytes, port: int = 40001) -> Typed:
    headers = {
        TCP: struct.pack(">HHIIBBHHH", 40000, port, 1, 1, 5 << 4, 0x10, 512, 0, 0),
        UDP: struct.pack(">HHHH", 40000, port, 8 + len(data), 0),
        ICMP: struct.pack(">BBHI", 8, 0, 0, 0),
    }
    body = headers[protocol] + data
    if version == IPV4:
        return IPV4, struct.pack(">BBHIBBH8B", 0x45, 0, 20 + len(body), 0, 64, protocol, 0, *[192, 0, 2, 1] * 2) + body
    return IPV6, struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + (b"\xfd" + bytes(14) + b"\1") * 2 + body


def ethernet(typed: Typed, tags: int = 0) -> bytes:
    return bytes([2, 0, 0, 0, 0, 1] * 2) + struct.pack(">HH", 0x8100, 7) * tags + struct.pack(">H", typed[0]) + typed[1]


def ipoib(typed: Typed) -> bytes:
    return struct.pack(">HH", typed[0], 0) + typed[1]


def samples() -> dict[int, list[Sample]]:
    """For each type of link, a maker of each kind of frame that it can carry."""
    request = mad(bytes([1, 4, 1, 1]) + bytes(12) + bytes([0, 0x12]) + bytes(238))
    carried: list[Callable[[bytes], Typed]] = [
        lambda data: internet(IPV4, TCP, data),
        lambda data: internet(IPV6, TCP, data),
        lambda data: internet(IPV4, UDP, data),
        lambda data: internet(IPV6, UDP, data),
        lambda data: internet(IPV4, ICMP, data),
        lambda _: (ARP, struct.pack(">HHBBH", 1, IPV4, 6, 4, 1) + bytes(20)),
    ]
    roce: list[Callable[[bytes], Typed]] = [
        lambda data: internet(IPV4, UDP, rdma_write(data), port=4791),
        lambda _: internet(IPV6, UDP, request, port=4791),
        lambda data: (ROCE_V1, global_route(rdma_write(data))),
    ]
    native: list[Sample] = [
        lambda _: erf(infiniband(request)),
        lambda _: erf(infiniband(request, routed=True), extended=True),
        lambda data: erf(infiniband(rdma_write(data))),
        lambda data: erf(infiniband(transport(0x04, 0x48, b"\xff" * 4 + data))),
        lambda _: erf(infiniband(transport(0x11, 0x48, bytes(4)))),
    ]

    def each(wrap: Callable[[Typed], bytes], makers: list[Callable[[bytes], Typed]]) -> list[Sample]:
        def wrapped(make: Callable[[bytes], Typed]) -> Sample:
            return lambda data: wrap(make(data))

        return [wrapped(make) for make in makers]

    return {
        ERF: native
        + each(lambda typed: erf(infiniband(datagram(0x49, ipoib(typed)), routed=True)), carried)
        + each(lambda typed: erf(infiniband(transport(0x04, 0x4A, ipoib(typed)))), carried),
        ETHERNET: each(ethernet, carried + roce)
        + each(lambda typed: ethernet(typed, tags=1), carried + roce)
        + each(lambda typed: ethernet(typed, tags=2), carried),
        IPOIB: each(lambda typed: bytes(40) + ipoib(typed), carried),
    }
