package output

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape returns text that a terminal only shows: control characters, and bytes
// that are not UTF-8, are written as in Go, such as \n and \x1b.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if steers(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			escaped.WriteString(quoted[1 : len(quoted)-1])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

// steers reports whether a character can move the cursor, start an escape
// sequence, break a line or reorder the text around it.
func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeJSON returns the same compact JSON, safe to show on a terminal:
// encoding/json escapes only the ASCII control characters.
func EscapeJSON(text []byte) []byte {
	var escaped []byte
	for _, r := range string(text) {
		escaped = appendJSONRune(escaped, r)
	}
	return escaped
}

func appendJSONRune(dst []byte, r rune) []byte {
	if steers(r) {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
