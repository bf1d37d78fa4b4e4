#!/usr/bin/env bash
# Runs each example against a new server from bin/octrail, and compares what it prints with its expected.txt.
set -euo pipefail
cd "$(dirname "$0")/.."

# Debian's packages are for its own Python, which need not be the first on PATH.
for python in python3 /usr/bin/python3 ""; do
	[ -n "$python" ] || { echo "The Python example needs grpcio, protobuf and pandas." >&2; exit 1; }
	if "$python" -c 'import grpc, google.protobuf, pandas' 2>/dev/null; then break; fi
done
for program in protoc grpc_python_plugin grpcurl; do
	command -v "$program" >/dev/null || { echo "The examples need $program; see examples/README.md." >&2; exit 1; }
done

scratch=$(mktemp -d)
touch "$scratch/log"
env -i bin/octrail serve --data "$scratch/data" --listen 127.0.0.1:0 2>>"$scratch/log" &
server=$!
trap 'kill "$server" && wait "$server"; rm -rf "$scratch"' EXIT
until addr=$(grep -o -m 1 'grpc=[0-9.:]*' "$scratch/log"); do
	kill -0 "$server" || { cat "$scratch/log" >&2; exit 1; }
	sleep 0.1
done
addr=${addr#grpc=}

check() { diff -u "examples/$1/expected.txt" - && echo "ok examples/$1"; }

go run ./examples/go -addr "$addr" | check go

protoc -I proto --plugin="protoc-gen-grpc=$(command -v grpc_python_plugin)" --python_out="$scratch" --grpc_out="$scratch" \
	proto/octrail/v1/{point,selection,point_service}.proto
for script in produce frame; do
	PYTHONPATH=$scratch "$python" "examples/python/$script.py" "$addr"
done | check python

examples/grpcurl/write.sh "$addr" | check grpcurl
