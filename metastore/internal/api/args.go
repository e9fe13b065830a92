package api

import "github.com/skep-lake/skep/catalog"

// AlterDatabaseArgs is also Hive 4's AlterDatabaseRequest.
type AlterDatabaseArgs struct {
	Name     string
	Database catalog.Database
}

// DropDatabaseArgs are the arguments of drop_database.
type DropDatabaseArgs struct {
	Name                string
	DeleteData, Cascade bool
}

// TableMetaArgs are the arguments of get_table_meta.
type TableMetaArgs struct {
	DatabasePattern, TablePattern *string
	Types                         []string `thrift:",required"`
}

// TableArgs names a table. With Catalog it is also GetTableRequest.
type TableArgs struct {
	Database, Table string `thrift:",required"`
	Catalog         string `thrift:"4"`
}

// TablesArgs names tables. With its later fields it is also GetTablesRequest.
type TablesArgs struct {
	Database string `thrift:",required"`
	Names    []string
	Catalog  string  `thrift:"4"`
	Pattern  *string `thrift:"8"`
}

// AlterTableArgs are the arguments of alter_table, with or without an environment context.
type AlterTableArgs struct {
	Database, Table string
	New             *catalog.Table
	Env             EnvironmentContext
}

// DropTableArgs are the arguments of drop_table.
type DropTableArgs struct {
	Database, Table string
	DeleteData      bool
}

// ListArgs names a table and a list: partition values or names.
type ListArgs struct {
	Database, Table string
	List            []string `thrift:",required"`
}

// LimitArgs names a table and the most partitions to return. Unset or negative means all.
type LimitArgs struct {
	Database, Table string
	Max             *int16
}

// FilterArgs are the arguments of get_partitions_by_filter.
type FilterArgs struct {
	Database, Table string
	Filter          string `thrift:",required"`
	Max             *int16
}

// AddPartitionsRequest is the argument of add_partitions_req.
type AddPartitionsRequest struct {
	Database, Table string               `thrift:",required"`
	Partitions      []*catalog.Partition `thrift:",required"`
	IfNotExists     bool
	NeedResult      *bool
	Catalog         string
	// Columns, from Hive 4, stands in for the columns that the partitions leave out.
	Columns []catalog.Column `thrift:"9"`
}

// AlterPartitionsArgs are the arguments of alter_partitions.
type AlterPartitionsArgs struct {
	Database, Table string
	Partitions      []*catalog.Partition `thrift:",required"`
	Env             EnvironmentContext
}

// DropPartitionsRequest is the argument of drop_partitions_req.
type DropPartitionsRequest struct {
	Database, Table string `thrift:",required"`
	Parts           PartsSpec
	DeleteData      bool
	IfExists        bool                // false if left out, although generated code takes true for its default
	Env             *EnvironmentContext `thrift:"7"`
	NeedResult      *bool
	Catalog         string
}

// PartsSpec is a union: partitions by name, or by Hive's serialized expressions.
type PartsSpec struct {
	Names       []string
	Expressions []struct{ Bytes []byte }
}

// EventsRequest is the argument of get_next_notification.
type EventsRequest struct {
	After     int64
	Max       int32 `thrift:",optional"`
	SkipTypes []string
	Catalog   string
	Database  string
	Tables    []string
	Types     []string
}
