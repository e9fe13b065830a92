package service

import (
	"context"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
)

// Local is a Service with the method signatures of a metastore client, for code that runs on either.
type Local struct{ *Service }

// TableSummaries lists the tables and views of a database in order.
func (l Local) TableSummaries(ctx context.Context, database string) ([]catalog.TableSummary, error) {
	return store.Collect(l.store.TableSummaries(ctx, database, "*", nil))
}

// Tables returns those of the named tables that exist.
func (l Local) Tables(ctx context.Context, database string, names []string) ([]*catalog.Table, error) {
	return store.Collect(l.store.Tables(ctx, database, names, "*"))
}

// ForeignKeys returns the foreign keys from one table to another. An empty part of either name matches all.
func (l Local) ForeignKeys(ctx context.Context, table, parent catalog.TableName) ([]catalog.Constraint, error) {
	return l.store.ForeignKeys(ctx, table, parent)
}

// PartitionsByNames returns those of the named partitions that exist.
func (l Local) PartitionsByNames(ctx context.Context, table catalog.TableName, names []string) ([]*catalog.Partition, error) {
	return l.Partitions(ctx, table, store.Named(names))
}

// AddPartitions is [Service.AddPartitions] without its result.
func (l Local) AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error {
	_, err := l.Service.AddPartitions(ctx, table, partitions, ifNotExists)
	return err
}

// DropPartitions is [Service.DropPartitions] without its result.
func (l Local) DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error {
	_, err := l.Service.DropPartitions(ctx, table, names, opts)
	return err
}
