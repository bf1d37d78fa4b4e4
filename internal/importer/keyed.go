package importer

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/octrail/octrail/point"
)

const (
	// Every record has a cell for each name so far, so the names are bounded. Those
	// inside nested objects may be endless, and past their bound are only text.
	maxKeys       = 4096
	maxNestedKeys = 512
	maxKeyDepth   = 6

	tooManyKeys point.Reason = "names over the limit of 4,096 in a file"
	repeatedKey point.Reason = "a name comes twice in the record"
	unclearKey  point.Reason = "--rename could mean a new name in the message, or an earlier one"

	// ownPrefix begins the name of a column that the attrs of Octrail's NDJSON gave.
	ownPrefix = "attrs."
)

// A cellKind is what a format says of a value's type.
type cellKind uint8

const (
	absent    cellKind = iota
	untyped            // as in delimited text: its column decides
	literal            // a number, true or false, as in JSON
	quoted             // text, whatever it looks like
	composite          // a JSON object or array
)

// A field is a named value in a record.
type field struct {
	name, text string
	kind       cellKind
	own        bool // it is an attribute whatever its name
}

// A key is a column of a keyed table.
type key struct {
	name   string
	parent int // the column of the object that it is in, or none
	own    bool
}

// keyed makes a table of records that each name their values, as all but
// delimited text do. The table gains a column with each new name.
type keyed struct {
	run    *run
	table  *table
	index  map[key]int
	order  []int // the columns of the last record's fields, which the next is likely to repeat
	nested int

	rows, lastLine int64
	rec            record
	json           jsonSplitter
	members        [maxKeyDepth][]member
	buffer         []byte
}

func newKeyed(r *run, input, source, dialect string) *keyed {
	return &keyed{run: r, table: &table{input: input, source: source, dialect: dialect, keyed: true}, index: make(map[key]int)}
}

// place returns a line, or the row's number if the line does not tell it from the row before.
func (k *keyed) place(line int64) int64 {
	if line == k.lastLine {
		return -(k.rows + 1)
	}
	k.lastLine = line
	return line
}

// add passes a record on. Its text is one JSON object that would give the same
// fields; if that is empty, it is made from them.
func (k *keyed) add(line int64, text string, fields []field) error {
	t, rec, known := k.table, &k.rec, len(k.table.keys)
	if text == "" {
		k.buffer = appendFields(k.buffer[:0], fields)
		text = string(k.buffer)
	}
	clear(rec.cells)
	clear(rec.kinds)
	for i, f := range fields {
		if i == len(k.order) {
			k.order = append(k.order, none)
		}
		if id := (key{f.name, none, f.own}); k.order[i] == none || t.keys[k.order[i]] != id {
			k.order[i] = k.column(id)
		}
		switch column := k.order[i]; {
		case column == none:
			k.forget(known)
			return k.reject(line, text, tooManyKeys)
		case rec.kinds[column] != absent:
			k.forget(known)
			return k.reject(line, text, repeatedKey)
		default:
			rec.cells[column], rec.kinds[column] = f.text, f.kind
		}
	}
	if t.mapping == nil || t.mapping.readsNested {
		for i, f := range fields {
			if !f.own {
				k.open(k.order[i], 0)
			}
		}
	}
	if t.mapping != nil && t.mapping.width < len(t.columns) {
		if err := k.run.widen(t.mapping); err != nil && k.run.im.isFeed { // it would stop every later run too
			k.forget(t.mapping.width)
			return k.reject(line, text, unclearKey)
		} else if err != nil {
			return err
		}
	}
	k.rows++
	rec.origin = origin{t, line, text}
	return k.run.add(rec)
}

func (k *keyed) reject(line int64, text string, reason point.Reason) error {
	k.rows++
	return k.run.add(&record{origin: origin{k.table, line, text}, fault: reason})
}

// forget drops all but the first columns, so that a refused record's names cost later ones nothing.
func (k *keyed) forget(keep int) {
	t := k.table
	for _, id := range t.keys[keep:] {
		if delete(k.index, id); id.parent != none {
			k.nested--
		}
	}
	t.keys, t.columns, k.order = t.keys[:keep], t.columns[:keep], k.order[:0]
	k.rec.cells, k.rec.kinds = k.rec.cells[:keep], k.rec.kinds[:keep]
}

// column returns a key's column, or none if there is no room for it.
func (k *keyed) column(id key) int {
	if column, ok := k.index[id]; ok {
		return column
	}
	t := k.table
	if len(t.keys)-k.nested == maxKeys || id.parent != none && k.nested == maxNestedKeys {
		return none
	}
	// A name past its limit is refused later, and need not be kept whole until then.
	name := strings.Clone(id.name[:min(len(id.name), 4*point.MaxNameBytes)])
	if name != id.name {
		return k.column(key{name, id.parent, id.own})
	}
	id.name = name
	if id.own {
		name = ownPrefix + name
	} else if id.parent != none {
		name = t.columns[id.parent] + "." + name
		k.nested++
	}
	k.index[id] = len(t.keys)
	t.keys, t.columns = append(t.keys, id), append(t.columns, name)
	k.rec.cells, k.rec.kinds = append(k.rec.cells, ""), append(k.rec.kinds, absent)
	return len(t.keys) - 1
}

// open gives columns to the members of a cell that is an object, since the position may be among them.
func (k *keyed) open(parent, depth int) {
	if depth == maxKeyDepth || k.rec.kinds[parent] != composite || k.rec.cells[parent][0] != '{' {
		return
	}
	k.members[depth], _, _ = k.json.split(k.rec.cells[parent], k.members[depth]) // it has been checked
	for _, m := range k.members[depth] {
		if column := k.column(key{name: m.name, parent: parent}); column != none {
			f := jsonField(m.name, m.value)
			k.rec.cells[column], k.rec.kinds[column] = f.text, f.kind
			k.open(column, depth+1)
		}
	}
}

// appendFields writes fields as a JSON object. Those that are own must come last.
func appendFields(to []byte, fields []field) []byte {
	to = append(to, '{')
	own := false
	for i, f := range fields {
		if i > 0 {
			to = append(to, ',')
		}
		if f.own && !own {
			to, own = append(to, `"attrs":{`...), true
		}
		to = appendValue(append(appendQuoted(to, f.name), ':'), f)
	}
	if own {
		to = append(to, '}')
	}
	return append(to, '}')
}

func appendValue(to []byte, f field) []byte {
	switch {
	case f.kind == absent:
		return append(to, "null"...)
	case f.kind == quoted, f.kind == untyped && !isJSONLiteral(f.text):
		return appendQuoted(to, f.text)
	}
	return append(to, f.text...)
}

func isJSONLiteral(text string) bool {
	if text == "true" || text == "false" {
		return true
	}
	_, ok := parseNumber(text, '.')
	return ok && jsontext.Value(text).IsValid()
}

func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text) // which replaces what is not UTF-8
	return to
}

// namesAt returns the columns' own names, less those that are not so deep in
// nested objects or cannot be the id, time or position.
func (t *table) namesAt(depth int) []string {
	if !t.keyed {
		return t.columns
	}
	names := make([]string, len(t.keys))
	for i, k := range t.keys {
		if k.own || t.depth(i) != depth || k.name == featureID {
			continue
		}
		// An accelerometer has an x and a y too.
		if depth == 0 || len(k.name) > 1 || parseName(t.keys[k.parent].name).is("geometry", "position", "location") {
			names[i] = k.name
		}
	}
	return names
}

func (t *table) depth(column int) int {
	depth := 0
	for t.keyed && t.keys[column].parent != none {
		column, depth = t.keys[column].parent, depth+1
	}
	return depth
}

// beside keeps the candidates that are in the same member of a record as a column, if
// any are: GTFS-realtime has a time in its trip updates as well as with its positions.
func (t *table) beside(column int, candidates []int) []int {
	outermost := func(column int) int {
		for t.depth(column) > 0 {
			column = t.keys[column].parent
		}
		return column
	}
	near := slices.DeleteFunc(slices.Clone(candidates), func(other int) bool { return outermost(other) != outermost(column) })
	if len(near) == 0 {
		return candidates
	}
	return near
}

// find returns the candidates for a column: those that a flag names, or else the
// best at the least depth. A name that is merely possible yields to a better one further in.
func (t *table) find(flag string, rankOf func(name) rank) []int {
	if flag != "" || !t.keyed {
		return candidates(t.columns, flag, rankOf)
	}
	var weak []int
	for depth := range maxKeyDepth + 1 {
		found := candidates(t.namesAt(depth), "", rankOf)
		if found != nil && rankOf(parseName(t.keys[found[0]].name)) > possible {
			return found
		}
		if weak == nil {
			weak = found
		}
	}
	return weak
}
