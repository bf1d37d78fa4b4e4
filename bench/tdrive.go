package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/point"
)

// maxTDriveFileBytes leaves out the few largest files. The recorded results were
// taken without them, and a run that repeats those needs the same rows.
const maxTDriveFileBytes = 4 << 20

// convertTDrive turns the published T-Drive files under dir, one a taxi with no
// header, into a data file: their distinct rows with a valid position, in time
// order, as a live feed would bring them.
func convertTDrive(w io.Writer, dir string) error {
	var p pointParser
	outOfRange := 0
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".txt" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil || len(text) >= maxTDriveFileBytes {
			return err
		}
		for rows := newRowReader(bytes.NewReader(text)); ; {
			fields, err := rows.Read()
			if err == nil {
				err = p.add(fields)
			}
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case errors.Is(err, errPosition):
				outOfRange++
			case err != nil:
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	})
	if err != nil {
		return err
	}
	points := &p.points
	read := points.Len()
	if read == 0 {
		return fmt.Errorf("%s has no .txt files with points in them", dir)
	}
	dropRepeats(points)
	log.Printf("%s points; left out %s repeats and %s rows out of range",
		commas(points.Len()), commas(read-points.Len()), commas(outOfRange))

	order := make([]uint32, points.Len())
	for row := range order {
		order[row] = uint32(row)
	}
	slices.SortFunc(order, func(i, j uint32) int { return point.Compare(points, int(i), points, int(j)) })
	var sorted point.Batch
	sorted.AppendRows(points, order)
	return writePoints(w, &sorted)
}
