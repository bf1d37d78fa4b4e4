package keys

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

const gossipKeyBytes = 32

func newGossipKey() ([]byte, error) {
	key := make([]byte, gossipKeyBytes)
	_, err := rand.Read(key)
	return append(base64.StdEncoding.AppendEncode(nil, key), '\n'), err
}

// LoadGossipKey reads a file of 32 bytes in base64.
func LoadGossipKey(path string) ([]byte, error) {
	text, err := read("--gossip-key", path)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(key) != gossipKeyBytes {
		return nil, fmt.Errorf("--gossip-key %s does not hold %d bytes in base64; `octrail admin keygen` makes such a file", path, gossipKeyBytes)
	}
	return key, nil
}
