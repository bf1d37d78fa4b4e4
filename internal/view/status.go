package view

import (
	"github.com/octrail/octrail/client"
)

// Status is the nodes and groups.
type Status struct {
	Healthy   bool     `json:"healthy"`
	Problems  []string `json:"problems"`
	Nodes     []Node   `json:"nodes"`
	Catalog   Group    `json:"catalog"`
	Groups    []Group  `json:"groups"`
	Transfers []string `json:"transfers"`
	Warnings  []string `json:"warnings"`
}

// Node is a server process.
type Node struct {
	Name  string   `json:"name"`
	Addr  string   `json:"addr"`
	Zone  string   `json:"zone"`
	State string   `json:"state"`
	Roles []string `json:"roles"`
	Full  bool     `json:"full"`
}

// Group is a Raft group.
type Group struct {
	ID       uint64   `json:"id"`
	Leader   string   `json:"leader"`
	Replicas []string `json:"replicas"`
	CaughtUp []string `json:"caught_up"`
}

func ofGroup(g client.Group) Group {
	return Group{g.ID, g.Leader, list(g.Replicas), list(g.CaughtUp)}
}

// OfStatus returns the view of a status.
func OfStatus(status client.Status) Status {
	v := Status{status.Healthy, list(status.Problems), []Node{}, ofGroup(status.Catalog), []Group{}, list(status.Transfers), list(status.Warnings)}
	for _, n := range status.Nodes {
		v.Nodes = append(v.Nodes, Node{n.Name, n.Addr, n.Zone, n.State, list(n.Roles), n.Full})
	}
	for _, g := range status.Groups {
		v.Groups = append(v.Groups, ofGroup(g))
	}
	return v
}
