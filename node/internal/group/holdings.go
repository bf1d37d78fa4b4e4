package group

// Holdings is what a replica stores, as far as it has applied its log.
type Holdings struct {
	Subdomains, Tables int
	TableBytes         int64
	Points             int64 // with old versions, until they are merged away
	Written            int64 // by clients since the replica opened, repeats included
}

// Holdings reads no file, and asks no other replica.
func (g *Group) Holdings() Holdings {
	m := &g.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	h := Holdings{Subdomains: len(m.held), Written: m.written.Load()}
	for _, sub := range m.held {
		s := sub.tree.Summary()
		h.Tables, h.TableBytes, h.Points = h.Tables+s.Tables, h.TableBytes+s.Bytes, h.Points+s.Rows+s.Unrolled
	}
	return h
}
