package importer

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/octrail/octrail/point"
)

const (
	// jsonSpace includes the record separator of RFC 7464.
	jsonSpace = " \t\r\n\x1e"

	// maxMembers is more than the points of a track that fits in a record. A member
	// can take twenty times the memory of its text.
	maxMembers = 1 << 20

	notJSON   point.Reason = "not valid JSON"
	notObject point.Reason = "not a JSON object"
	tooDeep   point.Reason = "JSON nested over the limit of 10,000 deep"
	tooLarge  point.Reason = "JSON array or object over the limit of 1,048,576 members"
)

var errTooManyMembers = errors.New(string(tooLarge))

// A member is one of an object or, with no name, of an array.
type member struct {
	name, value string // the value is JSON
	at          int    // where the value begins in the text of the whole
}

// get returns the value of a member, or "".
func get(members []member, name string) string {
	for i := range members {
		if members[i].name == name {
			return members[i].value
		}
	}
	return ""
}

// A jsonSplitter cuts objects and arrays into their members.
type jsonSplitter struct {
	decoder jsontext.Decoder
	text    strings.Reader
}

// split checks and splits the object or array that text begins with, and says where it ends.
func (s *jsonSplitter) split(text string, reuse []member) (members []member, end int, err error) {
	s.text.Reset(text)
	d := &s.decoder
	d.Reset(&s.text, jsontext.AllowDuplicateNames(true)) // keyed finds those that matter, and sooner
	if _, err := d.ReadToken(); err != nil {
		return nil, 0, err
	}
	next := func() (string, error) {
		value, err := d.ReadValue()
		end = int(d.InputOffset())
		return text[end-len(value) : end], err
	}
	members = reuse[:0]
	for kind := d.PeekKind(); kind != '}' && kind != ']'; kind = d.PeekKind() {
		var m member
		if text[0] == '{' {
			if m.name, err = next(); err != nil {
				return nil, 0, err
			}
			m.name = unquote(m.name)
		}
		if m.value, err = next(); err != nil {
			return nil, 0, err
		}
		if m.at = end - len(m.value); len(members) == maxMembers {
			return nil, 0, errTooManyMembers
		}
		members = append(members, m)
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, 0, err
	}
	return members, int(d.InputOffset()), nil
}

// object returns the members of a value that has been checked, if it is an object.
func (s *jsonSplitter) object(value string) []member { return s.membersIf('{', value) }

func (s *jsonSplitter) array(value string) []member { return s.membersIf('[', value) }

func (s *jsonSplitter) membersIf(bracket byte, value string) []member {
	if value == "" || value[0] != bracket {
		return nil
	}
	members, _, _ := s.split(value, nil) // with too many it has none, and its record is refused for the want of them
	return members
}

// unquote returns the text of a valid JSON string, and any other value as it is.
func unquote(value string) string {
	switch {
	case value == "" || value[0] != '"':
		return value
	case strings.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

func jsonField(name, value string) field {
	switch {
	case value == "" || value == "null":
		return field{name: name}
	case value[0] == '"':
		return field{name: name, text: unquote(value), kind: quoted}
	case value[0] == '{' || value[0] == '[':
		return field{name: name, text: oneLine(value), kind: composite}
	}
	return field{name: name, text: value, kind: literal}
}

// oneLine takes the layout out of JSON that has several lines.
func oneLine(text string) string {
	if !strings.ContainsAny(text, "\r\n") {
		return text
	}
	value := jsontext.Value(text)
	if value.Compact() != nil {
		return text
	}
	return string(value)
}

var stringOrNaN = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN`)

// withoutNaN makes JSON of what Python writes for a missing number.
func withoutNaN(text string) string {
	if !strings.Contains(text, "NaN") {
		return text
	}
	return stringOrNaN.ReplaceAllStringFunc(text, func(match string) string {
		if match == "NaN" {
			return "null"
		}
		return match
	})
}

// A jsonReader finds the rows in JSON values of all the shapes that hold positions.
type jsonReader struct {
	*keyed
	byLine bool // a line is a row's place even if it has several

	top, element, properties []member
	fields                   []field

	ourCRS string // the last definition that was found to be of WGS 84
}

func newJSONReader(r *run, input, source string) *jsonReader {
	return &jsonReader{keyed: newKeyed(r, input, source, "JSON records")}
}

func (j *jsonReader) at(line int64) int64 {
	if j.byLine {
		return line
	}
	return j.place(line)
}

// readLines reads NDJSON, in which a bad line spoils no other. At the line that begins
// another part of a file of rejects, it returns that part's source and errOtherFormat.
func (j *jsonReader) readLines(l *lines) (source string, err error) {
	j.byLine = true
	for {
		line, end, err := l.next()
		if errors.Is(err, io.EOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if source, ok := parseSourceLine(line); ok {
			return source, errOtherFormat
		}
		if err := j.readLine(l.number, line, end == ""); err != nil {
			return "", err
		}
	}
}

// readLine reads the values in a line, which may be the last of a file that was cut short.
func (j *jsonReader) readLine(number int64, line string, mayBeCut bool) error {
	for {
		if line = strings.TrimLeft(line, jsonSpace+",\ufeff"); line == "" || line[0] == '#' {
			return nil
		}
		if line[0] != '{' && line[0] != '[' {
			return j.reject(number, line, notObject)
		}
		members, end, err := j.json.split(line, j.top)
		if err != nil && strings.Contains(line, "NaN") {
			line = withoutNaN(line)
			members, end, err = j.json.split(line, j.top)
		}
		if mayBeCut && errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%s:%d: %w", j.table.input, number, errCutShort)
		} else if err != nil {
			return j.reject(number, line, jsonFault(err))
		}
		j.top = members
		if err := j.readValue(number, line[:end], members); err != nil {
			return err
		}
		line = line[end:]
	}
}

func jsonFault(err error) point.Reason {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, errTooManyMembers):
		return tooLarge
	case errors.As(err, &syntax) && strings.HasSuffix(syntax.Err.Error(), "exceeded max depth"): // jsontext does not export it
		return tooDeep
	}
	return notJSON
}

// readValue reads an object or array that is not inside another.
func (j *jsonReader) readValue(line int64, text string, members []member) error {
	if text[0] == '[' {
		if len(members) > 0 && !strings.ContainsAny(members[0].value[:1], "{[") && j.run.im.Columns != nil {
			return j.readElement(&list{columns: j.run.im.Columns}, line, text)
		}
		return j.readList(&list{columns: j.run.im.Columns, text: text}, line, text)
	}
	if l := j.findList(members, 0); l != nil {
		return j.readList(l, line, text)
	}
	return j.readObject(nil, line, text, members)
}

// readObject reads a record or a feature, which may be in a list.
func (j *jsonReader) readObject(in *list, line int64, text string, members []member) error {
	if isFeature(members) {
		return j.readFeature(line, text, members)
	}
	j.fields = j.fields[:0]
	attrs := ""
	for _, m := range members {
		if m.name == "attrs" && m.value[0] == '{' && attrs == "" {
			attrs = m.value
		} else {
			j.fields = append(j.fields, jsonField(m.name, m.value))
		}
	}
	if in != nil && in.complete != nil {
		j.fields, text = in.complete(j.fields), ""
	}
	if attrs != "" {
		var err error
		if j.properties, _, err = j.json.split(attrs, j.properties); err != nil {
			return j.reject(j.at(line), attrs, jsonFault(err))
		}
		for _, m := range j.properties {
			j.fields = append(j.fields, jsonField(m.name, m.value))
			j.fields[len(j.fields)-1].own = true
		}
	}
	return j.add(j.at(line), text, j.fields)
}

func hasField(fields []field, name string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.name == name })
}
