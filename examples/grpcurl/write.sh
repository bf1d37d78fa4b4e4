#!/bin/sh
# Writes two points, of which one is rejected. The server describes its own API, so no .proto file is needed.
#
#     write.sh [HOST:PORT]
exec grpcurl -plaintext -d @ "${1:-127.0.0.1:7420}" octrail.v1.PointService/Write <<'JSON'
{"stream": "ships", "points": [
  {"id": "tug", "time": "2024-01-31T12:00:00Z", "lon": -74.02, "lat": 40.69, "attrs": {"SOG": {"float": 6.5}}},
  {"id": "tug", "time": "2024-01-31T12:01:00Z", "lon": 181, "lat": 91}
]}
JSON
