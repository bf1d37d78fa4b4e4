package query

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/octrail/octrail/point"
)

const quotedText = `"[^"]*"|'[^']*'`

var (
	comparisonSyntax = regexp.MustCompile(`(?s)^(` + quotedText + `|[^=!<>]+?)\s*(==?|!=|<>|<=?|>=?)\s*([^=<>\s].*)$`)
	listSyntax       = regexp.MustCompile(`(?is)^(` + quotedText + `|[^=!<>]+?)\s+(not\s+)?in\s*\((.*)\)$`)
	listItemSyntax   = regexp.MustCompile(`^\s*(` + quotedText + `|[^,\s][^,]*?)\s*(,|$)`)
	numberSyntax     = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	quotedSyntax     = regexp.MustCompile(`^(` + quotedText + `)$`)

	// What is left of `a > 1 and b = 2`, `a in (1) or b in (2)` or `1 < a < 2`
	// after the first comparison. As text it would match nothing, in silence.
	joinedSyntax = regexp.MustCompile(`(?is)[<>]|(\s(and|or)\s|&&|\|\||[,;]\s).*(=|\sin\s*\()`)
)

// ParseFilter reads a condition such as `SOG > 10`, `Ship type = Cargo` or
// `kind in (bus,tram)`.
//
// A value in quotes is text. One without is a number or boolean if it looks
// like one; = and != then also compare it with text as typed, so `code = 007`
// finds the text 007.
func ParseFilter(text string) (Filter, error) {
	text = strings.TrimSpace(text)
	if m := listSyntax.FindStringSubmatch(text); m != nil {
		return parseList(unquote(m[1]), m[2] != "", m[3])
	}
	m := comparisonSyntax.FindStringSubmatch(text)
	if m == nil {
		return Filter{}, fmt.Errorf("%q is not a condition: write NAME = VALUE (or != < <= > >=), or NAME in (A,B)", text)
	}
	if err := checkLiteral(m[3]); err != nil {
		return Filter{}, fmt.Errorf("%q %w", text, err)
	}
	ops := map[string]Op{
		"=": Equal, "==": Equal, "!=": NotEqual, "<>": NotEqual,
		"<": Less, "<=": LessOrEqual, ">": Greater, ">=": GreaterOrEqual,
	}
	f := Filter{Name: unquote(m[1]), Op: ops[m[2]], Values: readings(m[3])}
	if f.Op > NotEqual {
		f.Values = f.Values[:1]
	}
	return f, f.validate()
}

func parseList(name string, negated bool, list string) (Filter, error) {
	f := Filter{Name: name, Op: Equal}
	if negated {
		f.Op = NotEqual
	}
	for more := true; more; {
		m := listItemSyntax.FindStringSubmatch(list)
		if m == nil {
			return Filter{}, fmt.Errorf("the list of values for %q has an empty item", name)
		}
		if err := checkLiteral(m[1]); err != nil {
			return Filter{}, fmt.Errorf("the list of values for %q %w", name, err)
		}
		f.Values = append(f.Values, readings(m[1])...)
		list, more = list[len(m[0]):], m[2] != ""
	}
	return f, f.validate()
}

// checkLiteral refuses a value that is likelier a mistake than text.
func checkLiteral(literal string) error {
	switch {
	case quotedSyntax.MatchString(literal):
		return nil
	case joinedSyntax.MatchString(literal):
		return errors.New("looks like several conditions: give each by itself, or put the value in quotes")
	case literal[0] == '"' || literal[0] == '\'':
		return errors.New("has a quote that does not close at the end of its value: put the value in the other kind of quotes")
	}
	return nil
}

// readings returns the values that a literal may stand for, the likeliest first.
func readings(literal string) []point.Value {
	text := point.Text(unquote(literal))
	if i, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return []point.Value{point.Int(i), text}
	}
	if f, err := strconv.ParseFloat(literal, 64); err == nil && numberSyntax.MatchString(literal) {
		return []point.Value{point.Float(f), text}
	}
	if lower := strings.ToLower(literal); lower == "true" || lower == "false" {
		return []point.Value{point.Bool(lower == "true"), text}
	}
	return []point.Value{text}
}

func unquote(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	return s
}
