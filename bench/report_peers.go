package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

func medianRows(probes []probe) map[string]int {
	medians := make(map[string]int)
	for _, c := range allClasses() {
		var rows []int
		for _, p := range ofClass(probes, c.name) {
			rows = append(rows, int(p.want.rows))
		}
		if slices.Sort(rows); len(rows) > 0 {
			medians[c.name] = rows[(len(rows)-1)/2]
		}
	}
	return medians
}

// missingPeers are those whose queries were not timed, for whatever reason.
func (f *figures) missingPeers() (names []string) {
	for _, peer := range f.peers() {
		if peer.queries == nil {
			names = append(names, peer.name)
		}
	}
	return names
}

// bestPeer has no name if none was timed on the class.
func (f *figures) bestPeer(class string) (best storeFigures) {
	for _, peer := range f.peers() {
		if ms := peer.queries[class].median; ms > 0 && (best.name == "" || ms < best.queries[class].median) {
			best = peer
		}
	}
	return best
}

func (f *figures) printBestPeers(w io.Writer) {
	peers := slices.DeleteFunc(f.peers(), func(s storeFigures) bool { return s.queries == nil })
	if len(peers) == 0 {
		return
	}
	header := []string{"class", "median rows", "best peer"}
	for _, peer := range peers {
		header = append(header, peer.name+"'s best way")
	}
	printHeader(w, "The peers at their best", header...)
	for _, c := range allClasses() {
		cells := []string{c.name, commas(f.medianRows[c.name]), f.bestPeer(c.name).name}
		for _, peer := range peers {
			cells = append(cells, peer.ways[c.name])
		}
		printRow(w, cells...)
	}
	if f.octrail.queries != nil {
		fmt.Fprintf(w, "\n%s\n", f.standing())
	}
}

// standing says whether any class is behind the best peer.
func (f *figures) standing() string {
	var behind []string
	for _, c := range allClasses() {
		peer := f.bestPeer(c.name)
		if ratio := peer.queries[c.name].median / f.octrail.queries[c.name].median; peer.name != "" && ratio < 1 {
			behind = append(behind, fmt.Sprintf("%s (%s× as fast as %s)", c.name, number(ratio), peer.name))
		}
	}
	missing := strings.Join(f.missingPeers(), " and ")
	switch {
	case len(behind) > 0 && missing != "":
		return fmt.Sprintf("Octrail is behind in %s. Without %s, the other classes are not established.", strings.Join(behind, ", "), missing)
	case len(behind) > 0:
		return fmt.Sprintf("Octrail is behind the best peer in %s.", strings.Join(behind, ", "))
	case missing != "":
		return fmt.Sprintf("Without %s, it is not established whether any class is behind the best peer.", missing)
	}
	return "No class is behind the best peer."
}
