package lsmoctree

import (
	"fmt"

	"github.com/octrail/octrail/point"
)

// InspectPoints calls emit with all that a table's file holds, a leaf at a time,
// whatever deletes hide it. A batch is good until emit returns.
func InspectPoints(path string, emit func(*point.Batch) error) error {
	e := newEngine(Options{})
	file, err := e.fs.Open(path)
	if err != nil {
		return err
	}
	v := verifier{file: tableFile{table: &table{path: path}, engine: e, file: file}}
	defer v.file.close()
	if v.file.bytes, err = file.Size(); err != nil {
		return err
	}
	if err := v.readSections(); err != nil {
		return err
	}
	for leaf := range v.root.leaves() {
		if err := v.decodeLeaf(leaf); err != nil {
			return v.file.fail(fmt.Sprint("leaf ", leaf.firstLeaf), err)
		}
		if err := emit(&v.points); err != nil {
			return err
		}
	}
	return nil
}
