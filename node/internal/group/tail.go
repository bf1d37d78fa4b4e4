package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
)

// ErrForgotten means that a replica no longer has some of the writes that were asked for.
var ErrForgotten = errors.New("no longer kept")

const (
	// maxTailAge keeps a point that has been deleted since well within the day that it may stay in a file.
	maxTailAge = 12 * time.Hour
	// tailWriteBytes is what keeping a write costs besides its entry.
	tailWriteBytes = 128

	// followFor is how long Follow waits for a write. It is also how soon a caller
	// looks again for a leader that has been deposed.
	followFor = time.Second
	// followBytes is where an answer is cut.
	followBytes = 2 << 20
	// compactGrace lets those who are following read the last writes before a Compact forgets them.
	compactGrace = time.Second
)

// tail keeps the points that clients have lately stored, for watches. The log cannot
// serve for that: any snapshot deletes it, and it does not say what was refused.
// The tail shares each entry's memory with Raft, so keeping it costs a write nothing.
//
// Of each stream, it has every write after forgotten[stream] and up to through. So a
// reader's place stays good, however old, until a later write of its own stream is forgotten.
type tail struct {
	maxBytes int64 // the newest write is kept even if it is larger

	mu        sync.Mutex
	writes    []*storedpb.TailWrite // oldest first; each never changes
	deletes   []tailDelete          // those after its oldest write; replaced or added to, never changed
	bytes     int64                 // of both
	forgotten map[uint64]uint64
	through   uint64
	vacant    bool // the group holds no subdomain
	readAt    time.Time
	changed   chan struct{} // closed when through rises; nil if nobody waits
}

// FollowRequest asks for a stream's writes in the entries (After, Until].
type FollowRequest struct {
	Stream, After, Until uint64
}

// Followed is a stretch of a group's log, as one stream's watchers see it.
type Followed struct {
	Writes  []*storedpb.TailWrite // each entry is for DecodeWrite
	Through uint64                // the stream has no others up to this index
	Vacant  bool                  // the group then held no subdomain
}

// Head returns no writes, but an index that none acknowledged is after, nor any that Follow has given.
func (g *Group) Head(ctx context.Context) (Followed, error) {
	if err := g.FullBarrier(ctx); err != nil {
		return Followed{}, g.unavailable(ctx, err)
	}
	t := &g.machine.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readAt = time.Now()
	return Followed{Through: t.through, Vacant: t.vacant}, nil
}

// Follow returns the first of the writes, and waits a moment if there are none
// yet. Any replica may answer, since all apply the same entries.
func (g *Group) Follow(ctx context.Context, req FollowRequest) (Followed, error) {
	timeout := time.NewTimer(followFor)
	defer timeout.Stop()
	for after := req.After; ; {
		deletes := g.machine.tail.currentDeletes() // first, since they go when their writes do
		followed, changed, err := g.machine.tail.read(req)
		if err != nil {
			return followed, fmt.Errorf("group %d's writes after entry %d are %w", g.id, after, err)
		}
		// A vacant group may be about to be removed, and there will be no asking it then.
		if req.After = followed.Through; len(followed.Writes) > 0 || req.After == req.Until || followed.Vacant && req.After > after {
			return followed, hideDeleted(followed.Writes, deletes)
		}
		select {
		case <-changed:
		case <-timeout.C:
			return followed, nil
		case <-g.Done():
			return followed, g.unavailable(ctx, g.Err())
		case <-ctx.Done():
			return followed, ctx.Err()
		}
	}
}

func (t *tail) read(req FollowRequest) (f Followed, changed <-chan struct{}, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readAt = time.Now(); req.After < t.forgotten[req.Stream] {
		return f, nil, ErrForgotten
	}
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	f.Through = max(min(t.through, req.Until), req.After)
	f.Vacant = t.vacant && f.Through == t.through
	bytes := 0
	for _, w := range t.writes[t.countThrough(req.After):t.countThrough(f.Through)] {
		if w.GetStream() != req.Stream {
			continue
		}
		f.Writes = append(f.Writes, w)
		if bytes += len(w.GetEntry()); bytes >= followBytes {
			f.Through, f.Vacant = w.GetIndex(), false
			break
		}
	}
	return f, t.changed, nil
}

func (t *tail) countThrough(index uint64) int {
	return sort.Search(len(t.writes), func(i int) bool { return t.writes[i].GetIndex() > index })
}

// add keeps as much of a write as was stored.
func (t *tail) add(entry Entry, req WriteRequest, result Result) (err error) {
	if len(result.Refused) == len(req.Parts) {
		return nil
	}
	if len(result.Refused) > 0 || slices.ContainsFunc(result.Rejected, func(r []point.Rejection) bool { return len(r) > 0 }) {
		if entry, err = WriteEntry(storedOf(req, result)); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if result.Index > t.through { // or else it came from the file, and is now being replayed
		t.keep(&storedpb.TailWrite{Index: result.Index, Stream: req.Stream, AppliedAt: time.Now().Unix(), Entry: entry})
	}
	t.passLocked(result.Index, false)
	return nil
}

// storedOf leaves out a write's refused parts and rejected rows.
func storedOf(req WriteRequest, result Result) WriteRequest {
	stored := WriteRequest{Stream: req.Stream}
	for i, part := range req.Parts {
		if slices.Contains(result.Refused, i) {
			continue
		}
		isRejected := make([]bool, part.Points.Len())
		for _, r := range result.Rejected[i] {
			isRejected[r.Row] = true
		}
		stored.Parts = append(stored.Parts, part.without(isRejected))
	}
	return stored
}

func (p Part) without(isLeftOut []bool) Part {
	var rows []uint32
	for row, leftOut := range isLeftOut {
		if !leftOut {
			rows = append(rows, uint32(row))
		}
	}
	rest := Part{Subdomain: p.Subdomain, Points: new(point.Batch)}
	rest.Points.AppendRows(p.Points, rows)
	return rest
}

func (t *tail) keep(w *storedpb.TailWrite) {
	t.writes, t.bytes = append(t.writes, w), t.bytes+tailBytes(w)
	t.forgetWhile(func(oldest *storedpb.TailWrite) bool { return t.bytes > t.maxBytes && oldest != w })
}

func tailBytes(w *storedpb.TailWrite) int64 { return int64(tailWriteBytes + cap(w.GetEntry())) }

func (t *tail) forgetWhile(isDue func(oldest *storedpb.TailWrite) bool) {
	for len(t.writes) > 0 && isDue(t.writes[0]) {
		w := t.writes[0]
		t.forgotten[w.GetStream()], t.bytes = w.GetIndex(), t.bytes-tailBytes(w)
		t.writes[0], t.writes = nil, t.writes[1:]
		for len(t.deletes) > 0 && (len(t.writes) == 0 || t.deletes[0].index < t.writes[0].GetIndex()) {
			t.deletes, t.bytes = t.deletes[1:], t.bytes-t.deletes[0].bytes
		}
	}
	if len(t.deletes) == 0 {
		t.deletes = nil // which lets go of them
	}
}

// pass notes an entry that stored no client's points.
func (t *tail) pass(index uint64, vacant bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passLocked(index, vacant)
}

func (t *tail) passLocked(index uint64, vacant bool) {
	if t.through, t.vacant = max(t.through, index), vacant; t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *tail) expire(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetWhile(func(w *storedpb.TailWrite) bool { return w.GetAppliedAt() < now.Add(-maxTailAge).Unix() })
}

// forgetSoon forgets the writes up to an index, which had all been applied by some time.
func (t *tail) forgetSoon(ctx context.Context, index uint64, appliedBy time.Time) {
	t.mu.Lock()
	mayBeWanted := t.countThrough(index) > 0 && time.Since(t.readAt) < 2*followFor
	t.mu.Unlock()
	if mayBeWanted {
		wait.For(ctx, time.Until(appliedBy.Add(compactGrace)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forgetWhile(func(w *storedpb.TailWrite) bool { return w.GetIndex() <= index })
}

// encode returns the tail as it would be with the writes up to an index forgotten.
func (t *tail) encode(forget uint64) *storedpb.Tail {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.countThrough(forget)
	m := &storedpb.Tail{Through: t.through, Forgotten: maps.Clone(t.forgotten), Writes: slices.Clone(t.writes[first:])}
	for _, w := range t.writes[:first] {
		m.Forgotten[w.GetStream()] = w.GetIndex()
	}
	return m
}

// restore takes on a stored tail, unless this one has seen as much.
func (t *tail) restore(m *storedpb.Tail) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.forgotten != nil && t.through >= m.GetThrough() {
		return
	}
	t.writes, t.deletes, t.bytes, t.forgotten, t.through = nil, nil, 0, make(map[uint64]uint64), m.GetThrough()
	maps.Copy(t.forgotten, m.GetForgotten())
	for _, w := range m.GetWrites() {
		t.keep(w)
	}
}
