package importer

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/octrail/octrail/point"
)

// maxXMLDepth is far more than any extension needs. The decoder keeps every open element.
const maxXMLDepth = 64

// trackName is a column only when --id asks for it.
const trackName = "trk.name"

// A gpxReader reads the points of tracks. Waypoints and routes are places and plans, not fixes.
type gpxReader struct {
	*keyed
	source  meteredReader
	decoder *xml.Decoder

	open    []string // the elements around the token
	text    []byte   // of the innermost, if it has no elements inside
	label   string   // the name under which that is kept
	isLeaf  bool
	id      string // of the track, from the extension octrail:id
	name    string // of the track
	inPoint bool
	line    int64 // of the point
	fields  []field
	taken   map[string]int // how often each name has been wanted in the point
	skipped int
}

// A meteredReader fails once a record has taken too much of it.
type meteredReader struct {
	*bufio.Reader
	taken int
}

func (m *meteredReader) ReadByte() (byte, error) {
	if m.taken++; m.taken > maxRowBytes {
		return 0, errRecordTooLong
	}
	return m.Reader.ReadByte()
}

func (m *meteredReader) Read(into []byte) (int, error) {
	n, err := m.Reader.Read(into)
	if m.taken += n; m.taken > maxRowBytes {
		return 0, errRecordTooLong
	}
	return n, err
}

func readGPX(r *run, in Input, text *bufio.Reader) error {
	g := &gpxReader{keyed: newKeyed(r, in.name(), in.path, "the points of GPX tracks"), source: meteredReader{Reader: text}}
	g.taken = make(map[string]int)
	g.decoder = xml.NewDecoder(&g.source)
	g.decoder.CharsetReader = g.decodeDeclared
	for {
		token, err := g.decoder.Token()
		if errors.Is(err, io.EOF) {
			return g.finish()
		} else if err != nil {
			return g.explain(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = g.explain(g.start(token))
		case xml.CharData:
			if g.isLeaf {
				g.text = append(g.text, token...)
			}
		case xml.EndElement:
			err = g.end(token)
		}
		if err != nil {
			return err
		}
		if !g.inPoint && (!g.isLeaf || len(g.text) == 0) {
			g.source.taken = 0
		}
	}
}

// decodeDeclared obeys the encoding that a file declares, unless it has been decoded already.
func (g *gpxReader) decodeDeclared(name string, text io.Reader) (io.Reader, error) {
	if g.run.im.Encoding != "" || strings.HasPrefix(strings.ToLower(name), "utf-16") {
		return text, nil
	}
	found, err := findEncoding(name)
	if err != nil {
		return nil, err
	}
	return found.NewDecoder().Reader(text), nil
}

func (g *gpxReader) start(e xml.StartElement) error {
	name, depth := e.Name.Local, len(g.open)
	switch {
	case depth == 0 && name != "gpx":
		return fmt.Errorf("this XML is <%.32s>, and of XML import reads only GPX; convert it, or leave it out with --include", name)
	case depth == maxXMLDepth:
		return fmt.Errorf("elements are nested over the limit of %d deep", maxXMLDepth)
	case g.inPoint:
		// An attribute's name need not be one that an element can have.
		if g.label = name; isOurs(e.Name) && attribute(e, "name").kind != absent {
			g.label = attribute(e, "name").text
		}
	case name == "trk":
		g.id, g.name = "", ""
	case name == "wpt", name == "rtept":
		g.skipped++
	case name == "trkpt":
		line, _ := g.decoder.InputPos()
		g.inPoint, g.line = true, int64(line)
		clear(g.taken)
		g.fields = append(g.fields[:0], field{name: "id", text: g.id, kind: quoted}, field{name: "time"}, attribute(e, "lon"), attribute(e, "lat"))
	}
	g.open, g.text, g.isLeaf = append(g.open, name), g.text[:0], true
	return nil
}

func isOurs(name xml.Name) bool { return strings.Contains(name.Space, "octrail") }

func attribute(e xml.StartElement, name string) field {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return field{name: name, text: a.Value, kind: untyped}
		}
	}
	return field{name: name}
}

func (g *gpxReader) end(e xml.EndElement) error {
	g.open = g.open[:len(g.open)-1]
	wasLeaf := g.isLeaf
	g.isLeaf = false
	switch name := e.Name.Local; {
	case g.inPoint && name == "trkpt":
		g.inPoint = false
		return g.addPoint()
	case !wasLeaf:
	case !g.inPoint:
		if name == "id" && isOurs(e.Name) {
			g.id = string(g.text)
		} else if name == "name" && len(g.open) == 2 && g.open[1] == "trk" {
			g.name = strings.TrimSpace(string(g.text))
		}
	case name == "time" && g.open[len(g.open)-1] == "trkpt":
		g.fields[1] = field{name: "time", text: string(g.text), kind: quoted}
	case len(g.text) > 0 && len(g.fields) <= 2*point.MaxAttrs: // enough to have the point refused
		g.fields = append(g.fields, field{name: unusedName(g.label, g.taken), text: strings.TrimSpace(string(g.text)), kind: untyped, own: true})
	}
	return nil
}

func (g *gpxReader) addPoint() (err error) {
	if strings.EqualFold(g.run.im.ID, trackName) {
		g.fields[0] = field{name: trackName, text: g.name, kind: quoted}
	} else if g.id == "" {
		if g.fields[0], err = g.idFromName(); err != nil {
			return err
		}
	}
	return g.add(g.place(g.line), "", withoutAbsentID(g.fields))
}

// withoutAbsentID drops the first field if a flag stands in for it.
func withoutAbsentID(fields []field) []field {
	if fields[0].kind == absent {
		return fields[1:]
	}
	return fields
}

func (g *gpxReader) finish() error {
	if err := g.run.settle(); err != nil {
		return err
	}
	if g.skipped > 0 {
		g.run.narrator.tell(g.table.input, []fact{{topic: "skip", text: "waypoints and routes, which are not points"}})
	}
	return nil
}

func (g *gpxReader) explain(err error) error {
	var syntax *xml.SyntaxError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &syntax):
	case strings.Contains(syntax.Msg, "unexpected EOF"):
		err = errCutShort
	case strings.Contains(syntax.Msg, "UTF-8"):
		err = errNotUTF8
	default:
		err = fmt.Errorf("not valid XML: %.200s", printable(syntax.Msg))
	}
	line, _ := g.decoder.InputPos()
	return fmt.Errorf("%s:%d: %w", g.table.input, line, err)
}
