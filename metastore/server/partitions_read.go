package server

import (
	"slices"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
)

type (
	partitionList    = store.List[*catalog.Partition]
	encodedPartition = wire.Encoded[catalog.Partition]
)

// A selector is the arguments of a call that picks partitions. Most kinds serve both for partitions and
// for their names.
type selector interface {
	selection() (picked, error)
}

type picked struct {
	table     catalog.TableName
	selection store.Selection
	limit     int
}

func partitions[A selector](c *call, args *A) (*partitionList, error) {
	p, err := (*args).selection()
	if err != nil {
		return nil, err
	}
	return c.store.Partitions(c.ctx, p.table, p.selection, p.limit)
}

func partitionNames[A selector](c *call, args *A) (*store.List[string], error) {
	p, err := (*args).selection()
	if err != nil {
		return nil, err
	}
	return c.store.PartitionNames(c.ctx, p.table, p.selection, p.limit)
}

// certain wraps the result of an expression. Its second field says that no partition's match is in doubt.
var certain = envelope{wrapped.head, append(wire.AppendField(nil, 2, new(false)), thrift.STOP, thrift.STOP)}

func partitionReadMethods() []method {
	get, all := api.GetPartition, api.GetPartitions
	return []method{
		returning(get, getPartition),
		returning(get.Twin("get_partition_with_auth"), getPartition),
		returning(get.Twin("get_partition_req"), request(func(c *call, q *specRequest) (api.Response[encodedPartition], error) {
			return response(c.store.Partition(c.ctx, tableName(q.Catalog, q.Database, q.Table), store.WithValues(q.Values)))
		})),
		returning(get.Twin("get_partition_by_name"), func(c *call, a *partitionNameArgs) (encodedPartition, error) {
			return c.store.Partition(c.ctx, tableName("", a.Database, a.Table), store.WithName(a.Name))
		}),

		listing(all, bare, partitions[limitArgs]),
		listing(all.Twin("get_partitions_with_auth"), bare, partitions[limitArgs]),
		listing(all.Twin("get_partitions_req"), wrapped, request(partitions[limitRequest])),
		listing(api.GetPartitionNames, bare, partitionNames[namesLimitArgs]),
		listing(all.Twin("fetch_partition_names_req"), bare, request(func(c *call, q *limitRequest) (*store.List[string], error) {
			return partitionNames(c, &namesLimitArgs{Database: databaseName(q.Catalog, q.Database), Table: q.Table, Max: q.Max})
		})),

		listing(get.Twin("get_partitions_ps"), bare, partitions[specArgs]),
		listing(all.Twin("get_partitions_ps_with_auth"), bare, partitions[specArgs]),
		listing(get.Twin("get_partitions_ps_with_auth_req"), wrapped, request(partitions[specRequest])),
		listing(get.Twin("get_partition_names_ps"), bare, partitionNames[specArgs]),
		listing(get.Twin("get_partition_names_ps_req"), wrapped, request(partitionNames[specRequest])),

		listing(api.GetPartitionsByNames, bare, partitions[namesArgs]),
		replying(get.Twin("get_partitions_by_names_req"), request(partitionsByNamesReq)),

		listing(api.GetPartitionsByFilter, bare, partitions[filterArgs]),
		listing(get.Twin("get_partitions_by_filter_req"), bare, request(partitions[filterRequest])),
		returning(get.Twin("get_num_partitions_by_filter"), func(c *call, a *filterArgs) (int32, error) {
			count, err := c.store.CountPartitions(c.ctx, tableName("", a.Database, a.Table), store.Filtered(a.Filter))
			return int32(count), err
		}),
		listing(get.Twin("get_partitions_by_expr"), certain, request(partitions[expressionRequest])),
		listing(get.Twin("get_partition_names_req"), bare, request(partitionNames[namesExpressionRequest])),
		returning(get.Twin("get_partition_values"), request(partitionValues)),

		returning(api.New("partition_name_to_vals", api.Meta), request(func(_ *call, name *string) ([]string, error) {
			_, values, err := splitPartitionName(*name)
			return values, err
		})),
		returning(api.New("partition_name_to_spec", api.Meta), request(partitionNameToSpec)),
		returning(api.New("partition_name_has_valid_characters", api.Meta), func(*call, *api.Void) (bool, error) { return true, nil }),
	}
}

func getPartition(c *call, a *api.ListArgs) (encodedPartition, error) {
	return c.store.Partition(c.ctx, tableName("", a.Database, a.Table), store.WithValues(a.List))
}

type partitionNameArgs struct {
	Database, Table, Name string
	DeleteData            bool
}

type limitArgs api.LimitArgs

func (a limitArgs) selection() (picked, error) {
	return picked{table: tableName("", a.Database, a.Table), limit: limit(a.Max)}, nil
}

// namesLimitArgs is the one kind in which a limit of 0 means all.
type namesLimitArgs api.LimitArgs

func (a namesLimitArgs) selection() (picked, error) {
	if limit(a.Max) == 0 {
		a.Max = nil
	}
	return limitArgs(a).selection()
}

type limitRequest struct {
	Catalog, Database, Table string
	Max                      *int16
}

func (q limitRequest) selection() (picked, error) {
	return picked{table: tableName(q.Catalog, q.Database, q.Table), limit: limit(q.Max)}, nil
}

type specArgs struct {
	Database, Table string
	Values          []string
	Max             *int16
}

func (a specArgs) selection() (picked, error) {
	return picked{tableName("", a.Database, a.Table), store.Matching(a.Values), limit(a.Max)}, nil
}

type specRequest struct {
	Catalog, Database, Table string
	Values                   []string
	Max                      *int16
	Names                    []string `thrift:"13"`
}

// Hive 4's client also lists all partitions with this request, by sending no values.
func (q specRequest) selection() (picked, error) {
	p := picked{table: tableName(q.Catalog, q.Database, q.Table), limit: limit(q.Max)}
	if q.Names != nil {
		p.selection = store.Named(q.Names)
	} else if q.Values != nil {
		p.selection = store.Matching(q.Values)
	}
	return p, nil
}

type namesArgs api.ListArgs

func (a namesArgs) selection() (picked, error) {
	return picked{tableName("", a.Database, a.Table), store.Named(a.List), -1}, nil
}

type filterArgs api.FilterArgs

func (a filterArgs) selection() (picked, error) {
	return picked{tableName("", a.Database, a.Table), store.Filtered(a.Filter), limit(a.Max)}, nil
}

type filterRequest struct {
	Catalog, Database, Table, Filter string
	Max                              *int16
}

func (q filterRequest) selection() (picked, error) {
	return picked{tableName(q.Catalog, q.Database, q.Table), store.Filtered(q.Filter), limit(q.Max)}, nil
}

type expressionRequest struct {
	Database, Table string
	Expression      []byte
	Max             *int16 `thrift:"5"`
	Catalog         string
	Order           string
}

func (q expressionRequest) selection() (picked, error) {
	if q.Order != "" {
		return picked{}, catalog.Errorf(catalog.ErrMeta, "skep lists partitions only in order of name")
	}
	return picked{tableName(q.Catalog, q.Database, q.Table), store.ByExpression(q.Expression), limit(q.Max)}, nil
}

// namesExpressionRequest is the one kind that has a mark for "no expression".
type namesExpressionRequest expressionRequest

func (q namesExpressionRequest) selection() (picked, error) {
	p, err := expressionRequest(q).selection()
	if string(q.Expression) == "\xff" {
		p.selection = store.Selection{}
	}
	return p, err
}

type partitionValuesRequest struct {
	Database, Table string
	Keys            []catalog.Column
	Distinct        *bool
	Filter          string
	Ascending       *bool `thrift:"7"`
	Max             *int64
	Catalog         string
}

type valuesRow = api.Response[[]string]

func partitionValues(c *call, q *partitionValuesRequest) (result api.Response[[]valuesRow], err error) {
	names, err := store.Collect(c.store.PartitionNames(c.ctx, tableName(q.Catalog, q.Database, q.Table), store.Filtered(q.Filter), -1))
	if err != nil {
		return result, err
	}
	if q.Ascending != nil && !*q.Ascending {
		slices.Reverse(names)
	}
	seen := map[string]bool{}
	for _, name := range names {
		spec, err := partitionNameToSpec(c, &name)
		if err != nil || len(result.Value) == limit(q.Max) && *q.Max > 0 {
			return result, err
		}
		row := make([]string, len(q.Keys))
		for i, key := range q.Keys {
			var ok bool
			if row[i], ok = spec[catalog.FoldName(key.Name)]; !ok {
				return result, catalog.Errorf(catalog.ErrMeta, "%s is not a partition key", key.Name)
			}
		}
		if joined := strings.Join(row, "\x00"); !seen[joined] || q.Distinct != nil && !*q.Distinct {
			seen[joined], result.Value = true, append(result.Value, valuesRow{Value: row})
		}
	}
	return result, nil
}

func splitPartitionName(name string) (keys, values []string, err error) {
	if name == "" {
		return nil, nil, nil
	}
	return catalog.ParsePartitionName(name)
}

func partitionNameToSpec(_ *call, name *string) (map[string]string, error) {
	keys, values, err := splitPartitionName(*name)
	spec := make(map[string]string, len(keys))
	for i, key := range keys {
		spec[key] = values[i]
	}
	return spec, err
}
