//go:build soak

package soak

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
)

// Each collection also has these entries, which never change and make its lists long enough to be cached.
var fillers = func() (names []string) {
	for i := range 60 {
		names = append(names, fmt.Sprintf("filler%02d", i))
	}
	return names
}()

// namePattern matches the names that the load changes.
var namePattern = regexp.MustCompile(`(databases|tables|partitions)_\d+_\d+`)

const valueKey = "soak"

type client = *metastore.Client

// A collection is a kind of object with the calls that change and read it.
type collection struct {
	name    string
	changes map[verb]func(context.Context, client, op) error
	reads   []reading
}

// A reading is one way to read. It is given the names in use, and says which of them it asks for.
type reading struct {
	only      func(names []string) []string
	namesOnly bool
	run       func(ctx context.Context, c client, only []string) (entries, error)
}

func everything([]string) []string  { return nil }
func first(names []string) []string { return names[:1] }
func withFillers(names []string) []string {
	return slices.Concat(slices.Sorted(slices.Values(names)), fillers)
}

func listed(names []string, err error) (entries, error) {
	found := entries{}
	for _, name := range names {
		found[strings.TrimPrefix(name, "k=")] = ""
	}
	return found, err
}

func gathered[T any](entry func(T) (name, value string)) func([]T, error) (entries, error) {
	return func(objects []T, err error) (entries, error) {
		found := entries{}
		for _, object := range objects {
			name, value := entry(object)
			found[name] = value
		}
		return found, err
	}
}

func optional[T any](object T, err error) ([]T, error) {
	if err == nil {
		return []T{object}, nil
	}
	if errors.Is(err, catalog.ErrNotFound) {
		err = nil
	}
	return nil, err
}

func databaseOf(o op) *catalog.Database {
	return &catalog.Database{Name: o.name, Parameters: entries{valueKey: o.value}}
}

var databases = collection{
	name: "databases",
	changes: map[verb]func(context.Context, client, op) error{
		create: func(ctx context.Context, c client, o op) error { return c.CreateDatabase(ctx, databaseOf(o)) },
		alter:  func(ctx context.Context, c client, o op) error { return c.AlterDatabase(ctx, databaseOf(o)) },
		drop: func(ctx context.Context, c client, o op) error {
			return c.DropDatabase(ctx, o.name, catalog.DropOptions{DeleteData: true})
		},
	},
	reads: []reading{
		{everything, true, func(ctx context.Context, c client, _ []string) (entries, error) { return listed(c.DatabaseNames(ctx)) }},
		{first, false, func(ctx context.Context, c client, only []string) (entries, error) {
			return gathered(func(d *catalog.Database) (string, string) { return d.Name, d.Parameters[valueKey] })(optional(c.Database(ctx, only[0])))
		}},
	},
}

func tableOf(o op) *catalog.Table {
	return newTable(catalog.DefaultDatabase, o.name, entries{valueKey: o.value})
}

var tableEntries = gathered(func(t *catalog.Table) (string, string) { return t.Name, t.Parameters[valueKey] })

var tables = collection{
	name: "tables",
	changes: map[verb]func(context.Context, client, op) error{
		create: func(ctx context.Context, c client, o op) error { return c.CreateTable(ctx, tableOf(o)) },
		alter: func(ctx context.Context, c client, o op) error {
			return c.AlterTable(ctx, tableOf(o).TableName(), tableOf(o), catalog.AlterOptions{})
		},
		swap: func(ctx context.Context, c client, o op) error {
			return c.AlterTable(ctx, tableOf(o).TableName(), tableOf(o), catalog.AlterOptions{ExpectedKey: valueKey, ExpectedValue: o.expected})
		},
		drop: func(ctx context.Context, c client, o op) error {
			return c.DropTable(ctx, tableOf(o).TableName(), catalog.DropOptions{DeleteData: true})
		},
	},
	reads: []reading{
		{everything, true, func(ctx context.Context, c client, _ []string) (entries, error) {
			return listed(c.TableNames(ctx, catalog.DefaultDatabase))
		}},
		{first, false, func(ctx context.Context, c client, only []string) (entries, error) {
			return tableEntries(optional(c.Table(ctx, catalog.TableName{Database: catalog.DefaultDatabase, Table: only[0]})))
		}},
		{withFillers, false, func(ctx context.Context, c client, only []string) (entries, error) {
			return tableEntries(c.Tables(ctx, catalog.DefaultDatabase, only))
		}},
	},
}

var partitioned = catalog.TableName{Database: catalog.DefaultDatabase, Table: "partitioned"}

// partitionOf puts the value in the partition's own part and in its descriptor, which is stored and cached apart.
func partitionOf(o op) []*catalog.Partition {
	storage := tableOf(o).Storage
	storage.Parameters = entries{valueKey: o.value}
	return []*catalog.Partition{{Values: []string{o.name}, Storage: storage, Parameters: entries{valueKey: o.value}}}
}

var partitionEntries = gathered(func(p *catalog.Partition) (string, string) {
	if own, shared := p.Parameters[valueKey], p.Storage.Parameters[valueKey]; own != shared {
		return p.Values[0], own + " with the descriptor of " + shared
	}
	return p.Values[0], p.Parameters[valueKey]
})

var partitions = collection{
	name: "partitions",
	changes: map[verb]func(context.Context, client, op) error{
		create: func(ctx context.Context, c client, o op) error {
			return c.AddPartitions(ctx, partitioned, partitionOf(o), false)
		},
		alter: func(ctx context.Context, c client, o op) error {
			return c.AlterPartitions(ctx, partitioned, partitionOf(o))
		},
		drop: func(ctx context.Context, c client, o op) error {
			return c.DropPartitions(ctx, partitioned, []string{"k=" + o.name}, catalog.DropOptions{DeleteData: true})
		},
	},
	reads: []reading{
		{everything, true, func(ctx context.Context, c client, _ []string) (entries, error) {
			return listed(c.PartitionNames(ctx, partitioned))
		}},
		{everything, false, func(ctx context.Context, c client, _ []string) (entries, error) {
			return partitionEntries(c.Partitions(ctx, partitioned))
		}},
		{everything, false, func(ctx context.Context, c client, _ []string) (entries, error) {
			return partitionEntries(c.PartitionsByFilter(ctx, partitioned, `k >= "f"`))
		}},
		{first, false, func(ctx context.Context, c client, only []string) (entries, error) {
			return partitionEntries(optional(c.Partition(ctx, partitioned, only)))
		}},
		{withFillers, false, func(ctx context.Context, c client, only []string) (entries, error) {
			return partitionEntries(c.PartitionsByNames(ctx, partitioned, strings.Fields("k="+strings.Join(only, " k="))))
		}},
	},
}

var collections = []collection{databases, tables, partitions}

func fill(t *testing.T, c client) {
	table := newTable(partitioned.Database, partitioned.Table, nil)
	table.PartitionKeys = []catalog.Column{{Name: "k", Type: "string"}}
	check(t, c.CreateTable(t.Context(), table))
	for _, kind := range collections {
		for _, name := range fillers {
			check(t, kind.changes[create](t.Context(), c, op{name: name}))
		}
	}
}
