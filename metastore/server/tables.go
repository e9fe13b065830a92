package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore/internal/api"
)

type tableRequest struct{ Catalog, Database, Table string }

type tableNamesArgs struct {
	Database string
	Pattern  *string
	Type     string
}

type tableFilterArgs struct {
	Database string
	Filter   *string
	Max      *int16
}

type createTableArgs struct {
	Table *catalog.Table
	Env   api.EnvironmentContext
}

type alterTableRequest struct {
	Catalog, Database, Table string
	New                      *catalog.Table
	Env                      api.EnvironmentContext
	ExpectedKey              string `thrift:"10"`
	ExpectedValue            string
}

type cascadeArgs struct {
	Database, Table string
	New             *catalog.Table
	Cascade         bool
}

type dropTableRequest struct {
	Catalog, Database, Table string
	DeleteData               bool
}

type truncateArgs struct {
	Database, Table string
	Partitions      []string
}

func tableMethods() []method {
	getFields := api.New("get_fields", api.Meta, api.UnknownTable, api.UnknownDB)
	truncate := api.New("truncate_table", api.Meta)
	return []method{
		listing(api.GetAllTables, bare, tableNames),
		listing(api.GetAllTables.Twin("get_tables"), bare, tableNames),
		listing(api.GetAllTables.Twin("get_tables_by_type"), bare, tableNames),
		listing(api.New("get_table_names_by_filter", api.Meta, api.InvalidOperation, api.UnknownDB), bare, filterTableNames),
		listing(api.GetTableMeta, bare, func(c *call, a *api.TableMetaArgs) (*store.List[catalog.TableSummary], error) {
			return c.store.TableSummaries(c.ctx, databasePattern("", a.DatabasePattern), pattern(a.TablePattern), a.Types)
		}),

		returning(api.GetTable, getTable),
		returning(api.GetTableReq, request(getTableReq)),
		listing(api.GetTableObjects, bare, getTables),
		listing(api.GetTableObjectsReq, wrapped, request(getTables)),

		returning(getFields, columns(false)),
		returning(getFields.Twin("get_fields_with_environment_context"), columns(false)),
		returning(getFields.Twin("get_fields_req"), request(columnsReq(false))),
		returning(getFields.Twin("get_schema"), columns(true)),
		returning(getFields.Twin("get_schema_with_environment_context"), columns(true)),
		returning(getFields.Twin("get_schema_req"), request(columnsReq(true))),

		void(api.CreateTable, createTable),
		void(api.CreateTable.Twin("create_table_with_environment_context"), createTable),
		// Hive 4 asks how the server would change a table before it runs CREATE TABLE AS. skep would not.
		returning(api.CreateTable.Twin("translate_table_dryrun"), request(func(_ *call, q *createTableArgs) (*catalog.Table, error) {
			return q.Table, nil
		})),

		void(api.AlterTable, alterTable),
		void(api.AlterTable.Twin("alter_table"), alterTable),
		void(api.AlterTable.Twin("alter_table_with_cascade"), func(c *call, a *cascadeArgs) error {
			return c.alterTable(tableName("", a.Database, a.Table), a.New, catalog.AlterOptions{Cascade: a.Cascade})
		}),
		returning(api.AlterTable.Twin("alter_table_req"), request(alterTableReq)),

		void(api.DropTable, dropTable),
		void(api.DropTable.Twin("drop_table_with_environment_context"), dropTable),
		void(api.DropTable.Twin("drop_table_req"), voidRequest(func(c *call, q *dropTableRequest) error {
			return dropTable(c, &api.DropTableArgs{Database: databaseName(q.Catalog, q.Database), Table: q.Table, DeleteData: q.DeleteData})
		})),
		void(truncate, truncateTable),
		returning(truncate.Twin("truncate_table_req"), request(func(c *call, q *truncateArgs) (api.Void, error) {
			return api.Void{}, truncateTable(c, q)
		})),
	}
}

func tableNames(c *call, a *tableNamesArgs) (*store.List[string], error) {
	return c.store.TableNames(c.ctx, databaseName("", a.Database), pattern(a.Pattern), a.Type)
}

func filterTableNames(c *call, a *tableFilterArgs) (*store.List[string], error) {
	database := databaseName("", a.Database)
	if database == "" {
		return nil, catalog.Errorf(catalog.ErrUnknownDatabase, "DB name is null or empty")
	}
	if a.Filter == nil {
		return nil, catalog.Errorf(catalog.ErrInvalidOperation, "%s cannot apply null filter", database)
	}
	return c.store.FilterTableNames(c.ctx, database, *a.Filter, limit(a.Max))
}

func getTable(c *call, a *api.TableArgs) (wire.Encoded[catalog.Table], error) {
	return c.store.Table(c.ctx, tableName(a.Catalog, a.Database, a.Table))
}

func getTables(c *call, a *api.TablesArgs) (tables *store.List[*catalog.Table], err error) {
	database := databaseName(a.Catalog, a.Database)
	switch {
	case a.Names == nil && a.Pattern == nil:
		return nil, catalog.Errorf(catalog.ErrInvalidOperation, "%s cannot find null tables", database)
	case a.Pattern != nil && len(a.Names) == 0:
		tables, err = c.store.TablesMatching(c.ctx, database, *a.Pattern)
	default:
		seen := make(map[string]bool, len(a.Names))
		names := a.Names[:0]
		for _, name := range a.Names {
			if name = catalog.FoldName(name); !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
		tables, err = c.store.Tables(c.ctx, database, names, pattern(a.Pattern))
	}
	if err == nil && tables.Len() == 0 {
		if _, err = c.store.Database(c.ctx, database); err != nil {
			tables.Close()
		}
	}
	if errors.Is(err, catalog.ErrNotFound) {
		err = catalog.Errorf(catalog.ErrUnknownDatabase, "Could not find database %s", database)
	}
	return tables, err
}

func columns(withKeys bool) func(*call, *api.TableArgs) ([]catalog.Column, error) {
	return func(c *call, a *api.TableArgs) ([]catalog.Column, error) {
		columns, keys, err := c.service.Columns(c.ctx, tableName(a.Catalog, a.Database, a.Table))
		if withKeys {
			columns = slices.Concat(columns, keys)
		}
		return columns, err
	}
}

func columnsReq(withKeys bool) func(*call, *tableRequest) (api.Response[[]catalog.Column], error) {
	return func(c *call, q *tableRequest) (api.Response[[]catalog.Column], error) {
		return response(columns(withKeys)(c, &api.TableArgs{Catalog: q.Catalog, Database: q.Database, Table: q.Table}))
	}
}

// localTable takes the catalog off the name of a table that a client sent.
func localTable(t *catalog.Table) (*catalog.Table, error) {
	if t == nil {
		return nil, catalog.Errorf(catalog.ErrMeta, "no table was sent")
	}
	t.Database = databaseName(t.Catalog, t.Database)
	return t, nil
}

func createTable(c *call, a *createTableArgs) error {
	t, err := localTable(a.Table)
	if err != nil {
		return err
	}
	return c.service.CreateTable(c.ctx, t)
}

func alterOptions(env api.EnvironmentContext) catalog.AlterOptions {
	return catalog.AlterOptions{
		Cascade:       strings.EqualFold(env.Properties[api.EnvCascade], "true"),
		KeepStats:     strings.EqualFold(env.Properties[api.EnvKeepStats], "true"),
		ExpectedKey:   env.Properties[api.EnvExpectedKey],
		ExpectedValue: env.Properties[api.EnvExpectedValue],

		ExpectedFingerprint: env.Properties[api.EnvFingerprint],
	}
}

func (c *call) alterTable(name catalog.TableName, sent *catalog.Table, opts catalog.AlterOptions) error {
	t, err := localTable(sent)
	if err != nil {
		return err
	}
	return c.service.AlterTable(c.ctx, name, t, opts)
}

func alterTable(c *call, a *api.AlterTableArgs) error {
	return c.alterTable(tableName("", a.Database, a.Table), a.New, alterOptions(a.Env))
}

func alterTableReq(c *call, q *alterTableRequest) (api.Void, error) {
	opts := alterOptions(q.Env)
	if q.ExpectedKey != "" {
		opts.ExpectedKey, opts.ExpectedValue = q.ExpectedKey, q.ExpectedValue
	}
	return api.Void{}, c.alterTable(tableName(q.Catalog, q.Database, q.Table), q.New, opts)
}

func dropTable(c *call, a *api.DropTableArgs) error {
	return c.service.DropTable(c.ctx, tableName("", a.Database, a.Table), catalog.DropOptions{DeleteData: a.DeleteData})
}

func truncateTable(c *call, a *truncateArgs) error {
	return c.service.TruncateTable(c.ctx, tableName("", a.Database, a.Table), a.Partitions)
}
