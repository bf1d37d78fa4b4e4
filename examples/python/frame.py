"""Query the buses that produce.py wrote into a pandas data frame, over plain gRPC.

    python3 frame.py [HOST:PORT]

../README.md says how to generate the octrail.v1 modules.
"""

import sys

import grpc
import pandas as pd
from octrail.v1 import point_pb2, point_service_pb2, point_service_pb2_grpc, selection_pb2


def row(point: point_pb2.Point) -> dict[str, object]:
    cells: dict[str, object] = {"id": point.id, "time": point.time.ToMicroseconds(), "lon": point.lon, "lat": point.lat}
    for name, value in point.attrs.items():
        column = f"attr_{name}" if name in cells else name
        cells[column] = getattr(value, value.WhichOneof("kind"))
    return cells


def query(channel: grpc.Channel, stream: str, selection: selection_pb2.Selection) -> pd.DataFrame:
    """Return the selected points in order of time. A query that fails part way raises grpc.RpcError."""
    request = point_service_pb2.QueryRequest(stream=stream, selection=selection, order=point_service_pb2.ORDER_TIME)
    responses = point_service_pb2_grpc.PointServiceStub(channel).Query(request)
    rows = [row(point) for response in responses for point in response.points]
    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id", "time", "lon", "lat"])
    frame["time"] = pd.to_datetime(frame["time"], unit="us", utc=True)
    return frame


def main(addr: str = "127.0.0.1:7420") -> None:
    centre = selection_pb2.Box(west=-0.15, south=51.4, east=-0.05, north=51.6)
    with grpc.insecure_channel(addr) as channel:
        frame = query(channel, "buses", selection_pb2.Selection(box=centre))
    visits = frame.groupby(["id", "route"]).agg(fixes=("time", "size"), entered=("time", "min"), speed=("speed", "mean"))
    print(visits.to_csv(), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
