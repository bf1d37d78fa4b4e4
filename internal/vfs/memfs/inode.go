package memfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// inode is a file or a directory, whatever names it has. It holds what readers
// see now, what was last synced, and the changes that lead from one to the other.
type inode struct {
	bytes       contents
	syncedBytes []byte
	writes      []write
	locked      bool

	entries       entries // nil for a file
	syncedEntries entries
	edits         []entries // each is atomic; a nil inode removes the name
}

func newDirectory() *inode { return &inode{entries: entries{}, syncedEntries: entries{}} }

func (n *inode) isDirectory() bool { return n.entries != nil }

func (n *inode) write(w write) {
	n.bytes.apply(w)
	n.writes = append(n.writes, w)
}

func (n *inode) edit(edit entries) {
	n.entries.apply(edit)
	n.edits = append(n.edits, edit)
}

func (n *inode) sync() {
	n.syncedBytes, n.writes = n.bytes.share(), nil
	n.syncedEntries, n.edits = maps.Clone(n.entries), nil
}

// crash returns what a power cut leaves of n. Images holds the inodes already
// visited, so that hard links stay one file.
func (n *inode) crash(r *rand.Rand, images map[*inode]*inode) *inode {
	if image := images[n]; image != nil {
		return image
	}
	image := &inode{
		bytes:   contents{data: n.syncedBytes, shared: len(n.syncedBytes)},
		entries: maps.Clone(n.syncedEntries),
	}
	images[n] = image
	if r != nil {
		for _, w := range n.writes {
			image.bytes.applyPart(w, r)
		}
		for _, edit := range n.edits {
			if r.IntN(2) == 0 {
				image.entries.apply(edit)
			}
		}
	}
	// In order, so that a seed always gives the same image.
	for _, name := range image.entries.names() {
		image.entries[name] = image.entries[name].crash(r, images)
	}
	image.sync()
	return image
}

type entries map[string]*inode

func (e entries) names() []string { return slices.Sorted(maps.Keys(e)) }

func (e entries) apply(edit entries) {
	for name, n := range edit {
		if n == nil {
			delete(e, name)
		} else {
			e[name] = n
		}
	}
}

// write puts data at an offset, or makes that offset the end of the file.
type write struct {
	offset   int
	data     []byte
	truncate bool
}

// contents is a file's bytes, copied on write so that neither a sync nor a crash
// costs time in the size of the file.
type contents struct {
	data   []byte
	shared int // others hold this many bytes of data's array, which must not change
}

func (c *contents) share() []byte {
	c.shared = max(c.shared, len(c.data))
	return slices.Clip(c.data)
}

func (c *contents) apply(w write) {
	if min(w.offset, len(c.data)) < c.shared {
		c.data, c.shared = slices.Clone(c.data), 0
	}
	if missing := w.offset + len(w.data) - len(c.data); missing > 0 {
		c.data = append(c.data, make([]byte, missing)...)
	}
	copy(c.data[w.offset:], w.data)
	if w.truncate {
		c.data = c.data[:w.offset]
	}
}

// applyPart applies as much of an unsynced write as reached the disk.
func (c *contents) applyPart(w write, r *rand.Rand) {
	end, torn := w.offset+len(w.data), w
	torn.data = w.data[:r.IntN(len(w.data)+1)]
	switch r.IntN(4) {
	case 0: // none of it
	case 1:
		c.apply(w)
	case 2:
		c.apply(torn)
	case 3: // the file's new length, but not all of its bytes
		c.apply(torn)
		c.apply(write{offset: end})
	}
}
