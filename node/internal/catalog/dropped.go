package catalog

// Dropped returns a test for the subdomains that no stream and no transfer has any
// more. One that is newer than the view is not among them.
func (v *View) Dropped() func(subdomain uint64) bool {
	wanted := make(map[uint64]bool)
	want := func(subs []Subdomain) {
		for _, sub := range subs {
			wanted[sub.ID] = true
		}
	}
	for shard := range v.shards.Ascend {
		want(shard.Subdomains)
	}
	for _, t := range v.Transfers {
		want(t.Targets)
	}
	return func(id uint64) bool { return id <= v.lastSubdomain && !wanted[id] }
}
