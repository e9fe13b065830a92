package input

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/formula"
)

// tileRecords is how many records stay in the processor's cache while each column is picked out of them.
const tileRecords = 128

func (b *csvBlock) convert(ctx context.Context, columns schema.Schema, seen *guess) (Rows, error) {
	guesses, err := b.prepare(seen)
	if err != nil {
		return Rows{}, err
	}
	targets, present, err := b.source.in.options.bind(b.header.names[:b.header.width], columns)
	if err != nil {
		if b.header.known == 0 {
			err = fmt.Errorf("%.60q names no column of the table; pass --header-line N, --no-header or --delimiter", strings.Join(b.header.names, ", "))
		}
		return Rows{}, &placedError{b.header.place, err}
	}
	rows := batch.New(columns)
	p := &parser{ctx: ctx, source: b.source, columns: columns, semicolons: b.header.delimiter == ';'}
	var fills []csvFill
	for field, c := range targets {
		if c != skipped {
			fills = append(fills, csvFill{b, p, field, newNode(columns[c], ""), rows.Columns[c], guesses[field]})
			reserve(rows.Columns[c], b.len(), b.textSize(field))
		}
	}
	for tile := range slices.Chunk(b.fields, tileRecords*b.header.width) {
		for i := range fills {
			if err := fills[i].add(tile); err != nil {
				return Rows{}, err
			}
		}
	}
	padAbsent(rows, b.len())
	return Rows{Batch: rows, Present: present}, nil
}

// textSize estimates, a little too high, the bytes of a field in all records.
func (b *csvBlock) textSize(field int) int {
	const every = 16
	size := 0
	for i := field; i < len(b.fields); i += every * b.header.width {
		size += int(b.fields[i].End - b.fields[i].Start)
	}
	return min(size*(every+1), len(b.text))
}

// csvFill fills a vector from one field of a block.
type csvFill struct {
	block  *csvBlock
	parser *parser
	field  int
	node   *node
	vector *batch.Vector
	guess  *guess // is shown each value, unless it is nil
}

// add takes runs of plain values in loops of their own, and each other value by itself.
func (f *csvFill) add(tile []batch.Span) error {
	if f.guess != nil && f.guess.isSettled() {
		f.guess = nil
	}
	addPlain := f.addNone
	switch kind := f.vector.Type.Kind; {
	case f.block.source.in.hasPlainNulls:
	case kind == schema.String && f.guess == nil:
		addPlain = f.addTexts
	case kind == schema.Date:
		addPlain = f.addDates
	case kind >= schema.TinyInt && kind <= schema.Decimal:
		addPlain = f.addNumbers
	}
	for i := addPlain(tile, f.field); i < len(tile); i = addPlain(tile, i+f.block.header.width) {
		if err := f.addAny(tile[i]); err != nil {
			return f.block.errorIn(f.field, tile[i], err)
		}
	}
	return nil
}

func (f *csvFill) addAny(field batch.Span) error {
	text, isQuoted, isNull := f.block.value(field)
	if isNull {
		return f.node.appendNull(f.vector)
	}
	if f.guess != nil {
		f.guess.observeText(text, spot{&f.block.excerpt, int(field.Start)})
	}
	if text != "" && text[0] == formula.Escape && formula.Is([]byte(text)) {
		switch choice := f.block.source.in.options.Formulas; {
		case choice == UnescapeFormulas:
			text = text[1:]
		case choice == 0 && isQuoted:
			return fmt.Errorf("%.40q may be text that skep read has escaped for spreadsheets; pass --formulas unescape or keep", text)
		}
	}
	return f.parser.parse(f.node, f.vector, text)
}

// The functions below start at a field of a tile, and return the first of its column that they leave.

func (*csvFill) addNone(_ []batch.Span, i int) int { return i }

func (f *csvFill) addTexts(tile []batch.Span, i int) int {
	text, h, nulls := f.block.text, f.block.header, f.block.source.in.options.Nulls
	spans, data := f.vector.Spans, f.vector.Data
	for ; i < len(tile); i += h.width {
		value := text[tile[i].Start:tile[i].End]
		if value == "" || value[0] == '"' || value[0] == formula.Escape || len(nulls) > 0 && slices.Contains(nulls, value) {
			break
		}
		spans = append(spans, batch.Span{Start: uint32(len(data)), End: uint32(len(data) + len(value))})
		data = append(data, value...)
	}
	f.vector.Spans, f.vector.Data = spans, data
	return i
}

func (f *csvFill) addDates(tile []batch.Span, i int) int {
	text, h, ints := f.block.text, f.block.header, f.vector.Ints
	for ; i < len(tile); i += h.width {
		days, ok := plainDate(h.bare(text, tile[i]))
		if !ok {
			break
		}
		ints = append(ints, days)
	}
	if f.guess != nil && len(ints) > len(f.vector.Ints) {
		f.guess.kinds |= dates
	}
	f.vector.Ints = ints
	return i
}

func (f *csvFill) addNumbers(tile []batch.Span, i int) int {
	text, h, v := f.block.text, f.block.header, f.vector
	form, isFloat, isObserved := formOf(&v.Type), v.Type.Kind == schema.Double, f.guess != nil
	scale, ints, floats := form.scale, v.Ints, v.Floats
	if isObserved {
		form.total = min(form.total, exactDigits)
	}
	if f.block.source.in.options.DecimalMark == DecimalComma {
		form.scale = 0
	}
	var run numberRun
	for ; i < len(tile); i += h.width {
		n, isShort := readShort(text, tile[i])
		if !isShort {
			n = readPlain(h.bare(text, tile[i]))
		}
		if !form.holds(n) || f.parser.semicolons && n.mayBeGrouped() || isObserved && n.hasLeadingZero() {
			break
		}
		if run = run.with(n); isFloat {
			floats = append(floats, n.float())
		} else {
			ints = append(ints, n.unscaled(scale))
		}
	}
	if v.Ints, v.Floats = ints, floats; isObserved && run.whole > 0 {
		f.guess.observeRun(run)
	}
	return i
}

// prepare checks a block, and returns the guess for each field if there is one for the table.
func (b *csvBlock) prepare(table *guess) ([]*guess, error) {
	options, guesses := &b.source.in.options, make([]*guess, b.header.width)
	if table == nil {
		return guesses, b.check()
	}
	if err := cmp.Or(b.header.checkNames(), b.check()); err != nil {
		return nil, err
	}
	table.semicolons = b.header.delimiter == ';'
	seen := map[*guess]string{}
	for field, name := range b.header.names[:b.header.width] {
		if name == "" || options.skips(name) {
			continue
		}
		g := table.field(lowerHeading(name))
		if other, twice := seen[g]; twice {
			return nil, &placedError{b.header.place, fmt.Errorf("both %q and %q name column %s", other, name, g.name)}
		}
		guesses[field], seen[g], g.semicolons = g, name, table.semicolons
	}
	return guesses, nil
}

func (b *csvBlock) observe(table *guess) error {
	guesses, err := b.prepare(table)
	if err != nil {
		return err
	}
	for tile := range slices.Chunk(b.fields, tileRecords*b.header.width) {
		for field, g := range guesses {
			for i := field; i < len(tile) && g != nil && !g.isSettled(); i += b.header.width {
				if text, _, isNull := b.value(tile[i]); !isNull {
					g.observeText(text, spot{&b.excerpt, int(tile[i].Start)})
				}
			}
		}
	}
	return nil
}

// lowerHeading lowers "Name" and "NAME", whose case is a matter of taste, and leaves "userId" alone.
func lowerHeading(name string) string {
	if name[0] >= 'a' && name[0] <= 'z' {
		return name
	}
	return strings.ToLower(name)
}
