// Package catalog is the metastore's model and Hive's rules for it: names, types and locations.
//
// The structs are Hive's own, field for field, so they travel over Thrift as they are. An empty string
// or nil slice is sent as unset. Each struct's [Extra] keeps what was received beyond that, so read,
// change and write back loses nothing.
package catalog

import (
	"strings"

	"github.com/skep-lake/skep/internal/wire"
)

// Extra holds the fields of a struct that skep does not know, and which of its empty fields were set.
// Leave it as it came: what is inside may change.
type Extra = wire.Extra

// Names that every metastore has.
const (
	DefaultCatalog  = "hive"
	DefaultDatabase = "default"
)

// Values of [Table.Type].
const (
	ManagedTable     = "MANAGED_TABLE"
	ExternalTable    = "EXTERNAL_TABLE"
	VirtualView      = "VIRTUAL_VIEW"
	MaterializedView = "MATERIALIZED_VIEW"
)

// Parameters that the metastore itself reads or writes.
const (
	ParamExternal    = "EXTERNAL"
	ParamComment     = "comment"
	ParamLastDDLTime = "transient_lastDdlTime"
	ParamNumFiles    = "numFiles"
	ParamTotalSize   = "totalSize"
)

// ParamSyncedCommit is the parameter in which a sync records the last Hudi commit that an entry reflects.
const ParamSyncedCommit = "last_commit_time_sync"

// PrincipalType says what kind of name an owner or grantee is. Zero is unset.
type PrincipalType int32

// The kinds of principal.
const (
	PrincipalUser PrincipalType = iota + 1
	PrincipalRole
	PrincipalGroup
)

// Database is a namespace of tables.
type Database struct {
	Name        string
	Description string
	Location    string
	Parameters  map[string]string
	Privileges  *PrivilegeSet
	Owner       string
	OwnerType   PrincipalType `thrift:",optional"`
	Catalog     string
	CreateTime  int32 `thrift:",optional"`
	Extra       Extra
}

// Table is a table or a view. Times are seconds since 1970.
type Table struct {
	Name             string
	Database         string
	Owner            string
	CreateTime       int32
	LastAccessTime   int32
	Retention        int32
	Storage          *StorageDescriptor
	PartitionKeys    []Column
	Parameters       map[string]string
	ViewOriginalText string
	ViewExpandedText string
	Type             string
	Privileges       *PrivilegeSet
	Temporary        *bool
	RewriteEnabled   *bool
	Catalog          string        `thrift:"17"`
	OwnerType        PrincipalType `thrift:",optional"`
	// Statistics comes with a table that was asked for with them. It is not stored with it.
	Statistics *Statistics `thrift:"21"`
	Extra      Extra
}

// TableName returns the table's name with its database.
func (t *Table) TableName() TableName { return TableName{Database: t.Database, Table: t.Name} }

// Location returns the table's directory, or "" if it has none.
func (t *Table) Location() string { return t.Storage.location() }

// IsExternal reports whether the table is marked external, by type or by parameter.
func (t *Table) IsExternal() bool {
	return t.Type == ExternalTable || strings.EqualFold(t.Parameters[ParamExternal], "true")
}

// IsView reports whether the table is a view without files of its own.
func (t *Table) IsView() bool { return t.Type == VirtualView }

// Partition is the part of a table that has one value for each partition key.
type Partition struct {
	Values         []string
	Database       string
	Table          string
	CreateTime     int32
	LastAccessTime int32
	Storage        *StorageDescriptor
	Parameters     map[string]string
	Privileges     *PrivilegeSet
	Catalog        string
	// Statistics is as in [Table].
	Statistics *Statistics `thrift:"12"`
	Extra      Extra
}

// Location returns the partition's directory, or "" if it has none.
func (p *Partition) Location() string { return p.Storage.location() }

// Column is a column or a partition key: Hive's FieldSchema.
type Column struct {
	Name    string
	Type    string
	Comment string
	Extra   Extra
}

// NewColumn returns a column whose comment is sent even when it is empty.
func NewColumn(name, typ, comment string) Column {
	c := Column{Name: name, Type: typ, Comment: comment}
	if comment == "" {
		c.Extra.Keep(3)
	}
	return c
}

// StorageDescriptor says where the files of a table or partition are and how to read them.
type StorageDescriptor struct {
	Columns                []Column `thrift:",repeats"`
	Location               string
	InputFormat            string
	OutputFormat           string
	Compressed             bool
	NumBuckets             int32
	SerDe                  *SerDe
	BucketColumns          []string
	SortColumns            []SortColumn
	Parameters             map[string]string
	Skew                   *Skew
	StoredAsSubDirectories *bool
	Extra                  Extra
}

func (s *StorageDescriptor) location() string {
	if s == nil {
		return ""
	}
	return s.Location
}

// SerDe names the Java class that turns a file's records into rows.
type SerDe struct {
	Name       string
	Library    string
	Parameters map[string]string
	Extra      Extra
}

// SortColumn is one column of a bucket's order.
type SortColumn struct {
	Name string
	// Order is 1 for ascending and 0 for descending.
	Order int32
	Extra Extra
}

// Skew lists the values that are frequent enough to be stored apart.
type Skew struct {
	Columns   []string       `thrift:",required"`
	Values    [][]string     `thrift:",required"`
	Locations []SkewLocation `thrift:",required,map"`
	Extra     Extra
}

// SkewLocation is the directory of one skewed value.
type SkewLocation struct {
	Values   []string
	Location string
}

// PrivilegeSet holds grants by the name of their grantee.
type PrivilegeSet struct {
	Users  map[string][]Grant
	Groups map[string][]Grant
	Roles  map[string][]Grant
}

// Grant is one privilege and who gave it.
type Grant struct {
	Privilege   string
	CreateTime  int32
	Grantor     string
	GrantorType PrincipalType `thrift:",optional"`
	GrantOption bool
}

// TableSummary is what a listing shows of a table: Hive's TableMeta.
type TableSummary struct {
	Database string `thrift:",required"`
	Name     string `thrift:",required"`
	Type     string `thrift:",required"`
	Comment  *string
	Catalog  string
	Owner    string
}

// Event is one entry of the notification log.
type Event struct {
	ID       int64
	Time     int32
	Type     string `thrift:",required"`
	Database string
	Table    string
	// Message is Hive's JSON for the change.
	Message string `thrift:",required"`
	Format  string
	Catalog string
}

// AlterOptions qualifies the alteration of a table.
type AlterOptions struct {
	// Cascade gives the partitions the table's new columns.
	Cascade bool
	// KeepStats stops the metastore from counting the table's files again.
	KeepStats bool
	// If ExpectedKey is set, the alteration fails with [ErrConflict] unless that parameter now has
	// ExpectedValue. Hive ignores the condition before 2.3.10 and in 3.1.
	ExpectedKey, ExpectedValue string
	// If ExpectedFingerprint is set, the alteration fails with [ErrConflict] unless it is the table's
	// [Table.Fingerprint]. Only skep knows this condition.
	ExpectedFingerprint string
}

// DropOptions qualifies a drop.
type DropOptions struct {
	// DeleteData also deletes the files, except those of external tables.
	DeleteData bool
	// IfExists makes it no error that the object is missing.
	IfExists bool
	// Cascade drops a database with all that it holds.
	Cascade bool
	// ExpectedFingerprint, if set, makes a drop of partitions fail with ErrConflict unless their table
	// has that [Table.Fingerprint]. Hive ignores it.
	ExpectedFingerprint string
}
