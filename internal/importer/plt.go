package importer

import (
	"errors"
	"fmt"
	"io"
)

const (
	pltHeaderLines = 6
	pltCells       = 7 // latitude, longitude, 0, altitude in feet, days since 1899, date, time
	pltNoAltitude  = "-777"
)

// readPLT reads a trajectory of GeoLife, as its user guide describes one.
func readPLT(r *run, in Input, text io.Reader) error {
	k := newKeyed(r, in.name(), in.path, "GeoLife PLT")
	id, err := k.idFromName()
	if err != nil {
		return err
	}
	l, split := lines{r: text, name: in.name()}, splitter{delimiter: ','}
	var fields []field
	for {
		line, end, err := l.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		split.start(line)
		cells := split.cells
		isFix := len(cells) == pltCells && isClock(cells[6])
		if !isFix && (l.number <= pltHeaderLines || allBlank(cells)) {
			continue
		}
		if !isFix && end == "" {
			return fmt.Errorf("%s:%d: %w", l.name, l.number, errCutShort)
		}
		cells = append(cells, make([]string, pltCells)...)
		if cells[3] == pltNoAltitude {
			cells[3] = ""
		}
		fields = append(fields[:0], id, field{name: "time", text: joinTime(cells[5], cells[6]), kind: quoted},
			field{name: "lon", text: cells[1], kind: untyped}, field{name: "lat", text: cells[0], kind: untyped},
			field{name: "altitude", text: cells[3], kind: untyped, own: true})
		if err := k.add(l.number, "", withoutAbsentID(fields)); err != nil {
			return err
		}
	}
}
