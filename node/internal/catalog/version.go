package catalog

// Version is the highest cluster version that this build can take part in. A release
// that adds a kind of log entry raises it, and writes that kind only once View.Version
// has followed, since a node stops at an entry that it cannot read.
const Version = 1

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
