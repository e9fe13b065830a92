package input

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// maxInferredFields is where an object stops being a row and is taken for a dictionary.
const maxInferredFields = 1000

var errDepth = fmt.Errorf("values are nested more than %d deep", schema.MaxDepth)

// jsonBlock is records of valid JSON.
type jsonBlock struct {
	excerpt
	records []batch.Span
}

func (b *jsonBlock) len() int { return len(b.records) }

func (*jsonBlock) mayDeclare() bool { return false }

// each calls visit with a cursor at each record, and places the error that it returns.
func (b *jsonBlock) each(visit func(c *cursor, start int) error) error {
	var c cursor
	for _, r := range b.records {
		if err := visit(c.reset(b.text[r.Start:r.End]), int(r.Start)); errors.Is(err, errDeclared) {
			return err
		} else if err != nil {
			return b.errorAt(int(r.Start)+c.at, err)
		}
	}
	return nil
}

func (b *jsonBlock) convert(ctx context.Context, columns schema.Schema, seen *guess) (Rows, error) {
	if err := observeFirst(b, seen); err != nil {
		return Rows{}, err
	}
	d := newRowDecoder(ctx, b.source, columns, b.len())
	err := b.each(func(c *cursor, _ int) error { return d.appendRow(c, nil) })
	if err != nil || seen != nil || !slices.Contains(d.rows.Present, false) {
		return d.rows, err
	}
	// Objects often leave out their nulls, and where a block ends must not matter.
	d.rows.stream = b.source
	habits, err := d.habits()
	for i, column := range d.table.children {
		_, isNamed := habits[column.path]
		d.rows.Present[i] = d.rows.Present[i] || isNamed
	}
	return d.rows, err
}

// rowDecoder fills a batch from JSON objects.
type rowDecoder struct {
	*parser
	table *node
	rows  Rows
}

func newRowDecoder(ctx context.Context, s *source, columns schema.Schema, rows int) *rowDecoder {
	table := &node{names: newMatcher(columns, &s.in.options)}
	b := batch.New(columns)
	for i, f := range columns {
		table.children = append(table.children, newNode(f, ""))
		reserve(b.Columns[i], rows, 0)
	}
	return &rowDecoder{
		parser: &parser{ctx: ctx, source: s, columns: columns},
		table:  table,
		rows:   Rows{Batch: b, Present: make([]bool, len(columns))},
	}
}

func (d *rowDecoder) appendRow(c *cursor, wire *connectSchema) error {
	if c.kind() != '{' {
		return notARow(c)
	}
	return d.decodeFields(c, d.table, d.rows.Batch.Columns, d.rows.Present, wire)
}

func notARow(c *cursor) error {
	return fmt.Errorf("expected an object for a row, and found %.40s", c.take())
}

// decodeFields adds a value to each vector. It marks in present, unless that is nil, those that the object names.
func (p *parser) decodeFields(c *cursor, n *node, vectors []*batch.Vector, present []bool, wire *connectSchema) error {
	row, filled, find := vectors[0].Len(), 0, n.names.find
	c.enter()
	for member := 0; c.more(); member++ {
		name, i, err := n.keys.take(c, member, find)
		switch {
		case err != nil:
			return err
		case i == skipped:
			c.take()
			continue
		case vectors[i].Len() > row:
			return fmt.Errorf("%q names %s a second time", name, n.children[i].Name)
		case present != nil:
			present[i] = true
		}
		if err := p.decode(c, n.children[i], vectors[i], wire.field(name)); err != nil {
			return inColumn(name, err)
		}
		filled++
	}
	for i := 0; filled < len(vectors) && i < len(vectors); i++ {
		if vectors[i].Len() == row && n.children[i].appendNull(vectors[i]) != nil {
			return inColumn(n.children[i].Name, errNull)
		}
	}
	return nil
}

func (p *parser) decodeMap(c *cursor, n *node, v *batch.Vector, wire *connectSchema) error {
	keys := map[string]bool{}
	err := c.members(func(key string) error {
		if keys[key] {
			return fmt.Errorf("the key %.60q is there twice", key)
		}
		keys[key] = true
		if err := p.parse(n.children[0], v.Children[0], key); err != nil {
			return err
		}
		return p.decode(c, n.children[1], v.Children[1], wire.element())
	})
	if err == nil {
		v.AppendList(len(keys))
	}
	return err
}

// decode adds the next value to v. In a change event, wire says how the value is encoded.
func (p *parser) decode(c *cursor, n *node, v *batch.Vector, wire *connectSchema) error {
	switch kind := c.kind(); {
	case kind == 'n':
		c.take()
		return n.appendNull(v)
	case wire != nil && isUnavailable(c):
		return errUnavailable
	case kind == '{' && v.Type.Kind == schema.Struct:
		return p.decodeFields(c, n, v.Children, nil, wire)
	case kind == '{' && v.Type.Kind == schema.Map:
		return p.decodeMap(c, n, v, wire)
	case kind == '[' && v.Type.Kind == schema.Array:
		first := v.Children[0].Len()
		err := c.elements(func() error { return p.decode(c, n.children[0], v.Children[0], wire.element()) })
		v.AppendList(v.Children[0].Len() - first)
		return err
	case wire != nil:
		return p.decodeConnect(n, v, c.take(), wire)
	default:
		return p.decodeScalar(n, v, c.take())
	}
}

// decodeScalar adds a value, given as JSON, that does not have the shape of a nested type.
func (p *parser) decodeScalar(n *node, v *batch.Vector, raw string) error {
	switch kind := v.Type.Kind; {
	case raw[0] == '"':
		return p.parse(n, v, unquote(raw))
	case kind == schema.String:
		compact := jsontext.Value(raw)
		err := compact.Compact()
		v.AppendBytes(compact)
		return err
	case raw[0] == '{' || raw[0] == '[' || kind.IsNested() || kind == schema.Binary:
		return fmt.Errorf("%.60s is not a valid %s", raw, v.Type)
	case kind >= schema.TinyInt && kind <= schema.Decimal:
		return appendNumber(v, raw)
	default:
		return p.parse(n, v, raw)
	}
}

// parseNested reads a nested value that stands as JSON in a text.
func (p *parser) parseNested(n *node, v *batch.Vector, text string) error {
	if !jsontext.Value(text).IsValid() || text[0] != '{' && text[0] != '[' {
		return invalid(v, text, "expected JSON")
	}
	return p.decode(new(cursor).reset(text), n, v, nil)
}

func (b *jsonBlock) observe(table *guess) error {
	return b.each(func(c *cursor, start int) error { return table.observeRow(c, spot{&b.excerpt, start}) })
}

func (g *guess) observeRow(c *cursor, record spot) error {
	if c.kind() != '{' {
		return notARow(c)
	}
	find := g.column
	c.enter()
	for member := 0; c.more(); member++ {
		name, column, err := g.keys.take(c, member, find)
		if err != nil {
			return err
		} else if column == nil {
			c.take()
		} else if err := column.observeJSON(c, record, 1); err != nil {
			return inColumn(name, err)
		}
	}
	return nil
}

// column returns the guess for a key of a row, or nil if it is left out.
func (g *guess) column(name string) (*guess, error) {
	switch {
	case g.byName[name] == nil && g.options.skips(name):
		return nil, nil
	case len(g.fields) > maxColumns:
		return nil, fmt.Errorf("there are more than %d columns", maxColumns)
	}
	return g.field(name), nil
}

func (g *guess) observeJSON(c *cursor, record spot, depth int) error {
	if depth >= schema.MaxDepth {
		return errDepth
	}
	switch kind := c.kind(); {
	case g.isSettled():
		c.take()
	case kind == '[':
		g.kinds |= arrays
		element := g.elementGuess()
		return c.elements(func() error { return element.observeJSON(c, record, depth+1) })
	case kind == '{':
		g.kinds |= objects
		return c.members(func(name string) error {
			if field := g.member(name); field != nil {
				return field.observeJSON(c, record, depth+1)
			}
			c.take()
			return nil
		})
	default:
		raw := c.take()
		g.observeScalar(raw, spot{record.excerpt, record.offset + c.at})
	}
	return nil
}

func (g *guess) elementGuess() *guess {
	if g.element == nil {
		g.element = g.newChild("element")
	}
	return g.element
}

// member returns the guess for a key of a nested object, or nil if its keys are data, so that it stays JSON.
func (g *guess) member(name string) *guess {
	if f := g.byName[name]; g.isSettled() || f == nil && !g.canName(name) || f != nil && f.name != name {
		g.kinds, g.oddValues, g.fields = g.kinds|texts, maxOddValues+1, nil
		return nil
	}
	return g.field(name)
}

// canName reports whether a new key of an object can be a field of a row as it is.
func (g *guess) canName(key string) bool {
	return isIdentifier(key) && len(g.fields) < maxInferredFields && g.field(key).name == key
}

func (g *guess) observeScalar(raw string, at spot) {
	switch raw[0] {
	case 'n':
	case 't', 'f':
		g.kinds |= truths
	case '"':
		if text := unquote(raw); text == "NaN" || text == "Infinity" || text == "-Infinity" {
			g.kinds |= nonFinites
		} else if !g.observePlainMoment(text) && !g.observeMoment(text, at) {
			g.observeOdd(text, at)
		}
	default:
		g.kinds |= numbers
		g.digits.merge(measure(raw))
	}
}
