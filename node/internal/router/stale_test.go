package router

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
)

// The clock in a synctest bubble moves only when every goroutine is blocked.
func TestOneReplicaGivesAHedgedAnswer(t *testing.T) {
	const slow, never = time.Second, time.Hour
	type replica struct {
		after time.Duration
		emits bool
		err   error // after emitting, if it does
	}
	down := replica{err: group.ErrUnavailable}
	for name, c := range map[string]struct {
		replicas       map[string]replica
		asked, emitted string
		answer         string
		err            error
	}{
		"quick first":          {map[string]replica{"a": {emits: true}}, "a", "a", "a", nil},
		"slow first":           {map[string]replica{"a": {after: never, emits: true}, "b": {emits: true}}, "ab", "b", "b", nil},
		"slow, but first":      {map[string]replica{"a": {after: slow * 3 / 2, emits: true}, "b": {after: slow, emits: true}}, "ab", "a", "a", nil},
		"failing first":        {map[string]replica{"a": down, "b": {emits: true}}, "ab", "b", "b", nil},
		"nothing to emit":      {map[string]replica{"a": {after: never}, "b": down, "c": {}}, "abc", "", "c", nil},
		"failing once begun":   {map[string]replica{"a": {emits: true, err: group.ErrUnavailable}}, "a", "a", "a", group.ErrUnavailable},
		"all down":             {map[string]replica{"a": down, "b": down, "c": down}, "abc", "", "", group.ErrUnavailable},
		"one that was reached": {map[string]replica{"a": down, "b": {err: group.ErrStale}, "c": down}, "abc", "", "", group.ErrStale},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var asked, emitted string
			note := func(log *string, node string) {
				mu.Lock()
				defer mu.Unlock()
				*log += node
			}
			began := time.Now()
			answer, err := hedge(t.Context(), []string{"a", "b", "c"}, slow, func(ctx context.Context, node string, claim func() error) (string, error) {
				note(&asked, node)
				r := c.replicas[node]
				select {
				case <-time.After(r.after):
				case <-ctx.Done():
					return "", ctx.Err()
				}
				if r.emits {
					if err := claim(); err != nil {
						return "", err
					}
					note(&emitted, node)
					time.Sleep(10 * slow) // a long answer is not a slow one
				}
				return node, r.err
			})
			if asked != c.asked || emitted != c.emitted || answer != c.answer || !errors.Is(err, c.err) || time.Since(began) >= never {
				t.Errorf("%s: asked %q, of which %q emitted; got %q and %v after %v", name, asked, emitted, answer, err, time.Since(began))
			}
		})
	}
}

func TestStaleReadsGoToTheNearestNodeThatIsUp(t *testing.T) {
	view := &catalog.View{
		Nodes:  []catalog.Node{{ID: "down", Zone: "x"}, {ID: "far", Zone: "y"}, {ID: "near", Zone: "x"}, {ID: "self", Zone: "x"}},
		Groups: []catalog.Group{{ID: 1, Replicas: []catalog.Replica{{Node: "down"}, {Node: "far"}, {Node: "near"}, {Node: "self"}}}},
	}
	r := &Router{Self: "self", View: func() *catalog.View { return view }, Up: func() []string { return []string{"far", "near", "self"} }}
	if got := r.nearestFirst(1); !slices.Equal(got, []string{"self", "near", "far", "down"}) {
		t.Errorf("got %v", got)
	}
}
