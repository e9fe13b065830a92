package access

import (
	"context"

	"github.com/skep-lake/skep/catalog"
)

// Reads are the calls of a [Catalog] that change nothing.
type Reads interface {
	DatabaseNames(ctx context.Context) ([]string, error)
	Database(ctx context.Context, name string) (*catalog.Database, error)
	TableNames(ctx context.Context, database string) ([]string, error)
	TableSummaries(ctx context.Context, database string) ([]catalog.TableSummary, error)
	Table(ctx context.Context, name catalog.TableName) (*catalog.Table, error)
	PartitionNames(ctx context.Context, table catalog.TableName) ([]string, error)
	PartitionsByNames(ctx context.Context, table catalog.TableName, names []string) ([]*catalog.Partition, error)
}

// Catalog is what statements and the watcher use of the catalog.
type Catalog interface {
	Reads
	CreateDatabase(ctx context.Context, db *catalog.Database) error
	AlterDatabase(ctx context.Context, db *catalog.Database) error
	DropDatabase(ctx context.Context, name string, opts catalog.DropOptions) error
	CreateTable(ctx context.Context, table *catalog.Table) error
	AlterTable(ctx context.Context, name catalog.TableName, table *catalog.Table, opts catalog.AlterOptions) error
	DropTable(ctx context.Context, name catalog.TableName, opts catalog.DropOptions) error
	AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error
	AlterPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition) error
	DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error
}

// Changes returns c with each change put through [Guard.Do]. The caller sees to the right to read.
func (g *Guard) Changes(c Catalog, who Identity) Catalog { return guarded{c, c, g, who} }

// guarded embeds only the reads, so that a change which is added to Catalog cannot pass unchecked.
type guarded struct {
	Reads
	inner Catalog
	guard *Guard
	who   Identity
}

func (c guarded) change(name, object string, run func() error) error {
	return c.guard.Do(c.who, Action{Name: name, Needs: Write, Object: object}, run)
}

func (c guarded) CreateDatabase(ctx context.Context, db *catalog.Database) error {
	return c.change("create_database", db.Name, func() error { return c.inner.CreateDatabase(ctx, db) })
}

func (c guarded) AlterDatabase(ctx context.Context, db *catalog.Database) error {
	return c.change("alter_database", db.Name, func() error { return c.inner.AlterDatabase(ctx, db) })
}

func (c guarded) DropDatabase(ctx context.Context, name string, opts catalog.DropOptions) error {
	return c.change("drop_database", name, func() error { return c.inner.DropDatabase(ctx, name, opts) })
}

func (c guarded) CreateTable(ctx context.Context, table *catalog.Table) error {
	return c.change("create_table", table.TableName().String(), func() error { return c.inner.CreateTable(ctx, table) })
}

func (c guarded) AlterTable(ctx context.Context, name catalog.TableName, table *catalog.Table, opts catalog.AlterOptions) error {
	object := name.String()
	if renamed := table.TableName(); renamed != name {
		object += ", " + renamed.String()
	}
	return c.change("alter_table", object, func() error { return c.inner.AlterTable(ctx, name, table, opts) })
}

func (c guarded) DropTable(ctx context.Context, name catalog.TableName, opts catalog.DropOptions) error {
	return c.change("drop_table", name.String(), func() error { return c.inner.DropTable(ctx, name, opts) })
}

func (c guarded) AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error {
	return c.change("add_partitions", table.String(), func() error { return c.inner.AddPartitions(ctx, table, partitions, ifNotExists) })
}

func (c guarded) AlterPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition) error {
	return c.change("alter_partitions", table.String(), func() error { return c.inner.AlterPartitions(ctx, table, partitions) })
}

func (c guarded) DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error {
	return c.change("drop_partitions", table.String(), func() error { return c.inner.DropPartitions(ctx, table, names, opts) })
}
