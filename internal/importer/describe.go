package importer

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/octrail/octrail/point"
)

// maxFacts bounds what a narrator prints and remembers.
const maxFacts = 2000

// A fact is one decision of a mapping, in words.
type fact struct {
	topic, text string
	example     string // follows the text, and does not make the fact a new one
}

// A narrator prints the facts of each mapping that no earlier one had, so ten
// thousand files of one kind are described once.
type narrator struct {
	w    io.Writer
	told map[fact]bool

	descriptions []Description
}

// A Description says how an input was read, less what was said of earlier ones.
type Description struct {
	Input string `json:"input"`

	// Choices has lines of text under rows, id, time, lon, lat, attrs and skip.
	Choices map[string][]string `json:"choices"`
}

func (n *narrator) tell(input string, facts []fact) {
	const width = 100
	var text strings.Builder
	var topic string
	var column int
	choices := make(map[string][]string)
	for _, f := range facts {
		key := fact{topic: f.topic, text: f.text}
		if n.told[key] || len(n.told) == maxFacts {
			continue
		}
		n.told[key] = true
		f.text += f.example
		choices[f.topic] = append(choices[f.topic], f.text)
		switch {
		case f.topic != topic:
			column, _ = fmt.Fprintf(&text, "\n  %-6s%s", f.topic, f.text)
		case column+len(f.text) > width:
			column, _ = fmt.Fprintf(&text, ",\n  %-6s%s", "", f.text)
		default:
			text.WriteString(", " + f.text)
			column += len(", ") + len(f.text)
		}
		topic = f.topic
	}
	if text.Len() > 0 {
		n.descriptions = append(n.descriptions, Description{input, choices})
		fmt.Fprintf(n.w, "%s:%s\n", input, text.String())
	}
}

func (m *mapping) facts(im *Importer, s *sample) []fact {
	name := func(column int) string { return printable(m.table.columns[column]) }
	rows := m.table.dialect
	if m.mark == ',' {
		rows += ", with decimal commas"
	}
	if !m.table.keyed && slices.ContainsFunc(s.records, func(rec record) bool { return strings.HasPrefix(rec.text, "#") }) {
		rows += `; rows that begin with # are data, and only "# " begins a comment`
	}
	time := name(m.time)
	if m.clock != none {
		time += " + " + name(m.clock)
	}
	lon := m.lon.describe(m.table.columns)
	if m.lon360 {
		lon += " (0 to 360)"
	}
	facts := []fact{
		{topic: "rows", text: rows},
		m.id.fact(im, m.table, s),
		{topic: "time", text: fmt.Sprintf("%s (%s)", time, &m.times)},
		{topic: "lon", text: lon},
		{topic: "lat", text: m.lat.describe(m.table.columns)},
	}
	facts = append(facts, m.attrFacts(m.attrs)...)
	for _, flag := range m.awaited {
		facts = append(facts, fact{topic: "skip", text: flag + ", which no record has had so far"})
	}
	for _, column := range m.unnamed {
		if s.only(column, func(string) bool { return true }) {
			facts = append(facts, fact{topic: "skip", text: fmt.Sprintf("column %d, which has no name", column+1)})
		}
	}
	return facts
}

func (m *mapping) attrFacts(attrs []attr) (facts []fact) {
	for _, a := range attrs {
		text := printable(a.name)
		if column := m.table.columns[a.column]; a.name != column && ownPrefix+a.name != column {
			text = printable(column) + " as " + text
		}
		f := fact{topic: "attrs", text: fmt.Sprintf("%s (%s)", text, kindName(a.kind))}
		if a.spoiler != "" {
			f.text, f.example = text+" (text, not numbers", fmt.Sprintf(", because of %.32q)", a.spoiler)
		}
		facts = append(facts, f)
	}
	return facts
}

// fact points out ids that a spreadsheet seems to have taken for numbers, since
// 219000734.0 is not the object that another file calls 219000734.
func (r *idReader) fact(im *Importer, t *table, s *sample) fact {
	f := fact{topic: "id", text: r.describe(im, t)}
	if r.column == none || r.regex != nil {
		return f
	}
	for cell := range s.filled(r.column) { // the first will tell, as a column has one format
		if respelledNumber.MatchString(cell) {
			f.text, f.example = f.text+" (text, kept as typed", fmt.Sprintf(", even %.32q)", cell)
		}
		break
	}
	return f
}

var respelledNumber = regexp.MustCompile(`^(\d+[.,]0+|\d[.,]\d+[Ee]\+\d+|\d{1,3}([,.'\p{Zs}]\d{3})+)$`)

func (r *idReader) describe(im *Importer, t *table) string {
	var text string
	switch {
	case t.namedByFile:
		text = "the file's name, for a track with no id"
	case r.column != none:
		text = printable(t.columns[r.column])
	case im.IDFrom == "":
		text = strconv.Quote(r.fixed)
	case r.perMessage:
		text = "the message's " + im.IDFrom
	case im.IDFrom == "file":
		text = "the file's name"
	case im.IDFrom == "dir":
		text = "the name of the file's directory"
	default:
		text = "the file's path"
	}
	if r.regex != nil {
		text += ", cut by " + printable(r.regex.String())
	}
	return text
}

func (c *coordinate) describe(columns []string) string {
	if c.pair != nil && c.pair.isBare {
		place := "second"
		if c.pair.lonFirst == (c.axis == &lonAxis) {
			place = "first"
		}
		return "the " + place + " number in " + printable(columns[c.column])
	}
	if c.pair != nil {
		return "from " + printable(columns[c.column])
	}
	if c.isE7 {
		return printable(columns[c.column]) + ", divided by 10,000,000"
	}
	if c.hemisphere == none {
		return printable(columns[c.column])
	}
	return fmt.Sprintf("%s, with its hemisphere in column %d", printable(columns[c.column]), c.hemisphere+1)
}

func kindName(kind point.Kind) string {
	switch kind {
	case point.KindInt:
		return "integer"
	case point.KindFloat:
		return "float"
	case point.KindBool:
		return "bool"
	case point.KindText:
		return "text"
	}
	return "blank so far"
}

// printable quotes a name if it holds anything that a terminal would act on.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// quoteAll lists cells for a message, which stays short whatever they are.
func quoteAll(cells []string) string {
	const most = 40
	var quoted []string
	for _, cell := range cells[:min(len(cells), most)] {
		quoted = append(quoted, fmt.Sprintf("%.64q", cell))
	}
	if len(cells) > most {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
