package api

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// decodePlainly is decodeWrite's twin, on top of proto.Unmarshal.
func decodePlainly(m *pb.WriteRequest) (req ingest.Request, ok bool) {
	f := m.GetFence()
	req = ingest.Request{Stream: m.GetStream(), Fence: group.Fence{Writer: f.GetWriter(), Epoch: f.GetEpoch(), Sequence: f.GetSequence()}}
	var err error
	if m.Columns != nil {
		req.Points, err = wire.DecodeColumns(m.Columns)
	} else {
		var rows wire.RowDecoder
		for _, row := range m.Points {
			rows.Add(row)
		}
		req.Points, req.Rejected = rows.Finish()
	}
	return req, err == nil && (f == nil || f.Writer != 0) && (m.Columns == nil || len(m.Points) == 0)
}

func FuzzDecodeWriteAgreesWithUnmarshal(f *testing.F) {
	for b := range (fleet.Config{Rows: 12, Objects: 3, Attrs: true}).Batches(6) {
		columns := must(proto.Marshal(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(b), Fence: &pb.Fence{Writer: 1, Epoch: 2}}))
		rows := must(proto.Marshal(&pb.WriteRequest{Stream: "s", Points: append(wire.EncodeRows(b), &pb.Point{Id: "a"})}))
		for _, seed := range [][]byte{columns, rows, slices.Concat(rows, rows), slices.Concat(rows, columns), slices.Concat(columns, columns)} {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := decodeWrite(data)
		if err == nil {
			got.Points.Check() // must be safe to index, whatever came in
		}
		var m pb.WriteRequest
		if proto.Unmarshal(data, &m) != nil {
			return // stricter: it fails a whole request for one id that is not UTF-8
		}
		want, ok := decodePlainly(&m)
		if ok != (err == nil) {
			t.Fatalf("got %v, but the twin accepts it: %v", err, ok)
		}
		if ok && (got.Stream != want.Stream || got.Fence != want.Fence || !slices.Equal(got.Rejected, want.Rejected) ||
			!proto.Equal(wire.EncodeColumns(expand(got.Points)), wire.EncodeColumns(expand(want.Points)))) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

// expand gives each row its own place in the dictionary, so that equal batches look alike.
func expand(b *point.Batch) *point.Batch {
	plain := &point.Batch{Time: b.Time, Lon: b.Lon, Lat: b.Lat, Attrs: b.Attrs}
	for _, n := range b.ID {
		plain.IDs = append(plain.IDs, b.IDs[n])
	}
	return plain
}

func TestARequestOfMillionsOfEmptyPartsIsRefused(t *testing.T) {
	empties := func(number protowire.Number) []byte {
		return bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), nil), 2*wire.MaxItems)
	}
	inColumns := func(data []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, requestColumns, protowire.BytesType), data)
	}
	const columnsIDs, columnsAttrs = 1, 6
	for what, data := range map[string][]byte{
		"points": empties(requestPoints), "ids": inColumns(empties(columnsIDs)), "attribute names": inColumns(empties(columnsAttrs)),
	} {
		if _, err := decodeWrite(data); !strings.Contains(fmt.Sprint(err), what+" over the limit") {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestPlainRowsWithTooManyNamesAreRefused(t *testing.T) {
	var b point.Batch
	for row := range wire.MaxNames + 1 {
		b.AppendFixed("a", int64(row), 0, 0)
		b.AddAttr(fmt.Sprintf("%05d", row)).Append(row, point.Bool(true))
	}
	if _, err := decodeWrite(must(proto.Marshal(&pb.WriteRequest{Points: wire.EncodeRows(&b)}))); !errors.Is(err, wire.ErrTooManyNames) {
		t.Errorf("got %v", err)
	}
	entry := must(group.WriteEntry(group.WriteRequest{Parts: []group.Part{{Points: &b}}}))
	if _, err := storedpb.DecodeEntry(entry, new(storedpb.GroupEntry)); err != nil {
		t.Errorf("an entry is held to a request's limits: %v", err)
	}
}
