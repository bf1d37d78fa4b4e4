package coordinator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// faulty passes on the searches and counts that its fault does not fail. Every
// group's attribute names can be had, so a query has begun when it meets the fault.
type faulty struct {
	Groups
	fault func(ctx context.Context, id uint64, read group.Read) error
}

func (f faulty) Search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (query.Stats, error) {
	if err := f.fault(ctx, id, req.Read); err != nil {
		return query.Stats{}, err
	}
	req.Stale = false // the fixture's catalog has placed only its first group
	return f.Groups.Search(ctx, id, req, emit)
}

func (f faulty) Count(ctx context.Context, id uint64, read group.Read, sel query.Selection) (int64, query.Stats, error) {
	n, stats, err := f.Groups.Count(ctx, id, group.Read{Subdomains: read.Subdomains}, sel)
	return n, stats, errors.Join(err, f.fault(ctx, id, read))
}

func (f faulty) AttrNames(ctx context.Context, id uint64, read group.Read) ([]string, error) {
	return f.Groups.AttrNames(ctx, id, group.Read{Subdomains: read.Subdomains})
}

// without returns the stream's points in order, less those in group 2 from some shard on.
func (f *fixture) without(t *testing.T, fromShard int) []point.Point {
	var lost twin.Store
	for _, shard := range slices.Collect(f.catalog.View().AllShards("s"))[fromShard:] {
		req := group.SearchRequest{Read: group.Read{Subdomains: []uint64{shard.Subdomains[1].ID}}, Limit: NoLimit}
		must(f.Groups.Search(t.Context(), 2, req, func(b *point.Batch, _ group.Step) error {
			lost.Write(b)
			return nil
		}))
	}
	gone := make(map[string]bool)
	for _, p := range lost.Select(query.Selection{}) {
		gone[fmt.Sprint(p)] = true
	}
	return slices.DeleteFunc(f.twin.Select(query.Selection{}), func(p point.Point) bool { return gone[fmt.Sprint(p)] })
}

func TestOnlyAPartialAnswerLeavesOutAGroupThatCannotServe(t *testing.T) {
	f := newFixture(t)
	sound, rest := f.Groups, len(f.without(t, 0))
	for _, c := range []struct {
		cause   error
		options ReadOptions
		leftOut bool
	}{
		{group.ErrUnavailable, ReadOptions{Partial: true}, true},
		{lsmoctree.ErrDamaged, ReadOptions{Partial: true}, true},
		{group.ErrStale, ReadOptions{Partial: true, Stale: true}, true}, // its replicas are behind
		{group.ErrUnavailable, ReadOptions{}, false},
		{group.ErrUnavailable, ReadOptions{Stale: true}, false},
		{errors.New("a bug"), ReadOptions{Partial: true}, false},
	} {
		f.Groups = faulty{sound, func(_ context.Context, id uint64, _ group.Read) error { return map[uint64]error{2: c.cause}[id] }}
		_, points, queried, queryErr := f.query(t.Context(), Query{Stream: "s", Limit: NoLimit, ReadOptions: c.options})
		counted, countErr := f.Count(t.Context(), "s", query.Selection{}, c.options)
		namesIt := func(missing []string) bool {
			return len(missing) == 1 && strings.HasPrefix(missing[0], "the points in group 2: ") && strings.HasSuffix(missing[0], c.cause.Error())
		}
		if !c.leftOut {
			if !errors.Is(queryErr, c.cause) || !errors.Is(countErr, c.cause) {
				t.Errorf("%v, %+v: got %v and %v", c.cause, c.options, queryErr, countErr)
			}
		} else if err := errors.Join(queryErr, countErr); err != nil || len(points) != rest || int(counted.PointsReturned) != rest ||
			!namesIt(queried.Missing) || !namesIt(counted.Missing) {
			t.Errorf("%v, %+v: got %v, %+v and %+v; want %d points", c.cause, c.options, err, queried, counted, rest)
		}
	}
}

func TestAGroupLostMidwayIsNamedOnceAndNotAskedAgain(t *testing.T) {
	f := newFixture(t)
	want := f.without(t, 1)
	var asked atomic.Int32
	f.Groups = faulty{f.Groups, func(_ context.Context, id uint64, _ group.Read) error {
		if id == 2 && asked.Add(1) > 1 {
			return group.ErrUnavailable
		}
		return nil
	}}
	_, got, outcome, err := f.query(t.Context(), Query{Stream: "s", Ordered: true, Limit: NoLimit, ReadOptions: ReadOptions{Partial: true}})
	if err != nil || !reflect.DeepEqual(got, want) || len(outcome.Missing) != 1 || asked.Load() != 2 {
		t.Errorf("got %v, %d points of %d and %q, after asking %d times", err, len(got), len(want), outcome.Missing, asked.Load())
	}
}

// leaderless is a catalog that has only its quick view.
type leaderless struct {
	view    *catalog.View
	Catalog // nil
}

func (l leaderless) View() *catalog.View { return l.view }

func (leaderless) Current(context.Context) (*catalog.View, error) { return nil, catalog.ErrUnavailable }

func TestWithoutTheCatalogOnlyWhatTheViewCoversIsWhole(t *testing.T) {
	f := newFixture(t)
	f.Catalog = leaderless{view: f.catalog.View()}
	covered := query.Selection{From: new(time.UnixMicro(0)), To: new(time.UnixMicro(shards * shardMicros))}
	for name, c := range map[string]struct {
		stream  string
		sel     query.Selection
		partial bool
		missing int
		err     error
	}{
		"covered":                    {"s", covered, false, 0, nil},
		"covered, partial":           {"s", covered, true, 0, nil},
		"all time":                   {"s", query.Selection{}, false, 0, catalog.ErrUnavailable},
		"all time, partial":          {"s", query.Selection{}, true, 1, nil},
		"an unknown stream, partial": {"new", query.Selection{}, true, 0, catalog.ErrUnavailable},
	} {
		_, got, outcome, err := f.query(t.Context(), Query{Stream: c.stream, Selection: c.sel, Limit: NoLimit, ReadOptions: ReadOptions{Partial: c.partial}})
		if !errors.Is(err, c.err) || err == nil && (f.twin.Check(c.sel, got) != nil || len(outcome.Missing) != c.missing) {
			t.Errorf("%s: got %v, %d points and %q", name, err, len(got), outcome.Missing)
		} else if c.missing > 0 && !strings.Contains(outcome.Missing[0], "has not heard of") {
			t.Errorf("%s: got %q", name, outcome.Missing)
		}
	}
}

func TestAStaleReadNeedsNoLeader(t *testing.T) {
	f := newFixture(t)
	f.Catalog = leaderless{view: f.catalog.View()}
	f.Groups = faulty{f.Groups, func(_ context.Context, _ uint64, read group.Read) error {
		if !read.Stale {
			return group.ErrUnavailable
		}
		return nil
	}}
	_, got, outcome, err := f.query(t.Context(), Query{Stream: "s", Limit: NoLimit, ReadOptions: ReadOptions{Stale: true}})
	if err := errors.Join(err, f.twin.Check(query.Selection{}, got)); err != nil || outcome.Missing != nil {
		t.Errorf("got %v and %q", err, outcome.Missing)
	}
}

func TestCancellingAQueryReachesEveryGroup(t *testing.T) {
	f := newFixture(t)
	var asked, caller sync.WaitGroup
	var ended atomic.Int32
	f.Groups = faulty{f.Groups, func(ctx context.Context, _ uint64, _ group.Read) error {
		asked.Done()
		<-ctx.Done()
		ended.Add(1)
		return ctx.Err()
	}}
	ctx, cancel := context.WithCancel(t.Context())
	asked.Add(groups)
	caller.Go(func() {
		asked.Wait()
		cancel()
	})
	_, _, _, err := f.query(ctx, Query{Stream: "s", Limit: NoLimit, ReadOptions: ReadOptions{Partial: true}})
	if caller.Wait(); !errors.Is(err, context.Canceled) || ended.Load() != groups {
		t.Errorf("got %v, with %d calls ended", err, ended.Load())
	}
}

func TestReachingTheLimitEndsTheCallsToSlowGroups(t *testing.T) {
	f := newFixture(t)
	f.Groups = faulty{f.Groups, func(ctx context.Context, id uint64, _ group.Read) error {
		if id != 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	}}
	if _, got, _, err := f.query(t.Context(), Query{Stream: "s", Limit: 5}); err != nil || len(got) != 5 {
		t.Errorf("got %d points and %v", len(got), err)
	}
}
