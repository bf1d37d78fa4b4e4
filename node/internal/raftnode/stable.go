package raftnode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

const stableName = "STABLE"

func stableFormat() envelope.Format { return envelope.Format{Magic: "OCTRLSTB", Version: 1} }

// errNoKey has the text by which raft knows a missing key.
var errNoKey = errors.New("not found")

// stableStore is a raft.StableStore. It holds a term and a vote, which change
// once an election, so it rewrites its one file whole.
type stableStore struct {
	fs   vfs.FS
	path string

	mu     sync.Mutex
	values map[string][]byte
	err    error // of the last write
}

func openStable(fsys vfs.FS, dir string) (*stableStore, error) {
	s := &stableStore{fs: fsys, path: filepath.Join(dir, stableName)}
	data, err := vfs.ReadFile(fsys, s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	if s.values, err = decodeStable(data); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return s, nil
}

func decodeStable(data []byte) (values map[string][]byte, err error) {
	payload, err := stableFormat().Open(data)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(payload, &values); err != nil {
		return nil, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
	}
	return values, nil
}

func (s *stableStore) Set(key, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.values[string(key)]; ok && bytes.Equal(old, value) {
		return nil // as twice in every start, which each write would slow by two syncs
	}
	values := map[string][]byte{}
	maps.Copy(values, s.values)
	values[string(key)] = bytes.Clone(value)
	return s.write(values)
}

func (s *stableStore) rewrite() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(s.values)
}

func (s *stableStore) write(values map[string][]byte) error {
	payload, err := json.Marshal(values)
	if err != nil {
		return err
	}
	if s.err = vfs.WriteFile(s.fs, s.path, stableFormat().Seal(payload)); s.err != nil {
		return s.err
	}
	s.values = values
	return nil
}

func (s *stableStore) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[string(key)]
	if !ok {
		return nil, errNoKey
	}
	return bytes.Clone(value), nil
}

func (s *stableStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, strconv.AppendUint(nil, value, 10))
}

func (s *stableStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(string(value), 10, 64)
}
