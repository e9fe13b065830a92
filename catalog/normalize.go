package catalog

import (
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skep-lake/skep/internal/storage"
)

// Limits on a partition's identity. The first is Hive's; the second is what an index entry can hold.
const (
	MaxPartitionValueLength = 256
	MaxPartitionNameBytes   = 2400
)

// NormalLocation returns a location as the catalog stores it: with a scheme and without doubled or
// trailing slashes. The empty location stays empty.
func NormalLocation(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	l, err := storage.ParseLocation(text)
	if err != nil {
		return "", Errorf(ErrMeta, "%v", err)
	}
	// The server's working directory means nothing to a client.
	if l.IsLocal() && text[0] != '/' && !strings.HasPrefix(strings.ToLower(text), "file:/") {
		return "", Errorf(ErrMeta, "location %q is not absolute", text)
	}
	if l.Authority != "" {
		return strings.TrimSuffix(l.String(), "/"), nil
	}
	return l.String(), nil
}

// DatabaseLocation returns the default location of a database.
func DatabaseLocation(warehouse, name string) string { return JoinLocation(warehouse, name+".db") }

// TableLocation returns the default location of a table.
func TableLocation(databaseLocation, name string) string {
	return JoinLocation(databaseLocation, strings.ReplaceAll(name, "/", "-47-"))
}

// JoinLocation returns the location of a relative path, such as a partition's name.
func JoinLocation(location, path string) string {
	return strings.TrimSuffix(location, "/") + "/" + path
}

// Normalized returns a copy in the form that the catalog stores and returns.
func (db *Database) Normalized() (*Database, error) {
	n := *db
	n.Name, n.Catalog, n.Privileges = strings.ToLower(n.Name), DefaultCatalog, nil
	n.Parameters = orEmpty(n.Parameters)
	if n.OwnerType == 0 {
		n.OwnerType = PrincipalUser
	}
	var err error
	n.Location, err = NormalLocation(n.Location)
	return &n, err
}

// Normalized returns a copy in the form that the catalog stores and returns. The copy has its own
// parameters and storage descriptor.
func (t *Table) Normalized(now time.Time) (*Table, error) {
	n := *t
	n.Database, n.Name, n.Catalog = FoldName(n.Database), strings.ToLower(n.Name), DefaultCatalog
	n.Privileges, n.Statistics, n.Temporary = nil, nil, new(false)
	n.PartitionKeys = lowerColumns(n.PartitionKeys)
	n.Parameters = withDDLTime(n.Parameters, now)
	if n.RewriteEnabled == nil {
		n.RewriteEnabled = new(false)
	}
	switch {
	case n.Type == "" && n.ViewOriginalText != "":
		n.Type = VirtualView
	case n.Type == "" || n.Type == ManagedTable || n.Type == ExternalTable:
		if n.Type = ManagedTable; n.Parameters[ParamExternal] == "TRUE" {
			n.Type = ExternalTable
		}
	}
	if err := n.TableName().Check(); err != nil {
		return nil, err
	}
	if n.Storage == nil {
		return nil, Errorf(ErrMeta, "table %s has no storage descriptor", n.TableName())
	}
	if strings.EqualFold(n.Parameters["transactional"], "true") {
		return nil, Errorf(ErrMeta, "table %s is transactional, and skep does not support Hive ACID transactions", n.TableName())
	}
	for _, columns := range [][]Column{n.Storage.Columns, n.PartitionKeys} {
		if err := CheckColumnTypes(columns); err != nil {
			return nil, err
		}
	}
	var err error
	n.Storage, err = n.Storage.normalized()
	return &n, err
}

// Normalized returns a copy in the form that the catalog stores and returns, as a partition of t.
// The copy has its own parameters and storage descriptor.
func (p *Partition) Normalized(t *Table, now time.Time) (*Partition, error) {
	n := *p
	n.Database, n.Table, n.Catalog, n.Privileges, n.Statistics = t.Database, t.Name, DefaultCatalog, nil, nil
	n.Parameters = withDDLTime(n.Parameters, now)
	if err := CheckPartitionValues(t.PartitionKeys, n.Values); err != nil {
		return nil, err
	}
	for _, value := range n.Values {
		if len(value) > MaxPartitionValueLength && utf8.RuneCountInString(value) > MaxPartitionValueLength {
			return nil, Errorf(ErrMeta, "partition value %.40q... is longer than %d characters", value, MaxPartitionValueLength)
		}
		if !storable(value) {
			return nil, Errorf(ErrMeta, "partition value %q holds a NUL byte or is not UTF-8", value)
		}
	}
	var err error
	if n.Storage != nil {
		n.Storage, err = n.Storage.normalized()
	} else if !t.IsView() {
		err = Errorf(ErrMeta, "partition %q has no storage descriptor", n.Values)
	}
	return &n, err
}

// CheckPartitionValues refuses values that are not one for each key.
func CheckPartitionValues(keys []Column, values []string) error {
	if len(keys) == 0 || len(values) != len(keys) {
		return Errorf(ErrMeta, "Invalid partition key & values: the table has %d partition keys, and %d values were given", len(keys), len(values))
	}
	return nil
}

func (s *StorageDescriptor) normalized() (*StorageDescriptor, error) {
	n := *s
	n.Columns, n.Parameters = lowerColumns(n.Columns), orEmpty(n.Parameters)
	n.SerDe = &SerDe{}
	if s.SerDe != nil {
		*n.SerDe = *s.SerDe
	}
	n.SerDe.Parameters = orEmpty(n.SerDe.Parameters)
	if n.BucketColumns == nil {
		n.BucketColumns = []string{}
	}
	n.SortColumns = append([]SortColumn{}, n.SortColumns...)
	for i := range n.SortColumns {
		n.SortColumns[i].Name = strings.ToLower(n.SortColumns[i].Name)
	}
	if n.Skew == nil {
		n.Skew = &Skew{}
	}
	if n.StoredAsSubDirectories == nil {
		n.StoredAsSubDirectories = new(false)
	}
	var err error
	n.Location, err = NormalLocation(n.Location)
	return &n, err
}

// lowerColumns copies only if it must: a batch of partitions has many columns, all in lower case.
func lowerColumns(columns []Column) []Column {
	if columns == nil {
		return []Column{}
	}
	copied := false
	for i := range columns {
		if lower := strings.ToLower(columns[i].Name); lower != columns[i].Name {
			if !copied {
				columns, copied = append([]Column{}, columns...), true
			}
			columns[i].Name = lower
		}
	}
	return columns
}

// storable reports whether PostgreSQL takes a string as text.
func storable(text string) bool { return strings.IndexByte(text, 0) < 0 && utf8.ValidString(text) }

func orEmpty(parameters map[string]string) map[string]string {
	if parameters == nil {
		return map[string]string{}
	}
	return parameters
}

// withDDLTime returns a copy in which a missing DDL time is now.
func withDDLTime(parameters map[string]string, now time.Time) map[string]string {
	parameters = orEmpty(maps.Clone(parameters))
	if parameters[ParamLastDDLTime] == "" {
		parameters[ParamLastDDLTime] = strconv.FormatInt(now.Unix(), 10)
	}
	return parameters
}
