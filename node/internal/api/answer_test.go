package api

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func TestAnswersArePackedIntoBoundedMessages(t *testing.T) {
	longName := strings.Repeat("n", point.MaxNameBytes)
	for _, c := range []struct {
		batches    []int
		oneMessage bool
	}{{nil, true}, {[]int{3, 90, 40}, true}, {[]int{5, 40_000, 7, 1500, 1500, 2}, false}} {
		for _, columnar := range []bool{false, true} {
			var sent []*pb.QueryResponse
			a := new(Server).newAnswer(func(m any) error {
				sent = append(sent, new(pb.QueryResponse))
				return proto.Unmarshal(must(m.(wire.Carrier).Append(nil)), sent[len(sent)-1])
			}, columnar)
			a.begin([]string{longName})
			total := 0
			for _, rows := range c.batches {
				var b point.Batch
				for row := range rows {
					b.AppendFixed(longName, int64(total), 0, 0)
					b.AddAttr(longName).Append(row, point.Bool(true))
					total++
				}
				must(0, a.add(&b))
			}
			must(0, a.end(coordinator.Outcome{}, nil))

			name, next := fmt.Sprintf("batches %v, columnar %v", c.batches, columnar), 0
			for i, m := range sent {
				if (m.Attrs != nil) != (i == 0) || (m.Stats != nil) != (i == len(sent)-1) || proto.Size(m) > wire.MessageBytes*5/4 {
					t.Fatalf("%s: message %d of %d has names %v, stats %v and %d bytes", name, i, len(sent), m.Attrs != nil, m.Stats != nil, proto.Size(m))
				}
				times := m.GetColumns().GetTimes()
				for _, p := range m.Points {
					times = append(times, p.Time.AsTime().UnixMicro())
				}
				for _, micros := range times {
					if micros != int64(next) {
						t.Fatalf("%s: point %d came in place %d", name, micros, next)
					}
					next++
				}
			}
			if next != total || (len(sent) == 1) != c.oneMessage {
				t.Errorf("%s: %d of %d points in %d messages", name, next, total, len(sent))
			}
		}
	}
}

func TestASmallPackSharesAResponseAndNoneIsLost(t *testing.T) {
	large := strings.Repeat("L", gatherBytes)
	for _, c := range []struct{ packs, want []string }{
		{[]string{"a"}, []string{"a"}},
		{[]string{"a", "b"}, []string{"a", "b"}},
		{[]string{"a", large, "b"}, []string{"a", large, "b"}},
		{[]string{large}, []string{large, ""}},
	} {
		var sent []string
		a := new(Server).newAnswer(func(m any) error {
			sent = append(sent, string(m.(wire.Carrier).Message.(*pb.QueryResponse).GetPack()))
			return nil
		}, true)
		for _, pack := range c.packs {
			must(0, a.addPack([]byte(pack)))
		}
		if must(0, a.end(coordinator.Outcome{}, nil)); !slices.Equal(sent, c.want) {
			t.Errorf("the packs %.3q were sent as %.3q", c.packs, sent)
		}
	}
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	var logged strings.Builder
	s := Server{logger: slog.New(slog.NewTextHandler(&logged, nil))}
	err := s.guard("method", func() error { panic("broken") })
	if status.Code(err) != codes.Internal || !strings.Contains(logged.String(), "TestAPanicFailsOnlyItsCall") {
		t.Errorf("got %v, and logged %q", err, logged.String())
	}
}
