package browse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/lists"
	"github.com/skep-lake/skep/reader"
)

// Bounds of a preview, besides the limit on its rows.
const (
	maxCellLength   = 1000
	maxPreviewBytes = 4 << 20
)

// Preview is some rows of a Hudi table.
type Preview struct {
	Columns []Column    `json:"columns"`
	Rows    [][]*string `json:"rows" jsonschema:"Each value as text, cut after 1,000 characters."`
	Commits []string    `json:"commits" jsonschema:"The commits on the active timeline, newest first."`
}

// Preview reads the first rows of a Hudi table as its entry shows it, now or as of a past time.
func (b *Browser) Preview(ctx context.Context, r Request) (Preview, error) {
	return inspect(ctx, b, r, func(entry *catalog.Table, t *hudi.Table) (Preview, error) {
		p := Preview{Commits: lists.Map(t.Timeline.Commits(), func(i hudi.Instant) string { return i.Time })}
		slices.Reverse(p.Commits)
		query := reader.Query{To: r.AsOf, Limit: int64(r.Limit), ReadOptimized: entry.IsReadOptimized(), Workers: 1}
		if err := query.Validate(); err != nil {
			return p, catalog.Errorf(catalog.ErrInvalidInput, "%v", err)
		}
		err := p.read(ctx, readerOf(t), query)
		if errors.Is(err, reader.ErrCleaned) {
			err = catalog.Errorf(catalog.ErrNotFound, "%v", err)
		}
		return p, err
	})
}

// readerOf reads through the files that t was opened on, and so stays as confined as they are.
func readerOf(t *hudi.Table) *reader.Table { return (*reader.Table)(hudi.NewHandle(t, false)) }

func (p *Preview) read(ctx context.Context, table *reader.Table, query reader.Query) error {
	size := 0
	for rows, err := range table.Batches(ctx, query) {
		if err != nil {
			return err
		}
		p.setColumns(rows.Schema)
		for row := range rows.Len() {
			p.Rows = append(p.Rows, lists.Map(rows.Columns, func(v *batch.Vector) *string {
				if v.IsNull(row) {
					return nil
				}
				text := shorten(string(v.AppendText(nil, row)))
				size += len(text) + 1
				return &text
			}))
			if size > maxPreviewBytes {
				return nil
			}
		}
	}
	if p.Columns != nil {
		return nil
	}
	columns, err := table.Schema(ctx)
	p.setColumns(columns)
	return err
}

func (p *Preview) setColumns(columns schema.Schema) {
	p.Columns = lists.Map(columns, func(f schema.Field) Column { return Column{Name: f.Name, Type: f.Type.Hive(true), Comment: f.Comment} })
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxCellLength, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
