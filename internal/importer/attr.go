package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// An attr maps one column to an attribute.
type attr struct {
	column  int
	name    string
	kind    point.Kind // KindAbsent if the sample had no value; numbers are then read as numbers
	spoiler string     // the cell that made text of what looks like a column of numbers
	slot    int        // where the attribute last was in a batch
	forced  bool       // by --text
	own     bool       // each value keeps the kind that its format gives it
}

// chooseAttrs makes attributes of the columns that --attrs names, or else of all
// that have a name and no other use. It looks only at those that are new since the last call.
func (m *mapping) chooseAttrs(im *Importer, s *sample) error {
	t := m.table
	names := slices.Clone(t.columns)
	for i, k := range t.keys {
		if k.own {
			names[i] = k.name
		}
	}
	m.awaited = nil
	before := slices.Clone(names)
	for _, rename := range im.Rename {
		from, to, _ := strings.Cut(rename, "=")
		if found, _ := m.eitherNamed(before, "--rename", []string{from}); found == nil && t.keyed {
			continue
		}
		column, err := theColumn(t.columns, "--rename", from)
		if err != nil {
			return err
		}
		names[column] = to
	}
	kept, err := m.attrColumns(im, names, before)
	if err != nil {
		return err
	}
	texts, err := m.eitherNamed(names, "--text", im.Text)
	if err != nil {
		return err
	}
	taken := make(map[string]int)
	for _, a := range m.attrs {
		taken[a.name] = 1
	}
	for _, column := range kept {
		if column < m.width {
			continue
		}
		a := attr{column: column, name: unusedName(names[column], taken), forced: slices.Contains(texts, column), own: t.keyed && t.keys[column].own}
		a.settle(s, m.mark)
		m.attrs = append(m.attrs, a)
	}
	m.width = len(t.columns)
	return nil
}

// unusedName numbers a name that is taken, from 2, and takes the result.
func unusedName(name string, taken map[string]int) string {
	unused := name
	for taken[unused] > 0 {
		taken[name]++
		unused = fmt.Sprintf("%s_%d", name, taken[name])
	}
	taken[unused] = 1
	return unused
}

func (a *attr) settle(s *sample, mark byte) {
	if a.kind = point.KindText; a.forced {
		return
	}
	switch a.kind = settleKind(s, a.column, mark); {
	case a.kind == point.KindText:
		a.spoiler = findSpoiler(s, a.column, mark)
	case a.kind == point.KindAbsent && s.any(a.column, func(cell string) bool { return !isMissing(cell) }):
		a.kind = point.KindText
	}
}

func (m *mapping) attrColumns(im *Importer, names, before []string) ([]int, error) {
	switch {
	case slices.Equal(im.Attrs, []string{"none"}):
		return nil, nil
	case im.Attrs != nil:
		return m.eitherNamed(names, "--attrs", im.Attrs)
	}
	used := m.used()
	var kept []int
	for column := m.width; column < len(names); column++ {
		switch name := names[column]; {
		case slices.Contains(used, column):
		case name == before[column] && (m.table.depth(column) > 0 || m.table.keyed && m.table.columns[column] == featureID):
		case name == "":
			m.unnamed = append(m.unnamed, column)
		default:
			kept = append(kept, column)
		}
	}
	return kept, nil
}

// eitherNamed finds the columns in a flag's list by their names after --rename or before it.
func (m *mapping) eitherNamed(renamed []string, flag string, list []string) ([]int, error) {
	var found []int
	for _, value := range list {
		matches := named(renamed, value)
		if matches == nil {
			matches = named(m.table.columns, value)
		}
		if matches == nil && !m.table.keyed {
			return nil, noSuchColumn(m.table.columns, flag, value)
		} else if matches == nil {
			m.awaited = append(m.awaited, fmt.Sprintf("%s %q", flag, value))
		}
		found = append(found, matches...)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// settleKind returns the kind that all of a column's values in the sample have.
func settleKind(s *sample, column int, mark byte) point.Kind {
	settled := point.KindAbsent
	for cell := range s.unquoted(column) {
		if isMissing(cell) {
			continue
		}
		v, ok := parseNumber(cell, mark)
		if !ok {
			v, ok = parseBool(cell)
		}
		switch kind := v.Kind(); {
		case !ok:
			return point.KindText
		case settled == point.KindAbsent || settled == kind:
			settled = kind
		case settled == point.KindBool || kind == point.KindBool:
			return point.KindText
		default:
			settled = point.KindFloat
		}
	}
	return settled
}

var groupedNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,.'\p{Zs}]\d{3})+([.,]\d+)?$`)

// findSpoiler returns the first cell that is no number, in a column where most
// look like one. Such a column is text, and a filter on it would find nothing.
func findSpoiler(s *sample, column int, mark byte) (spoiler string) {
	const enough = 100 // cells to tell what most are
	cells, numbers := 0, 0
	for cell := range s.filled(column) {
		if isMissing(cell) {
			continue
		}
		_, ok := parseNumber(cell, mark)
		if !ok && spoiler == "" {
			spoiler = strings.Clone(cell)
		}
		if ok || startsNumber(cell) && groupedNumber.MatchString(cell) {
			numbers++
		}
		if cells++; cells >= enough && spoiler != "" {
			break
		}
	}
	if 2*numbers <= cells {
		return ""
	}
	return spoiler
}

func parseBool(cell string) (point.Value, bool) {
	isTrue := strings.EqualFold(cell, "true")
	return point.Bool(isTrue), isTrue || strings.EqualFold(cell, "false")
}

// value reads a cell as the column's kind, or as text if it is not of that kind.
func (a *attr) value(cell string, mark byte) point.Value {
	switch cell = trim(cell); {
	case cell == "":
		return point.Value{}
	case a.kind == point.KindText:
	case isMissing(cell):
		return point.Value{}
	case a.kind == point.KindBool:
		if v, ok := parseBool(cell); ok {
			return v
		}
	default:
		if v, ok := parseNumber(cell, mark); ok {
			return a.widen(v)
		}
	}
	return point.Text(cell)
}

// typedValue reads a cell as the kind that its format gives it.
func (a *attr) typedValue(cell string, kind cellKind) point.Value {
	switch {
	case kind == untyped, a.forced && !a.own:
		return a.value(cell, '.')
	case kind == literal && !a.forced:
		v, ok := parseNumber(cell, '.')
		if !ok {
			v, ok = parseBool(cell)
		}
		if ok && a.own {
			return v
		} else if ok {
			return a.widen(v)
		}
	case !a.own:
		if cell = trim(cell); cell == "" || a.kind != point.KindText && a.kind != point.KindAbsent && isMissing(cell) {
			return point.Value{}
		}
	}
	return point.Text(cell)
}

// widen makes an integer among floats a float, unless that would round it.
func (a *attr) widen(v point.Value) point.Value {
	const exact = 1 << 53
	if a.kind == point.KindFloat && v.Kind() == point.KindInt && -exact <= v.Int() && v.Int() <= exact {
		return point.Float(v.Float())
	}
	return v
}

// in returns the attribute's column in a batch, with no search if it has not moved.
func (a *attr) in(b *point.Batch) *point.Column {
	if a.slot >= len(b.Attrs) || b.Attrs[a.slot].Name != a.name {
		b.AddAttr(a.name)
		a.slot, _ = slices.BinarySearchFunc(b.Attrs, a.name, func(c point.Column, name string) int {
			return strings.Compare(c.Name, name)
		})
	}
	return &b.Attrs[a.slot]
}
