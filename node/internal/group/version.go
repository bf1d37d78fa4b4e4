package group

import "context"

// Version changes whenever a subdomain's points do, and is the same on every replica.
type Version struct {
	Changed uint64 // the index of the last entry that changed them
	// Written tells apart two histories that reach one index, as when a lone node
	// is put back to a copy of its directory.
	Written int64
}

// Versions returns that of each subdomain, in the order given. It reads no table.
// A read that begins afterwards finds at least what a version stands for.
func (g *Group) Versions(ctx context.Context, read Read) (versions []Version, err error) {
	err = g.each(ctx, read, func(_ int, sub *subdomain) error {
		versions = append(versions, Version{Changed: sub.changed.Load(), Written: sub.written.Load()})
		return nil
	})
	return versions, err
}
