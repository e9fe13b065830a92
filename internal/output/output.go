// Package output prints rows as a terminal table, CSV, JSON Lines or Parquet.
package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/reader"
)

// Format is a way to print rows.
type Format uint8

// The formats.
const (
	Table Format = iota
	CSV
	JSONLines
	Parquet
)

// Formats are the formats by name.
var Formats = map[string]Format{"table": Table, "csv": CSV, "jsonl": JSONLines, "parquet": Parquet}

// Printer prints the plans of one query.
type Printer interface {
	// Print reads a plan and, but for Parquet, has written all its rows when it returns.
	Print(ctx context.Context, plan *reader.Plan) error
	// Close ends the output.
	Close() error
}

// Options are those of a printer. The zero value is safe.
type Options struct {
	// KeepFormulas prints text in CSV as it is, even where a spreadsheet would run it.
	KeepFormulas bool
	// Note is told, once, that some text was escaped. It may be nil.
	Note func(message string)
}

// New returns a printer to w.
func New(w io.Writer, format Format, opts Options) Printer {
	switch format {
	case CSV:
		var csv csvFormat
		if !opts.KeepFormulas {
			csv.escaping = sync.OnceFunc(func() {
				if opts.Note != nil {
					opts.Note("text that a spreadsheet would run has a ' put before it; --formulas keep prints it as it is")
				}
			})
		}
		return &textPrinter{w: w, header: csv.appendHeader, rows: csv.appendRows}
	case JSONLines:
		return &textPrinter{w: w, rows: appendJSONLines}
	case Parquet:
		return &parquetPrinter{w: w}
	}
	return &tablePrinter{w: w}
}

var errColumnsChanged = errors.New("the table's columns have changed, and this output has one set; resume into a new one, or use JSON Lines")

// textPrinter formats batches in the goroutines that read them.
type textPrinter struct {
	w       io.Writer
	header  func(dst []byte, columns schema.Schema) []byte
	rows    func(dst []byte, b *batch.Batch) []byte
	written string // the header
	buffers sync.Pool
}

func (p *textPrinter) Print(ctx context.Context, plan *reader.Plan) error {
	if err := p.printHeader(plan.Schema); err != nil {
		return err
	}
	for text, err := range reader.Map(ctx, plan, func(b *batch.Batch) (*[]byte, error) {
		text, ok := p.buffers.Get().(*[]byte)
		if !ok {
			text = new([]byte)
		}
		*text = p.rows((*text)[:0], b)
		return text, nil
	}) {
		if err == nil {
			_, err = p.w.Write(*text)
		}
		if err != nil {
			return err
		}
		p.buffers.Put(text)
	}
	return nil
}

func (p *textPrinter) printHeader(columns schema.Schema) error {
	if p.header == nil || len(columns) == 0 {
		return nil
	}
	header := string(p.header(nil, columns))
	if p.written != "" && header != p.written {
		return errColumnsChanged
	} else if p.written != "" {
		return nil
	}
	p.written = header
	_, err := fmt.Fprint(p.w, header)
	return err
}

func (*textPrinter) Close() error { return nil }
