package input

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// node is a column or a part of one, as one goroutine fills it.
type node struct {
	schema.Field
	path     string // folded, as habits are kept
	children []*node
	names    *matcher
	keys     keyOrder[int]
}

func newNode(f schema.Field, parent string) *node {
	n := &node{Field: f, path: parent + "." + fold(f.Name)}
	for _, child := range f.Type.Fields {
		n.children = append(n.children, newNode(child, n.path))
	}
	if f.Type.Kind == schema.Struct {
		n.names = newMatcher(f.Type.Fields, nil)
	}
	return n
}

func (n *node) appendNull(v *batch.Vector) error {
	if !n.Nullable {
		return errNull
	}
	v.AppendNull()
	return nil
}

// inColumn adds a name to the front of the path that an error carries.
func inColumn(name string, err error) error {
	if inner, ok := errors.AsType[*columnError](err); ok {
		return &columnError{name + "." + inner.column, inner.err}
	}
	return &columnError{name, err}
}

// padAbsent fills the columns that got no values with nulls.
func padAbsent(b *batch.Batch, rows int) {
	for _, v := range b.Columns {
		for range rows - v.Len() {
			v.AppendNull()
		}
	}
}

func reserve(v *batch.Vector, rows, bytes int) {
	switch batch.LayoutOf(v.Type) {
	case batch.IntLayout:
		v.Ints = slices.Grow(v.Ints, rows)
	case batch.FloatLayout:
		v.Floats = slices.Grow(v.Floats, rows)
	case batch.BytesLayout:
		v.Spans, v.Data = slices.Grow(v.Spans, rows), slices.Grow(v.Data, bytes)
	}
}

// parser reads values as people spell them, for one block.
type parser struct {
	ctx     context.Context
	source  *source
	columns schema.Schema
	// semicolons is set for a file delimited by them, as it is where the comma is the decimal mark.
	semicolons bool
}

var booleans = map[string]bool{
	"true": true, "t": true, "yes": true, "y": true, "on": true, "1": true,
	"false": false, "f": false, "no": false, "n": false, "off": false, "0": false,
}

// isNullWord and isMissingWord know the words that stand for null where no text is expected.
func isNullWord(text string) bool {
	return text == "" || text == `\N` || strings.EqualFold(text, "null")
}

func isMissingWord(text string) bool {
	return strings.EqualFold(text, "NA") || strings.EqualFold(text, "N/A") || text == "#N/A"
}

// parse adds the value that text spells.
func (p *parser) parse(n *node, v *batch.Vector, text string) error {
	switch v.Type.Kind {
	case schema.String:
		v.AppendString(text)
		return nil
	case schema.Binary:
		return v.Parse(text)
	}
	if (v.Type.Kind == schema.Timestamp || p.isPlain(text)) && appendPlain(v, text) {
		return nil
	}
	if text = strings.TrimSpace(text); isNullWord(text) || isMissingWord(text) {
		return n.appendNull(v)
	}
	switch v.Type.Kind {
	case schema.Boolean:
		value, known := booleans[strings.ToLower(text)]
		if !known {
			return v.Parse(text)
		}
		v.Bools = append(v.Bools, value)
		return nil
	case schema.Date, schema.Time, schema.Timestamp:
		return p.parseMoment(n, v, text)
	case schema.Array, schema.Map, schema.Struct:
		return p.parseNested(n, v, text)
	default:
		return p.parseNumber(n, v, text)
	}
}

// isPlain reports whether a point in text, if it is a number, can only be a decimal point.
func (p *parser) isPlain(text string) bool {
	switch mark := p.source.in.options.DecimalMark; {
	case mark == DecimalComma:
		return !strings.Contains(text, ".")
	case p.semicolons && mark == 0:
		return len(text) < len("1.234") || text[len(text)-len(".234")] != '.'
	default:
		return true
	}
}

func invalid(v *batch.Vector, text, why string) error {
	return fmt.Errorf("%.60q is not a valid %s: %s", text, v.Type, why)
}
