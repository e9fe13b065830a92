package server

import (
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
)

type appendRequest struct {
	Catalog, Database, Table, Name string
	Values                         []string
}

type alterPartitionArgs struct {
	Database, Table string
	Partition       catalog.Partition
	Env             api.EnvironmentContext
}

type alterPartitionsRequest struct {
	Catalog, Database, Table string
	Partitions               []*catalog.Partition
	Env                      api.EnvironmentContext
	Columns                  []catalog.Column `thrift:"9"`
}

type renamePartitionArgs struct {
	Database, Table string
	Values          []string
	New             catalog.Partition
}

type renamePartitionRequest struct {
	Catalog, Database, Table string
	Values                   []string
	New                      catalog.Partition
}

type dropPartitionArgs struct {
	Database, Table string
	Values          []string
	DeleteData      bool
}

type dropPartitionRequest struct {
	Catalog, Database, Table, Name string
	Values                         []string
	DeleteData                     bool
}

type exchangeArgs struct {
	Spec                                                     map[string]string
	SourceDatabase, SourceTable, TargetDatabase, TargetTable string
}

func partitionWriteMethods() []method {
	add, alter, drop := api.AddPartitionsReq, api.AlterPartitions, api.DropPartitionsReq
	exchange := api.New("exchange_partitions", api.Meta, api.NoSuchObject, api.InvalidObject, api.InvalidInput)
	return []method{
		returning(add.Twin("add_partition"), request(addPartition)),
		returning(add.Twin("add_partition_with_environment_context"), request(addPartition)),
		returning(add.Twin("add_partitions"), request(addPartitions)),
		replying(add, request(addPartitionsReq)),

		returning(add.Twin("append_partition"), appendPartition),
		returning(add.Twin("append_partition_with_environment_context"), appendPartition),
		returning(add.Twin("append_partition_by_name"), appendPartitionByName),
		returning(add.Twin("append_partition_by_name_with_environment_context"), appendPartitionByName),
		returning(add.Twin("append_partition_req"), request(appendPartitionReq)),

		void(alter.Twin("alter_partition"), alterPartition),
		void(alter.Twin("alter_partition_with_environment_context"), alterPartition),
		void(alter, alterPartitions),
		void(alter.Twin("alter_partitions_with_environment_context"), alterPartitions),
		returning(alter.Twin("alter_partitions_req"), request(func(c *call, q *alterPartitionsRequest) (api.Void, error) {
			fillColumns(q.Partitions, q.Columns)
			return api.Void{}, c.service.AlterPartitionsWith(c.ctx, tableName(q.Catalog, q.Database, q.Table), q.Partitions, alterOptions(q.Env))
		})),
		void(alter.Twin("rename_partition"), func(c *call, a *renamePartitionArgs) error {
			if len(a.Values) == 0 { // Hive takes this for a plain alteration
				return alterPartition(c, &alterPartitionArgs{Database: a.Database, Table: a.Table, Partition: a.New})
			}
			return c.service.RenamePartition(c.ctx, tableName("", a.Database, a.Table), a.Values, &a.New)
		}),
		returning(alter.Twin("rename_partition_req"), request(func(c *call, q *renamePartitionRequest) (api.Void, error) {
			return api.Void{}, c.service.RenamePartition(c.ctx, tableName(q.Catalog, q.Database, q.Table), q.Values, &q.New)
		})),

		returning(drop.Twin("drop_partition"), dropPartition),
		returning(drop.Twin("drop_partition_with_environment_context"), dropPartition),
		returning(drop.Twin("drop_partition_by_name"), dropPartitionByName),
		returning(drop.Twin("drop_partition_by_name_with_environment_context"), dropPartitionByName),
		returning(drop.Twin("drop_partition_req"), request(dropPartitionReq)),
		replying(drop, request(dropPartitions)),

		listing(exchange, bare, exchangePartitions),
		// Hive answers with an empty partition, whatever was moved.
		returning(exchange.Twin("exchange_partition"), func(c *call, a *exchangeArgs) (catalog.Partition, error) {
			moved, err := exchangePartitions(c, a)
			moved.Close()
			return catalog.Partition{}, err
		}),
	}
}

// resultOf is a struct that has no list unless one was wanted, as it is by default.
func resultOf(wanted *bool, table catalog.TableName, partitions []*store.Partition, err error) (reply, error) {
	if err != nil || wanted != nil && !*wanted {
		return reply{head: append(wire.AppendField(nil, 0, &api.Void{}), thrift.STOP)}, err
	}
	return wrapped.around(store.ListOf(table, partitions))
}

// fillColumns restores the columns that Hive 4's client may send once for all.
func fillColumns(partitions []*catalog.Partition, columns []catalog.Column) {
	for _, p := range partitions {
		if columns != nil && p.Storage != nil && len(p.Storage.Columns) == 0 {
			p.Storage.Columns = columns
		}
	}
}

func tableOf(p *catalog.Partition) catalog.TableName {
	return tableName(p.Catalog, p.Database, p.Table)
}

func (c *call) addPartitions(table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) ([]*store.Partition, error) {
	for _, p := range partitions {
		if tableOf(p) != table {
			return nil, catalog.Errorf(catalog.ErrMeta, "Partition does not belong to target table %s: %q of %s", table, p.Values, tableOf(p))
		}
	}
	return c.service.AddPartitions(c.ctx, table, partitions, ifNotExists)
}

func addPartition(c *call, p *catalog.Partition) (encodedPartition, error) {
	added, err := c.addPartitions(tableOf(p), []*catalog.Partition{p}, false)
	if err != nil {
		return "", err
	}
	return added[0].Encoded(tableOf(p)), nil
}

func addPartitions(c *call, partitions *[]*catalog.Partition) (int32, error) {
	if len(*partitions) == 0 {
		return 0, nil
	}
	added, err := c.addPartitions(tableOf((*partitions)[0]), *partitions, false)
	return int32(len(added)), err
}

func addPartitionsReq(c *call, q *api.AddPartitionsRequest) (reply, error) {
	if len(q.Partitions) == 0 {
		return resultOf(new(false), catalog.TableName{}, nil, nil)
	}
	fillColumns(q.Partitions, q.Columns)
	table := tableName(q.Catalog, q.Database, q.Table)
	added, err := c.addPartitions(table, q.Partitions, q.IfNotExists)
	return resultOf(q.NeedResult, table, added, err)
}

func appendPartition(c *call, a *api.ListArgs) (encodedPartition, error) {
	return appendPartitionReq(c, &appendRequest{Database: a.Database, Table: a.Table, Values: a.List})
}

func appendPartitionByName(c *call, a *partitionNameArgs) (encodedPartition, error) {
	return appendPartitionReq(c, &appendRequest{Database: a.Database, Table: a.Table, Name: a.Name})
}

func appendPartitionReq(c *call, q *appendRequest) (encodedPartition, error) {
	table := tableName(q.Catalog, q.Database, q.Table)
	added, err := c.service.AppendPartition(c.ctx, table, func(keys []catalog.Column) ([]string, error) {
		if q.Name == "" {
			return q.Values, nil
		}
		return catalog.PartitionValues(keys, q.Name)
	})
	if err != nil {
		return "", err
	}
	return added.Encoded(table), nil
}

func alterPartition(c *call, a *alterPartitionArgs) error {
	return alterPartitions(c, &api.AlterPartitionsArgs{Database: a.Database, Table: a.Table, Partitions: []*catalog.Partition{&a.Partition}, Env: a.Env})
}

func alterPartitions(c *call, a *api.AlterPartitionsArgs) error {
	return c.service.AlterPartitionsWith(c.ctx, tableName("", a.Database, a.Table), a.Partitions, alterOptions(a.Env))
}

func dropPartition(c *call, a *dropPartitionArgs) (bool, error) {
	return dropPartitionReq(c, &dropPartitionRequest{Database: a.Database, Table: a.Table, Values: a.Values, DeleteData: a.DeleteData})
}

func dropPartitionByName(c *call, a *partitionNameArgs) (bool, error) {
	return dropPartitionReq(c, &dropPartitionRequest{Database: a.Database, Table: a.Table, Name: a.Name, DeleteData: a.DeleteData})
}

func dropPartitionReq(c *call, q *dropPartitionRequest) (bool, error) {
	selection := store.WithValues(q.Values)
	if len(q.Values) == 0 && q.Name != "" {
		selection = store.WithName(q.Name)
	}
	_, err := c.service.DropSelected(c.ctx, tableName(q.Catalog, q.Database, q.Table), catalog.DropOptions{DeleteData: q.DeleteData}, selection)
	return true, err
}

func dropPartitions(c *call, q *api.DropPartitionsRequest) (reply, error) {
	table := tableName(q.Catalog, q.Database, q.Table)
	opts := catalog.DropOptions{DeleteData: q.DeleteData, IfExists: q.IfExists}
	if q.Env != nil {
		opts.ExpectedFingerprint = q.Env.Properties[api.EnvFingerprint]
	}
	if q.Parts.Names != nil {
		dropped, err := c.service.DropPartitions(c.ctx, table, q.Parts.Names, opts)
		return resultOf(q.NeedResult, table, dropped, err)
	}
	if q.Parts.Expressions == nil {
		return reply{}, catalog.Errorf(catalog.ErrMeta, "Partition spec is not set")
	}
	selections := make([]store.Selection, len(q.Parts.Expressions))
	for i, expression := range q.Parts.Expressions {
		selections[i] = store.ByExpression(expression.Bytes)
	}
	dropped, err := c.service.DropSelected(c.ctx, table, opts, selections...)
	return resultOf(q.NeedResult, table, dropped, err)
}

func exchangePartitions(c *call, a *exchangeArgs) (*partitionList, error) {
	target := tableName("", a.TargetDatabase, a.TargetTable)
	moved, err := c.service.ExchangePartitions(c.ctx, tableName("", a.SourceDatabase, a.SourceTable), target, a.Spec)
	if err != nil {
		return nil, err
	}
	return store.ListOf(target, moved)
}
