package catalog

import "github.com/octrail/octrail/node/internal/storedpb"

// Version is the highest cluster version that this build can take part in. A release
// that adds a kind of log entry raises it.
const Version = 1

// Allow refuses an entry, of the catalog's log or a group's, that some member might
// not be able to read, and would stop at. Every entry passes it before it is proposed.
func (v *View) Allow(entry []byte) error {
	const first = 1 // which a view that has yet to hear of its cluster allows too
	if needs := storedpb.VersionOf(entry); needs > max(v.Version, first) {
		return Refuse("this needs cluster version %d, and the cluster is at %d until all its nodes have been upgraded or removed", needs, v.Version)
	}
	return nil
}

// raiseVersion follows the member that is furthest behind, even one that is down. It
// never lowers the version: the logs may hold what a higher one allowed.
func (v *View) raiseVersion() {
	members := v.Members(0)
	if len(members) == 0 {
		return
	}
	lowest := members[0].Version
	for _, n := range members {
		lowest = min(lowest, n.Version)
	}
	v.Version = max(v.Version, lowest)
}
