"""Write an hour of three buses' fixes to an Octrail server, over plain gRPC.

    python3 produce.py [HOST:PORT]

../README.md says how to generate the octrail.v1 modules.
"""

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

import grpc
from octrail.v1 import point_pb2, point_service_pb2, point_service_pb2_grpc

START = datetime(2024, 1, 31, 8, tzinfo=timezone.utc)


def fix(bus: int, minute: int) -> point_pb2.Point:
    point = point_pb2.Point(id=f"bus{bus}", lon=-0.2 + 0.002 * bus * minute, lat=51.5 + 0.01 * bus)
    point.time.FromDatetime(START + timedelta(minutes=minute))
    point.attrs["speed"].float = 8.5 * bus
    point.attrs["route"].text = f"N{bus}"
    return point


def batches() -> Iterator[point_service_pb2.WriteRequest]:
    """Yield a batch for each bus. Batches of some thousands of points are fastest."""
    for bus in (1, 2, 3):
        yield point_service_pb2.WriteRequest(stream="buses", points=[fix(bus, minute) for minute in range(60)])


def main(addr: str = "127.0.0.1:7420") -> None:
    written = 0
    with grpc.insecure_channel(addr) as channel:
        # Each response comes once its batch is on disk. If the call fails, send the
        # unanswered batches again: a point that is written twice is stored once.
        for response in point_service_pb2_grpc.PointServiceStub(channel).Write(batches()):
            written += response.written
            for rejected in response.rejected:
                print(f"rejected rows {list(rejected.rows)}: {rejected.reason}", file=sys.stderr)
    print(f"wrote {written} points")


if __name__ == "__main__":
    main(*sys.argv[1:])
