"""A plain writer of EK60 files that shares no code with sonarlab, for planting faults."""

import functools
import operator
import struct

import numpy as np

EPOCH = 133_485_408_000_000_000  # 2024-01-01 in Windows ticks
SPEED, GAIN, BEAM, WATTS = 1500.0, 25.0, -20.7, 1000.0
PULSES = (256e-6, 512e-6, 1024e-6, 2048e-6, 4096e-6)


def datagram(kind, second, body):
    size = struct.pack("<l", len(body) + 12)
    return size + kind + struct.pack("<q", EPOCH + round(second * 1e7)) + body + size


def configuration(frequencies=(38e3,), sounder=b"ER60"):
    body = struct.pack("<128s128s128s128sl", b"", b"", sounder, b"2.4", len(frequencies))
    for number, frequency in enumerate(frequencies, 1):
        name = f"GPT {frequency / 1e3:g} kHz {number}".encode()
        beam = (frequency, GAIN, BEAM, 7, 7, 22, 22, *[0] * 8)
        tables = (*PULSES, *[GAIN] * 5, *[0] * 5)
        body += struct.pack("<128sl15f5f8x5f8x5f8x44x", name, 1, *beam, *tables)
    return datagram(b"CON0", 0, body)


def ping(second, sv, channel=1, frequency=38e3, spacing=0.192, **header):
    """Write Sv, given at 0, 1, 2... times `spacing`, as the power that would give it."""
    h = {"pulse": 1024e-6, "depth": 0, "heave": 0, "mode": 0, "absorption": 0.01, "offset": 0}
    h |= header
    ranges = np.maximum(np.arange(len(sv)) + h["offset"] - 2, 1) * spacing
    sensitivity = WATTS * (SPEED / frequency) ** 2 * SPEED * h["pulse"] / (32 * np.pi**2)
    power = np.asarray(sv) - 20 * np.log10(ranges) - 2 * h["absorption"] * ranges
    power += 10 * np.log10(sensitivity) + 2 * GAIN + BEAM
    counts = np.rint(power * 256 / (10 * np.log10(2))).clip(-32768, 32767).astype("<i2")
    floats = (h["depth"], frequency, WATTS, h["pulse"], 2400, 2 * spacing / SPEED, SPEED)
    floats += (h["absorption"], h["heave"], 0, 0, 8, 0)
    head = struct.pack("<hh13fh6xll", channel, 3, *floats, h["mode"], h["offset"], len(sv))
    return datagram(b"RAW0", second, head + counts.tobytes() + bytes(2 * len(sv)))


def sentence(second, body):
    checksum = functools.reduce(operator.xor, body.encode())
    return datagram(b"NME0", second, f"${body}*{checksum:02X}\r\n".encode())


def place(latitude, longitude):
    def angle(value, digits, sides):
        degrees, minutes = divmod(round(abs(value) * 60, 6), 60)
        return f"{degrees:0{digits}.0f}{minutes:09.6f},{sides[int(value < 0)]}"

    return f"{angle(latitude, 2, 'NS')},{angle(longitude, 3, 'EW')}"


def fix(second, latitude, longitude):
    where = ",,," if np.isnan(latitude) else place(latitude, longitude)
    return sentence(second, f"GPGGA,000000,{where},1,08,1.0,0,M,0,M,,")


def layer(spacing=0.192, reach=100.0, top=45.0, bottom=55.0, sv=-60.0):
    ranges = np.arange(0, reach, spacing)
    return np.where((ranges >= top) & (ranges < bottom), sv, -140.0)


def write(path, datagrams, frequencies=(38e3,), **options):
    path.write_bytes(configuration(frequencies, **options) + b"".join(datagrams))
    return path


def numbered(count, start=0):
    """Give pings that can be told apart: ping n has an Sv of -100 + n / 4 everywhere."""
    return [ping(n, np.full(50, -100 + n / 4)) for n in range(start, start + count)]


def numbers(survey):
    return np.rint((survey.Sv[0, :, 20].values + 100) * 4).tolist()
