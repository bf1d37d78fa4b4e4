package lsmoctree

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

const manifestName = "MANIFEST"

func manifestFormat() envelope.Format { return envelope.Format{Magic: "OCTRLMAN", Version: 1} }

// manifest lists what a checkpoint holds. It is stored as JSON in an envelope;
// docs/formats/checkpoint.md describes it.
type manifest struct {
	Trees   []manifestTree     `json:"trees"`
	Regions [][]manifestRegion `json:"regions,omitempty"` // what deletes are within
	IDs     [][]string         `json:"ids,omitempty"`     // and whose points they are of
}

type manifestTree struct {
	ID        uint64           `json:"id"`
	From      int64            `json:"from"`
	To        int64            `json:"to"`
	CubeLevel int              `json:"cube_level"`
	Attrs     []string         `json:"attrs,omitempty"`
	Deletes   []manifestDelete `json:"deletes,omitempty"` // oldest first
	Tables    []manifestTable  `json:"tables,omitempty"`  // newest first
}

type manifestTable struct {
	Name        string      `json:"name"`
	Bytes       int64       `json:"bytes"`
	Points      int64       `json:"points"`
	Box         manifestBox `json:"box"`
	First       int64       `json:"first"`
	Last        int64       `json:"last"`
	FirstDelete int         `json:"first_delete"` // it and the later ones hide points of this table
}

// manifestBox is west, south, east and north.
type manifestBox [4]int32

func describeBox(b geo.Box) manifestBox { return manifestBox{b.West, b.South, b.East, b.North} }
func (b manifestBox) box() geo.Box      { return geo.Box{West: b[0], South: b[1], East: b[2], North: b[3]} }

func describeTree(held heldTree) manifestTree {
	shape := held.tree.shape
	tree := manifestTree{ID: held.tree.id, From: shape.From, To: shape.To, CubeLevel: shape.CubeLevel, Attrs: held.names}
	for _, d := range held.deletes {
		tree.Deletes = append(tree.Deletes, describeDelete(d))
	}
	return tree
}

func (t manifestTree) shape() Shape { return Shape{From: t.From, To: t.To, CubeLevel: t.CubeLevel} }

func describeTable(t *table, firstDelete int) manifestTable {
	return manifestTable{
		Name: filepath.Base(t.path), Bytes: t.bytes, Points: t.points,
		Box: describeBox(t.bounds.box), First: t.bounds.first, Last: t.bounds.last, FirstDelete: firstDelete,
	}
}

func (t manifestTable) table(dir string) *table {
	return &table{
		path: filepath.Join(dir, t.Name), bytes: t.Bytes, points: t.Points,
		bounds: bounds{box: t.Box.box(), first: t.First, last: t.Last},
	}
}

func writeManifest(fs vfs.FS, path string, m manifest) error {
	m.listShared()
	payload, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return vfs.WriteFile(fs, path, manifestFormat().Seal(payload))
}

func readManifest(fs vfs.FS, path string) (m manifest, err error) {
	data, err := vfs.ReadFile(fs, path)
	if err != nil {
		return m, err
	}
	if m, err = openManifest(data); err != nil {
		return m, fmt.Errorf("manifest %s: %w", path, err)
	}
	return m, nil
}

func openManifest(data []byte) (manifest, error) {
	payload, err := manifestFormat().Open(data)
	if err != nil {
		return manifest{}, err
	}
	return decodeManifest(payload)
}

func decodeManifest(payload []byte) (m manifest, err error) {
	if err := json.Unmarshal(payload, &m); err != nil {
		return m, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err := m.linkShared(); err != nil {
		return m, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	for i, tree := range m.Trees {
		if err = tree.validate(); i > 0 && tree.ID <= m.Trees[i-1].ID {
			err = errors.New("out of order")
		}
		if err != nil {
			return m, fmt.Errorf("%w: tree %d: %w", ErrDamaged, tree.ID, err)
		}
	}
	return m, nil
}

func (t manifestTree) validate() error {
	if !slices.IsSorted(t.Attrs) {
		return errors.New("attribute names out of order")
	}
	for _, d := range t.Deletes {
		if circle := d.predicate().circle; circle != nil && circle.Validate() != nil {
			return fmt.Errorf("a delete's circle: %w", circle.Validate())
		}
	}
	for _, table := range t.Tables {
		if filepath.Base(table.Name) != table.Name || !strings.HasSuffix(table.Name, tableSuffix) {
			return fmt.Errorf("%q is not the name of a table", table.Name)
		}
		if table.FirstDelete < 0 || table.FirstDelete > len(t.Deletes) {
			return fmt.Errorf("table %s refers to a delete that is not listed", table.Name)
		}
	}
	return t.shape().validate()
}
