package node

import (
	"maps"
	"slices"
	"time"

	"github.com/octrail/octrail/node/internal/catalog"
)

// Recovery says what Recover keeps, and what it cannot. Besides its Gaps, any
// change that was acknowledged while the survivors were behind is lost.
type Recovery struct {
	// Resumed means that an earlier run was interrupted. What that reported as lost is so too.
	Resumed bool

	LostNodes  []string // by name: all but the one that is recovered
	Groups     []RecoveredGroup
	LostGroups []uint64
	Gaps       []Gap
	Strays     []Stray
	Damage     []string // a line for each replica that could not be used
}

// RecoveredGroup is a group of which a survivor had a replica.
type RecoveredGroup struct {
	ID     uint64
	Dir    string    // the survivor's that had the most of it
	Newest time.Time // the time of its latest point; zero if it has none

	// Damage has a line for each of its tables that fails its checks. So will the queries that meet one.
	Damage []string
}

// Gap is the times [From, To) and the Hilbert values [HilbertFrom, HilbertTo) of a stream,
// whose points are lost: all of them or, if Partly, some. It takes writes again.
type Gap struct {
	Stream                 string
	From, To               time.Time
	HilbertFrom, HilbertTo uint64
	Partly                 bool
}

// Stray is a new stream for points that were found, and could not be put in their own.
type Stray struct {
	Name string
	Of   string // their own, if that is known
}

func (r *recovering) report(salvaged catalog.Salvaged) Recovery {
	own := r.survivors[0].identity
	report := Recovery{Resumed: own.GetRecoveringFrom() != ""}
	for _, n := range r.view.Members(0) {
		if n.ID != own.GetNodeId() {
			report.LostNodes = append(report.LostNodes, n.Name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.groups)) {
		kept := RecoveredGroup{ID: id, Dir: r.groups[id].in.path}
		held, _ := r.groups[id].Subdomains()
		for _, found := range held {
			if last := time.UnixMicro(found.Last).UTC(); !found.Empty && last.After(kept.Newest) {
				kept.Newest = last
			}
		}
		for _, err := range r.groups[id].Damage {
			kept.Damage = append(kept.Damage, err.Error())
		}
		report.Groups = append(report.Groups, kept)
	}
	for _, g := range r.view.Groups {
		if _, isKept := r.groups[g.ID]; !isKept {
			report.LostGroups = append(report.LostGroups, g.ID)
		}
	}
	for _, gap := range salvaged.Gaps {
		report.Gaps = append(report.Gaps, Gap{
			Stream: gap.Stream, From: time.UnixMicro(gap.Shape.From).UTC(), To: time.UnixMicro(gap.Shape.To).UTC(),
			HilbertFrom: gap.Hilbert.From, HilbertTo: gap.Hilbert.To, Partly: gap.Partly,
		})
	}
	for _, stray := range salvaged.Strays {
		report.Strays = append(report.Strays, Stray(stray))
	}
	for _, err := range r.damage {
		report.Damage = append(report.Damage, err.Error())
	}
	return report
}
