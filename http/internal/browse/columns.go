package browse

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/lists"
)

// Column is a column or a partition key.
type Column struct {
	Name         string `json:"name"`
	Type         string `json:"type" jsonschema:"As Hive spells it."`
	Comment      string `json:"comment,omitzero"`
	PartitionKey bool   `json:"partitionKey,omitzero"`
}

func columnsOf(t *catalog.Table) []Column {
	columns := lists.Map(slices.Concat(t.Storage.Columns, t.PartitionKeys), func(c catalog.Column) Column {
		return Column{Name: c.Name, Type: c.Type, Comment: c.Comment}
	})
	for i := len(t.Storage.Columns); i < len(columns); i++ {
		columns[i].PartitionKey = true
	}
	return columns
}

// Columns lists a table's columns and then its partition keys.
func (b *Browser) Columns(ctx context.Context, r Request) (Page[Column], error) {
	t, err := b.catalog.Table(ctx, r.TableName)
	if err != nil {
		return Page[Column]{}, err
	}
	return Page[Column]{Items: columnsOf(t)}, nil
}

// Parts returns the fields of a struct, the element of an array, or the key and value of a map. It cuts
// the text, so types that only some engine knows keep their spelling.
func (c Column) Parts() []Column {
	kind, inner, _ := strings.Cut(c.Type, "<")
	names, nested := map[string][]string{"struct": nil, "array": {"element"}, "map": {"key", "value"}}[kind]
	inner, closed := strings.CutSuffix(inner, ">")
	if !nested || !closed {
		return nil
	}
	var parts []Column
	for i, text := range splitOutsideBrackets(inner) {
		part := Column{Type: text}
		if i < len(names) {
			part.Name = names[i]
		} else {
			part.Name, part.Type, _ = strings.Cut(text, ":")
		}
		parts = append(parts, Column{Name: strings.Trim(part.Name, " `"), Type: strings.TrimSpace(part.Type)})
	}
	return parts
}

func splitOutsideBrackets(text string) (parts []string) {
	depth, start, quoted := 0, 0, false
	for i, r := range text {
		switch {
		case r == '`':
			quoted = !quoted
		case quoted:
		case r == '<' || r == '(':
			depth++
		case r == '>' || r == ')':
			depth--
		case r == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// Statistics are what an engine measured of one column. Each type has some of the fields.
type Statistics struct {
	Column     string    `json:"column"`
	Engine     string    `json:"engine"`
	Analyzed   time.Time `json:"analyzed,omitzero"`
	Nulls      *int64    `json:"nulls,omitzero"`
	Distinct   *int64    `json:"distinct,omitzero"`
	Low        string    `json:"low,omitzero"`
	High       string    `json:"high,omitzero"`
	Trues      *int64    `json:"trues,omitzero"`
	Falses     *int64    `json:"falses,omitzero"`
	MaxLength  *int64    `json:"maxLength,omitzero"`
	MeanLength string    `json:"meanLength,omitzero"`
}

// Statistics lists the column statistics of a table, or of one partition.
func (b *Browser) Statistics(ctx context.Context, r Request) (page Page[Statistics], err error) {
	if r.Partition != "" {
		if _, err := b.catalog.Store().Partition(ctx, r.TableName, store.WithName(r.Partition)); err != nil {
			return page, err
		}
	} else if _, err := b.catalog.Table(ctx, r.TableName); err != nil {
		return page, err
	}
	found, err := b.catalog.Store().Statistics(ctx, r.TableName, store.StatisticsFilter{Partitions: []string{r.Partition}})
	for _, row := range found {
		column, err := row.Body.Decode()
		if err != nil {
			return page, err
		}
		s := Statistics{Column: row.Column, Engine: row.Engine, Analyzed: fromSeconds(row.Analyzed)}
		s.fill(column.Data)
		page.Items = append(page.Items, s)
	}
	return page, err
}

func (s *Statistics) fill(d catalog.StatisticsData) {
	fillRange(s, d.Long, func(n int64) string { return strconv.FormatInt(n, 10) })
	fillRange(s, d.Double, func(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) })
	fillRange(s, d.Decimal, func(d catalog.Decimal) string {
		return batch.Decimal{Unscaled: batch.Int128FromBytes(d.Unscaled), Scale: int(d.Scale)}.String()
	})
	fillRange(s, d.Date, func(days catalog.SinceEpoch) string {
		return time.Unix(days.Count*86400, 0).UTC().Format(time.DateOnly)
	})
	fillRange(s, d.Timestamp, func(at catalog.SinceEpoch) string { return time.Unix(at.Count, 0).UTC().Format(time.DateTime) })
	mean := func(length float64) string { return strconv.FormatFloat(length, 'f', 1, 64) }
	if v := d.Boolean; v != nil {
		s.Nulls, s.Trues, s.Falses = known(v.Nulls), known(v.Trues), known(v.Falses)
	}
	if v := d.String; v != nil {
		s.Nulls, s.Distinct, s.MaxLength, s.MeanLength = known(v.Nulls), known(v.Distinct), known(v.MaxLength), mean(v.MeanLength)
	}
	if v := d.Binary; v != nil {
		s.Nulls, s.MaxLength, s.MeanLength = known(v.Nulls), known(v.MaxLength), mean(v.MeanLength)
	}
}

func fillRange[T any](s *Statistics, r *catalog.RangeStatistics[T], text func(T) string) {
	if r == nil {
		return
	}
	s.Nulls, s.Distinct = known(r.Nulls), known(r.Distinct)
	if r.Low != nil {
		s.Low = text(*r.Low)
	}
	if r.High != nil {
		s.High = text(*r.High)
	}
}

func known(count int64) *int64 {
	if count < 0 {
		return nil
	}
	return &count
}
