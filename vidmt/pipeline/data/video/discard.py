"""Setting FFmpeg's AV_PKT_FLAG_DISCARD on a packet, which PyAV can read but not write.

Such a packet is decoded, so later frames can refer to it, but its own frame is never output. That
spares a GPU the kernel and the copy with which every frame leaves NVDEC.
"""

import ctypes
from functools import cache

from av import Packet

DISCARD = 4
POINTER_OFFSET = object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p)  # after Cython's vtable


class _AVPacket(ctypes.Structure):
    _fields_ = (
        ("buf", ctypes.c_void_p),
        ("pts", ctypes.c_int64),
        ("dts", ctypes.c_int64),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_int),
        ("stream_index", ctypes.c_int),
        ("flags", ctypes.c_int),
    )


def discard(packet: Packet) -> None:
    """Does nothing if PyAV's objects are laid out otherwise, which only costs time."""
    if _layout_is_known():
        _struct_of(packet).flags |= DISCARD


def _struct_of(packet: Packet) -> _AVPacket:
    return ctypes.POINTER(_AVPacket).from_address(id(packet) + POINTER_OFFSET).contents


@cache
def _layout_is_known() -> bool:
    packet = Packet(13)
    packet.pts, packet.dts = 1234, 567
    try:
        struct = _struct_of(packet)
    except ValueError:  # a null pointer
        return False
    if (struct.pts, struct.dts, struct.size) != (1234, 567, 13):
        return False
    struct.flags |= DISCARD
    return packet.is_discard
