package memfs

import "math"

// SetSize makes the disk hold at most so many bytes of named files, or any number
// if that is 0. A write that would pass it fails with ENOSPC.
func (m *FS) SetSize(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.size = bytes
}

// Space implements vfs.FS. The hook does not see it.
func (m *FS) Space(string) (free, total int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.free(), max(m.size, m.free()), nil
}

func (m *FS) free() int64 {
	if m.size == 0 {
		return math.MaxInt64
	}
	return max(m.size-m.root.used(make(map[*inode]bool)), 0)
}

func (n *inode) used(seen map[*inode]bool) int64 {
	if seen[n] {
		return 0
	}
	seen[n] = true
	bytes := int64(len(n.bytes.data))
	for _, child := range n.entries {
		bytes += child.used(seen)
	}
	return bytes
}
