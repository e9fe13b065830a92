package input

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/parquetfile"
	"github.com/skep-lake/skep/internal/spill"
)

// The first batch is short, so that its consumer starts soon. It shows how many rows make about parquetBatchSize.
const (
	minParquetRows   = 1024
	maxParquetRows   = 8192
	parquetBatchSize = 1 << 20
)

// scanParquet reads file or, if that is nil, a spooled copy of data: Parquet is read from its end.
func (s *source) scanParquet(p pass, file *io.SectionReader, data io.Reader) error {
	size := int64(0) // to count as progress
	if file != nil {
		size = file.Size()
	} else {
		spool, err := spill.CreateUnnamed("")
		if err != nil {
			return err
		}
		defer spool.Close()
		copied, err := io.Copy(spool, data)
		if err != nil {
			return err
		}
		file = io.NewSectionReader(spool, 0, copied)
	}
	f, err := parquetfile.Open(file, file.Size())
	if err != nil {
		return err
	}
	var wanted []int // the others may be of types that cannot be read
	for i, column := range f.Schema {
		if !s.in.options.skips(column.Name) {
			wanted = append(wanted, i)
		}
	}
	r := f.NewReader(wanted, nil)
	defer r.Close()
	// A block of no rows goes first, so that even an empty file has its columns checked.
	if err := p.emit(&parquetBlock{source: s, rows: batch.New(r.Schema)}); err != nil {
		return err
	}
	next, rows := batch.New(r.Schema), minParquetRows
	for first := int64(0); ; {
		b := &parquetBlock{source: s, rows: next, first: first}
		if err := r.Read(b.rows, rows); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		first += int64(b.len())
		rows = min(max(parquetBatchSize/(b.rows.Size()/b.len()+1), minParquetRows), maxParquetRows)
		next = spill.NewBatch(b.rows, presize(b.rows, min(int64(rows), f.Rows-first)))
		s.in.bytes.Add(size * int64(b.len()) / max(f.Rows, 1))
		if err := p.emit(b); err != nil {
			return err
		}
	}
}

// presize returns how many times the memory of a batch to give the next, so that it need not grow.
func presize(last *batch.Batch, rows int64) float64 {
	return min(float64(max(0, rows))/float64(last.Len()), max(1, parquetBatchSize/float64(last.Size()+1)))
}

// parquetBlock is rows with the file's own columns.
type parquetBlock struct {
	source *source
	rows   *batch.Batch
	first  int64 // rows before these
}

func (b *parquetBlock) len() int { return b.rows.Len() }

func (*parquetBlock) mayDeclare() bool { return true }

func (b *parquetBlock) observe(table *guess) error { return table.declare(b.rows.Schema) }

func (b *parquetBlock) convert(ctx context.Context, columns schema.Schema, seen *guess) (Rows, error) {
	if err := observeFirst(b, seen); err != nil {
		return Rows{}, err
	}
	targets, present, err := b.source.in.options.bind(b.rows.Schema.Names(), columns)
	if err != nil {
		return Rows{}, &placedError{b.source.name, err}
	}
	rows := batch.New(columns)
	p := &parser{ctx: ctx, source: b.source, columns: columns}
	for i, c := range targets {
		if c != skipped {
			if rows.Columns[c], err = b.cast(p, b.rows.Columns[i], columns[c]); err != nil {
				return Rows{}, err
			}
		}
	}
	padAbsent(rows, b.len())
	return Rows{Batch: rows, Present: present}, nil
}

// cast gives a vector the type of a column. Where the two are stored differently, or a value
// does not fit, it goes row by row through JSON, which is exact and finds the row to blame.
func (b *parquetBlock) cast(p *parser, from *batch.Vector, f schema.Field) (*batch.Vector, error) {
	if isCompatible(from.Type, f.Type) || from.Type.Kind == schema.Binary && f.Type.Kind == schema.String {
		to := retype(from, f.Type)
		column := &batch.Batch{Schema: schema.Schema{f}, Columns: []*batch.Vector{to}}
		if column.Validate() == nil {
			return to, nil
		}
		for row := range b.len() {
			if err := column.Slice(row, row+1).Validate(); err != nil {
				return nil, b.errorAt(row, f, errors.Unwrap(err))
			}
		}
	}
	to, n := batch.NewVector(f.Type), newNode(f, "")
	var c cursor
	var text []byte
	for row := range b.len() {
		text = from.AppendJSON(text[:0], row)
		if err := p.decode(c.reset(string(text)), n, to, nil); err != nil {
			return nil, b.errorAt(row, f, err)
		}
	}
	return to, nil
}

func (b *parquetBlock) errorAt(row int, f schema.Field, err error) error {
	return &placedError{fmt.Sprintf("%s, row %d", b.source.name, b.first+int64(row)+1), inColumn(f.Name, err)}
}

// isCompatible reports whether a vector of one type means the same as one of the other, where its values fit.
func isCompatible(from, to schema.Type) bool {
	if from.Kind.IsInteger() && to.Kind.IsInteger() {
		return true
	}
	if from.Kind != to.Kind || from.Scale != to.Scale || batch.LayoutOf(from) != batch.LayoutOf(to) || len(from.Fields) != len(to.Fields) {
		return false
	}
	for i, f := range from.Fields {
		if from.Kind == schema.Struct && f.Name != to.Fields[i].Name || !isCompatible(f.Type, to.Fields[i].Type) {
			return false
		}
	}
	return true
}

func retype(from *batch.Vector, t schema.Type) *batch.Vector {
	to := *from
	to.Type, to.Children = t, nil
	for i, child := range from.Children {
		to.Children = append(to.Children, retype(child, t.Fields[i].Type))
	}
	return &to
}
