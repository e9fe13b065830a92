package metastore

import (
	"context"
	"errors"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore/internal/api"
)

// batchSize keeps a look-up by names within what Hive answers in reasonable time.
const batchSize = 1000

// unlimited is sent although it is the default, which only generated code knows.
var unlimited = new(int16(-1))

func inBatches[T any](names []string, fetch func([]string) ([]T, error)) ([]T, error) {
	var all []T
	for batch := range slices.Chunk(names, batchSize) {
		found, err := fetch(batch)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Partition returns the partition with these values, or catalog.ErrNotFound.
func (c *Client) Partition(ctx context.Context, table catalog.TableName, values []string) (*catalog.Partition, error) {
	return call[*catalog.Partition](ctx, c, api.GetPartition, api.ListArgs{Database: table.Database, Table: table.Table, List: values})
}

// PartitionNames lists a table's partitions in order.
func (c *Client) PartitionNames(ctx context.Context, table catalog.TableName) ([]string, error) {
	names, err := call[[]string](ctx, c, api.GetPartitionNames, api.LimitArgs{Database: table.Database, Table: table.Table, Max: unlimited})
	// Hive 2 numbers this method's exceptions differently, and has none for a missing table.
	if _, refused := errors.AsType[*catalog.Error](err); refused {
		if _, missing := c.Table(ctx, table); missing != nil {
			return nil, missing
		}
		return nil, catalog.Errorf(catalog.ErrMeta, "%v", err)
	}
	return names, err
}

// Partitions returns all of a table's partitions in order of name.
func (c *Client) Partitions(ctx context.Context, table catalog.TableName) ([]*catalog.Partition, error) {
	return call[[]*catalog.Partition](ctx, c, api.GetPartitions, api.LimitArgs{Database: table.Database, Table: table.Table, Max: unlimited})
}

// PartitionsByNames returns those of the named partitions that exist. See [catalog.PartitionName].
func (c *Client) PartitionsByNames(ctx context.Context, table catalog.TableName, names []string) ([]*catalog.Partition, error) {
	return inBatches(names, func(names []string) ([]*catalog.Partition, error) {
		return call[[]*catalog.Partition](ctx, c, api.GetPartitionsByNames, api.ListArgs{Database: table.Database, Table: table.Table, List: names})
	})
}

// PartitionsByFilter returns the partitions that match a filter such as `day >= "2024-01-01"`.
func (c *Client) PartitionsByFilter(ctx context.Context, table catalog.TableName, filter string) ([]*catalog.Partition, error) {
	return call[[]*catalog.Partition](ctx, c, api.GetPartitionsByFilter, api.FilterArgs{Database: table.Database, Table: table.Table, Filter: filter, Max: unlimited})
}

// AddPartitions adds all the partitions or none. With ifNotExists, it passes over those that exist.
func (c *Client) AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error {
	_, err := call[struct{}](ctx, c, api.AddPartitionsReq, request(api.AddPartitionsRequest{
		Database: table.Database, Table: table.Table, Partitions: inTable(table, partitions),
		IfNotExists: ifNotExists, NeedResult: new(false),
	}))
	return err
}

// AlterPartitions replaces all the partitions or none. Each is identified by its values.
func (c *Client) AlterPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition) error {
	return do(ctx, c, api.AlterPartitions, api.AlterPartitionsArgs{Database: table.Database, Table: table.Table, Partitions: inTable(table, partitions)})
}

// DropPartitions drops all the named partitions or none.
func (c *Client) DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error {
	if len(names) == 0 {
		return nil
	}
	q := api.DropPartitionsRequest{
		Database: table.Database, Table: table.Table, Parts: api.PartsSpec{Names: names},
		DeleteData: opts.DeleteData, IfExists: opts.IfExists, NeedResult: new(false),
	}
	if opts.ExpectedFingerprint != "" {
		q.Env = &api.EnvironmentContext{Properties: map[string]string{api.EnvFingerprint: opts.ExpectedFingerprint}}
	}
	_, err := call[struct{}](ctx, c, api.DropPartitionsReq, request(q))
	return err
}

// inTable returns copies that name the table, as Hive requires.
func inTable(table catalog.TableName, partitions []*catalog.Partition) []*catalog.Partition {
	named := make([]*catalog.Partition, len(partitions))
	for i, p := range partitions {
		named[i] = new(*p)
		named[i].Database, named[i].Table = table.Database, table.Table
	}
	return named
}
