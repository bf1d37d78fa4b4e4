package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/point"
)

// attrParser collects a column of a data file, whose kind is known only at the end.
type attrParser struct {
	name string
	dictionary
	rows []uint32 // places in the dictionary
}

// dictionary numbers texts in the order in which they come.
type dictionary struct {
	texts   []string
	numbers map[string]uint32
}

func (d *dictionary) number(text string) uint32 {
	number, known := d.numbers[text]
	if !known {
		if d.numbers == nil {
			d.numbers = make(map[string]uint32)
		}
		number = uint32(len(d.texts))
		d.texts = append(d.texts, strings.Clone(text))
		d.numbers[d.texts[number]] = number
	}
	return number
}

func (p *attrParser) add(cell string) error {
	if cell == "" {
		return fmt.Errorf("%s is blank, but every row must have every attribute", p.name)
	}
	p.rows = append(p.rows, p.number(cell))
	return nil
}

var decimal = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)

// appendTo gives integers if all cells are that, or else floats if all are decimals, or else text.
func (p *attrParser) appendTo(column *point.Column) {
	isText := slices.ContainsFunc(p.texts, func(cell string) bool { return !decimal.MatchString(cell) })
	isFloat := slices.ContainsFunc(p.texts, func(cell string) bool { _, err := strconv.ParseInt(cell, 10, 64); return err != nil })
	values := make([]point.Value, len(p.texts))
	for i, cell := range p.texts {
		switch {
		case isText:
			values[i] = point.Text(cell)
		case isFloat:
			x, _ := strconv.ParseFloat(cell, 64)
			values[i] = point.Float(x)
		default:
			n, _ := strconv.ParseInt(cell, 10, 64)
			values[i] = point.Int(n)
		}
	}
	for row, place := range p.rows {
		column.Append(row, values[place])
	}
}

// hasCheckedAttrs picks the rows of one second in 32. All attributes of all rows reach the client,
// but to digest them all would take longer than a fast store takes to answer.
func hasCheckedAttrs(micros int64) bool { return micros/1e6%32 == 0 }

// addAttrs digests a row's attributes, which are numbered in order of name, if it is one of those checked.
func (a *answer) addAttrs(micros int64, attrs int, value func(attr int) point.Value) {
	if attrs == 0 || !hasCheckedAttrs(micros) {
		return
	}
	const prime = 1099511628211
	digest := uint64(micros)
	for attr := range attrs {
		switch v := value(attr); v.Kind() {
		case point.KindInt, point.KindFloat:
			digest ^= math.Float64bits(v.Float() + 0) // which makes -0 the peers' 0
		default:
			digest ^= xxhash.Sum64String(v.String())
		}
		digest = (digest ^ digest>>32) * prime
	}
	a.attrsSum += digest
}

func (a *answer) addAttrsOf(b *point.Batch, row int) {
	a.addAttrs(b.Time[row], len(b.Attrs), func(attr int) point.Value { return b.Attrs[attr].Value(row) })
}
