package node

import (
	"errors"
	"time"

	"github.com/octrail/octrail/node/internal/group"
)

// leaver is a replica that the node no longer holds, and keeps open for the reads that
// had begun: no other need have what they are reading. No new call finds it, and the
// identity file does not list it, so the next start removes its files.
type leaver struct {
	*group.Group
	since time.Time
}

// keepForReaders makes a replica a leaver, if it is being read.
func (r *replicas) keepForReaders(id uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.open[id]
	if g == nil || !g.IsBeingRead() {
		return false
	}
	delete(r.open, id)
	r.leavers[id] = leaver{g, time.Now()}
	return true
}

// dropLeavers closes and removes those that nobody reads, and any others that are due.
func (r *replicas) dropLeavers(isDue func(id uint64) bool) (err error) {
	d := r.node.directory
	for id, l := range r.leavers {
		if !l.IsBeingRead() || time.Since(l.since) > group.MaxRetireeAge || isDue(id) {
			delete(r.leavers, id)
			_ = l.Abandon() // whatever state that leaves its files in
			err = errors.Join(err, d.fs.RemoveAll(d.groupDir(id)))
		}
	}
	return err
}
