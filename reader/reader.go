// Package reader reads Apache Hudi tables, found by name in a Hive metastore or by path.
//
//	client, err := metastore.Dial(ctx, "thrift://127.0.0.1:9083")
//	table, err := reader.Open(ctx, client, "school.students", reader.Options{})
//	for student, err := range reader.Rows[Student](ctx, table, reader.Query{Where: "age > 20"}) {
//
// A [Query] asks for the latest rows, those of a past time, those written in a range of commits, or a
// stream. [Rows] and [Table.Batches] plan and read it in one step; [Table.Plans] and [Plan] keep the
// two apart.
package reader

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/backend"
)

// Errors to test for with errors.Is. A feature of a table that would change its rows and that skep
// lacks gives errors.ErrUnsupported.
var (
	// ErrNotTable says that a location holds no Hudi table.
	ErrNotTable = hudi.ErrNotTable
	// ErrCleaned says that a past time, or a stream's position, needs files that have been cleaned.
	ErrCleaned = hudi.ErrCleaned
	// ErrMissing says that something other than the cleaner has removed a file that holds rows.
	ErrMissing = hudi.ErrMissing
)

// Catalog finds tables by name. A *metastore.Client is one.
type Catalog interface {
	Table(ctx context.Context, name catalog.TableName) (*catalog.Table, error)
}

// Options say how to reach a table's files.
type Options struct {
	// Storage holds settings under their Flink names, such as "hadoop.fs.s3a.endpoint".
	Storage map[string]string

	// claims are the options that describe the table, as those of a Flink job do.
	claims struct{ path, tableType, key, precombine string }
}

// check refuses a table that is not what the options say.
func (o Options) check(t *hudi.Table) error {
	path := o.claims.path
	if location, err := storage.ParseLocation(path); err == nil {
		path = location.String()
	}
	for _, c := range [][3]string{
		{"location", path, t.FS.Root().String()},
		{"type", o.claims.tableType, string(t.Config.Type)},
		{"key", o.claims.key, strings.Join(t.Config.KeyFields, ",")},
		{"precombine field", o.claims.precombine, strings.Join(t.Config.OrderingFields, ",")},
	} {
		if what, claimed, actual := c[0], c[1], c[2]; claimed != "" && !slices.EqualFunc(options.Split(claimed), options.Split(actual), strings.EqualFold) {
			return fmt.Errorf("the table's %s is %q, and an option says %q", what, actual, claimed)
		}
	}
	return nil
}

// Table is a Hudi table. Each query sees all commits up to its start. It holds nothing open, and may
// be used concurrently.
type Table hudi.Handle

func (t *Table) handle() *hudi.Handle { return (*hudi.Handle)(t) }

// Open opens "database.table". The catalog gives only the table's location and whether the name stands
// for its read-optimized view; schema and partitions come from the table, so a catalog that lags
// hides no rows.
func Open(ctx context.Context, c Catalog, name string, opts Options) (*Table, error) {
	parsed, err := catalog.ParseTableName(name)
	if err != nil {
		return nil, err
	}
	entry, err := c.Table(ctx, parsed)
	if err != nil {
		return nil, err
	}
	location := locationOf(entry)
	if location == "" {
		return nil, fmt.Errorf("%s is %w: it has no location", parsed, ErrNotTable)
	}
	t, err := open(ctx, location, entry.IsReadOptimized(), opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", parsed, err)
	}
	return t, nil
}

// locationOf prefers the location, which a rename keeps true, to the path that Spark and Flink add.
func locationOf(entry *catalog.Table) string {
	if location := entry.Location(); location != "" && !strings.HasSuffix(location, "__PLACEHOLDER__") {
		return location
	}
	return entry.Setting("path")
}

// OpenPath opens the table at a URI or a local path.
func OpenPath(ctx context.Context, location string, opts Options) (*Table, error) {
	return open(ctx, location, false, opts)
}

func open(ctx context.Context, location string, readOptimized bool, opts Options) (*Table, error) {
	files, err := backend.Open(ctx, location, opts.Storage)
	if err != nil {
		return nil, err
	}
	t, err := hudi.Open(ctx, files)
	if err == nil {
		err = opts.check(t)
	}
	if err != nil {
		return nil, err
	}
	return (*Table)(hudi.NewHandle(t, readOptimized)), nil
}

func (t *Table) reload(ctx context.Context) (*hudi.Table, error) { return t.handle().Refresh(ctx) }

// Location returns the URI of the table's root.
func (t *Table) Location() string { return t.handle().Last().Location() }

// Schema returns the table's columns as they are now, without the _hoodie_ meta columns.
func (t *Table) Schema(ctx context.Context) (schema.Schema, error) {
	now, err := t.reload(ctx)
	if err != nil {
		return nil, err
	}
	s, err := now.Schema(ctx, "")
	return s.Columns, err
}

// Batches yields the rows that a query asks for. The caller may keep each batch.
func (t *Table) Batches(ctx context.Context, q Query) iter.Seq2[*batch.Batch, error] {
	return flatten(t.Plans(ctx, q), func(p *Plan) iter.Seq2[*batch.Batch, error] { return p.Batches(ctx) })
}

// Rows yields the rows that a query asks for as structs. The fields of T choose the columns, as
// [batch.StructsFor] describes, so the query's own are not used.
func Rows[T any](ctx context.Context, t *Table, q Query) iter.Seq2[T, error] {
	q.choose = func(all schema.Schema) (schema.Schema, error) {
		structs, err := batch.StructsFor[T](all)
		if err != nil {
			return nil, err
		}
		return structs.Schema(), nil
	}
	return flatten(t.Plans(ctx, q), func(p *Plan) iter.Seq2[T, error] { return PlanRows[T](ctx, p) })
}

// flatten yields the items of each part in turn, and ends at the first error.
func flatten[Part, Item any](parts iter.Seq2[Part, error], items func(Part) iter.Seq2[Item, error]) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for part, err := range parts {
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for item, err := range items(part) {
				if !yield(item, err) || err != nil {
					return
				}
			}
		}
	}
}

// sequence makes an iterator of a function that passes items on until it is told to stop.
func sequence[Item any](produce func(emit func(Item) bool) error) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		stopped := false
		err := produce(func(item Item) bool {
			stopped = stopped || !yield(item, nil)
			return !stopped
		})
		if err != nil && !stopped {
			var none Item
			yield(none, err)
		}
	}
}
