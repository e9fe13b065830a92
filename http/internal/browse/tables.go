package browse

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/search"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/lists"
)

// TableSummary is what a list shows of a table.
type TableSummary struct {
	Database   string         `json:"database"`
	Name       string         `json:"name"`
	Format     catalog.Format `json:"format" jsonschema:"hive, hudi, iceberg, delta or view"`
	Comment    string         `json:"comment,omitzero"`
	Partitions *int64         `json:"partitions,omitzero" jsonschema:"Absent if the table has no partition keys."`
	Bytes      *int64         `json:"bytes,omitzero" jsonschema:"The size that an engine recorded, if one did."`
	Changed    time.Time      `json:"changed,omitzero" jsonschema:"When the entry or one of its partitions last changed."`
}

func summaryOf(e store.TableEntry) TableSummary {
	s := TableSummary{Database: e.Database, Name: e.Name, Format: e.Format(), Comment: e.Parameters[catalog.ParamComment]}
	if len(e.PartitionKeys) > 0 {
		s.Partitions = &e.Partitions
	}
	// The files in the folders of these formats include old versions.
	if s.Format != catalog.FormatHudi && s.Format != catalog.FormatDelta {
		s.Bytes = number(e.Parameters, catalog.ParamTotalSize, "spark.sql.statistics.totalSize")
	}
	if e.Changed != nil {
		s.Changed = e.Changed.UTC()
	} else {
		s.Changed = fromSeconds(int64(e.CreateTime))
	}
	return s
}

// number returns the first of the parameters that holds a count. Engines write -1 for unknown.
func number(parameters map[string]string, keys ...string) *int64 {
	for _, key := range keys {
		if n, err := strconv.ParseInt(parameters[key], 10, 64); err == nil && n >= 0 {
			return &n
		}
	}
	return nil
}

// Tables lists a database's tables in order of name.
func (b *Browser) Tables(ctx context.Context, r Request) (page Page[TableSummary], err error) {
	if _, err := b.catalog.Database(ctx, r.Database); err != nil {
		return page, err
	}
	if err := b.catalog.UpdateIndex(ctx); err != nil {
		return page, err
	}
	found, err := b.catalog.Store().TablePage(ctx, r.Database, r.After, r.Limit+1)
	return pageOf(found, r.Limit, func(e store.TableEntry) string { return e.Name }, summaryOf), err
}

// Table is a table's definition.
type Table struct {
	TableSummary
	Type            string            `json:"type" jsonschema:"Hive's table type, such as EXTERNAL_TABLE."`
	Owner           string            `json:"owner,omitzero"`
	Created         time.Time         `json:"created,omitzero"`
	Location        string            `json:"location,omitzero"`
	InputFormat     string            `json:"inputFormat,omitzero"`
	SerDe           string            `json:"serde,omitzero"`
	ViewText        string            `json:"viewText,omitzero"`
	Columns         []Column          `json:"columns" jsonschema:"Partition keys come last."`
	Properties      map[string]string `json:"properties"`
	SerDeProperties map[string]string `json:"serdeProperties"`
}

// Table describes one table.
func (b *Browser) Table(ctx context.Context, r Request) (Table, error) {
	if err := b.catalog.UpdateIndex(ctx); err != nil {
		return Table{}, err
	}
	found, err := b.catalog.Store().TableEntries(ctx, r.TableName)
	if err != nil {
		return Table{}, err
	} else if len(found) == 0 {
		return Table{}, catalog.NoSuchTable(r.TableName)
	}
	e := found[0]
	return Table{
		TableSummary: summaryOf(e), Type: e.Type, Owner: e.Owner, Created: fromSeconds(int64(e.CreateTime)),
		Location: catalog.MaskedLocation(e.Location()), InputFormat: e.Storage.InputFormat, SerDe: e.Storage.SerDe.Library,
		ViewText: e.ViewOriginalText, Columns: columnsOf(e.Table),
		Properties: masked(e.Parameters), SerDeProperties: masked(e.Storage.SerDe.Parameters),
	}, nil
}

// Revision is one change to a table's definition.
type Revision struct {
	Time        time.Time            `json:"time"`
	Differences []catalog.Difference `json:"differences" jsonschema:"Empty for the table's creation."`
}

// History lists the changes to a table's definition, newest first.
func (b *Browser) History(ctx context.Context, r Request) (page Page[Revision], err error) {
	if _, err := b.catalog.Table(ctx, r.TableName); err != nil {
		return page, err
	}
	found, err := b.catalog.History(ctx, r.TableName)
	page.Items = lists.Map(found, func(r store.Revision) Revision { return Revision{r.Time.UTC(), r.Differences} })
	return page, err
}

// Results are the best matches of a search.
type Results struct {
	Items []Match `json:"items"`
	More  bool    `json:"more" jsonschema:"Whether more tables match than the limit allows."`
}

// Match is a table that a search found.
type Match struct {
	TableSummary
	Columns []Column `json:"columns" jsonschema:"The first few columns whose name or comment has a word of the query."`
}

// Search finds tables by their names, column names and comments.
func (b *Browser) Search(ctx context.Context, r Request) (Results, error) {
	const shownColumns = 5
	found, err := b.catalog.Search(ctx, r.Query, r.Limit+1)
	words := search.Words(r.Query)
	return Results{More: len(found) > r.Limit, Items: lists.Map(found[:min(len(found), r.Limit)], func(e store.TableEntry) Match {
		match := Match{TableSummary: summaryOf(e)}
		for _, c := range slices.Concat(e.Storage.Columns, e.PartitionKeys) {
			if len(match.Columns) < shownColumns && !strings.HasPrefix(c.Name, "_hoodie_") && search.Mentions(c.Name+" "+c.Comment, words) {
				match.Columns = append(match.Columns, Column{Name: c.Name, Type: c.Type, Comment: c.Comment})
			}
		}
		return match
	})}, err
}
