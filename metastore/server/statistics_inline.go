package server

import (
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
)

// Hive 4's clients can ask for column statistics inside a table or partition.

type getTableRequest struct {
	Database, Table string
	Catalog         string `thrift:"4"`
	WithStatistics  bool   `thrift:"7"`
	Engine          string `thrift:"10"`
}

func getTableReq(c *call, q *getTableRequest) (result api.Response[wire.Encoded[catalog.Table]], err error) {
	name := tableName(q.Catalog, q.Database, q.Table)
	if !q.WithStatistics {
		return response(c.store.Table(c.ctx, name))
	}
	t, err := c.service.TableWithStatistics(c.ctx, name, q.Engine)
	if err != nil {
		return result, err
	}
	return response(wire.Encode(t), nil)
}

type namesRequest struct {
	Database, Table string
	Names           []string
	WithStatistics  bool
	Engine          string `thrift:"7"`
}

func partitionsByNamesReq(c *call, q *namesRequest) (reply, error) {
	name := tableName("", q.Database, q.Table)
	if !q.WithStatistics {
		return wrapped.around(c.store.Partitions(c.ctx, name, store.Named(q.Names), -1))
	}
	result, err := response(c.service.PartitionsWithStatistics(c.ctx, name, q.Names, q.Engine))
	return reply{head: append(wire.AppendField(nil, 0, &result), thrift.STOP)}, err
}
