package output

import (
	"bytes"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// ndjsonWriter writes a JSON object a line, keeping each attribute's kind.
type ndjsonWriter struct {
	lines
	calendar
	near *geo.Position
}

func (n *ndjsonWriter) Write(b *point.Batch) error {
	attrs := make([]cursor, len(b.Attrs))
	keys := make([][]byte, len(b.Attrs))
	for i := range b.Attrs {
		attrs[i].column = &b.Attrs[i]
		keys[i] = append(appendJSONText(nil, b.Attrs[i].Name), ':')
	}
	for row, micros := range b.Time {
		line := appendJSONText(append(n.buf, `{"id":`...), b.IDs[b.ID[row]])
		line = n.appendTime(append(line, `,"time":"`...), micros)
		line = appendDegrees(append(line, `","lon":`...), b.Lon[row])
		line = appendDegrees(append(line, `,"lat":`...), b.Lat[row])
		if n.near != nil {
			line = appendPlain(append(line, `,"distance_m":`...), distance(n.near, b, row))
		}
		line = append(line, `,"attrs":{`...)
		for i := range attrs {
			if v := attrs[i].take(row); v.Kind() != point.KindAbsent {
				line = append(appendJSONValue(append(line, keys[i]...), v), ',')
			}
		}
		line = append(bytes.TrimSuffix(line, []byte(",")), "}}"...)
		if err := n.endLine(line); err != nil {
			return err
		}
	}
	return nil
}

func appendJSONValue(dst []byte, v point.Value) []byte {
	if v.Kind() == point.KindText {
		return appendJSONText(dst, v.Text())
	}
	start := len(dst)
	dst = appendPlain(dst, v)
	if v.Kind() == point.KindFloat && !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendJSONText escapes all that could steer a terminal, which is more than
// JSON asks for, and more than encoding/json does.
func appendJSONText(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r >= ' ' && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		default:
			dst = appendJSONRune(dst, r)
		}
	}
	return append(dst, '"')
}
