package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestEveryLayoutAgreesWithTheTwin(t *testing.T) {
	storage := []string{"--roles", "storage"}
	for name, flags := range map[string][][]string{
		"one node":    {nil},
		"three nodes": {nil, nil, nil},
		"split roles": {{"--roles", "ingest"}, {"--roles", "coordinator"}, storage, storage, storage},
	} {
		t.Run(name, func(t *testing.T) {
			m := model{cluster: newCluster(t, flags...), r: rand.New(rand.NewPCG(*seed, 1)), streams: make(map[string]*twin.Store)}
			m.client = m.connect()
			for step := range 70 {
				stream := fmt.Sprint("s", m.r.IntN(3))
				if err := cmp.Or(m.change(t.Context(), stream), m.check(t.Context(), stream)); err != nil {
					t.Fatalf("seed %d, step %d: %v", *seed, step, err)
				}
			}
			m.verify()
			if len(flags) > 1 && m.mostGroups < 3 {
				t.Errorf("seed %d: no query met more than %d groups", *seed, m.mostGroups)
			}
		})
	}
}

type model struct {
	*cluster
	client     *client.Client
	r          *rand.Rand
	streams    map[string]*twin.Store
	mostGroups int64
}

func (m *model) change(ctx context.Context, stream string) (err error) {
	switch choice := m.r.IntN(50); {
	case choice < 30:
		b, w := twin.RandomBatch(m.r, 1+m.r.IntN(400)), m.client.NewWriter(ctx, stream, client.WriterOptions{})
		m.streams[stream] = cmp.Or(m.streams[stream], new(twin.Store))
		m.streams[stream].Write(b)
		return errors.Join(w.WriteBatch(b, nil), w.Close())
	case choice < 32:
		_, err = m.client.Compact(ctx, "")
	case choice < 35 && m.streams[stream] != nil:
		delete(m.streams, stream)
		err = m.client.DropStream(ctx, stream)
	case choice == 35:
		node := m.r.IntN(len(m.Nodes))
		m.Kill(node)
		m.restart(node)
		m.client = m.connect()
	case choice < 40 && m.streams[stream] != nil:
		err = m.delete(ctx, stream)
	case choice >= 40 && m.streams[stream] != nil:
		err = m.transfer(ctx, stream)
	}
	return err
}

// transfer splits, moves or merges one of a stream's subdomains.
func (m *model) transfer(ctx context.Context, stream string) error {
	subs, err := m.client.Subdomains(ctx, stream)
	if err != nil {
		return err
	}
	i := m.r.IntN(len(subs))
	if a, b := subs[max(i-1, 0)], subs[i]; a.From.Equal(b.From) && a.To.Equal(b.To) && a.HilbertTo == b.HilbertFrom && m.r.IntN(2) == 0 {
		return m.client.Merge(ctx, a.ID, b.ID, nil)
	}
	if m.r.IntN(2) == 0 {
		err := m.client.Split(ctx, subs[i].ID, client.SplitOptions{ByTime: m.r.IntN(2) == 0}, nil)
		if errors.Is(err, client.ErrInvalid) && strings.Contains(err.Error(), "too narrow to split") { // as earlier splits have left it
			return nil
		}
		return err
	}
	status, err := m.client.Status(ctx)
	if err != nil {
		return err
	}
	return m.client.Move(ctx, subs[i].ID, status.Groups[m.r.IntN(len(status.Groups))].ID, nil)
}

func (m *model) check(ctx context.Context, stream string) error {
	sel, plain := twin.RandomSelection(m.r), m.streams[stream]
	count, stats, err := m.client.Count(ctx, stream, sel, client.ReadOptions{})
	if plain == nil {
		if !errors.Is(err, client.ErrNotFound) {
			return fmt.Errorf("a stream that does not exist counts %d: %w", count, err)
		}
		return nil
	}
	want := plain.Select(sel)
	if m.mostGroups = max(m.mostGroups, stats.Groups); err != nil || count != int64(len(want)) {
		return errors.Join(fmt.Errorf("counted %d, want %d", count, len(want)), err)
	}
	got, err := collect(ctx, m.client, stream, sel, client.QueryOptions{})
	if err := cmp.Or(err, plain.Check(sel, got)); err != nil {
		return err
	}
	return m.checkQuestions(ctx, stream, plain)
}

func collect(ctx context.Context, c *client.Client, stream string, sel query.Selection, options client.QueryOptions) (points []point.Point, err error) {
	result, err := c.Query(ctx, stream, sel, options)
	if err != nil {
		return nil, err
	}
	for p, err := range result.Points() {
		if err != nil {
			return points, err
		}
		points = append(points, p)
	}
	return points, nil
}
