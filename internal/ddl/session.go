package ddl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/storage"
)

// Catalog is what statements run on: a metastore client, or the server's own service.
type Catalog interface {
	DatabaseNames(ctx context.Context) ([]string, error)
	Database(ctx context.Context, name string) (*catalog.Database, error)
	CreateDatabase(ctx context.Context, db *catalog.Database) error
	AlterDatabase(ctx context.Context, db *catalog.Database) error
	DropDatabase(ctx context.Context, name string, opts catalog.DropOptions) error

	TableNames(ctx context.Context, database string) ([]string, error)
	TableSummaries(ctx context.Context, database string) ([]catalog.TableSummary, error)
	Table(ctx context.Context, name catalog.TableName) (*catalog.Table, error)
	CreateTable(ctx context.Context, table *catalog.Table) error
	AlterTable(ctx context.Context, name catalog.TableName, table *catalog.Table, opts catalog.AlterOptions) error
	DropTable(ctx context.Context, name catalog.TableName, opts catalog.DropOptions) error

	PartitionNames(ctx context.Context, table catalog.TableName) ([]string, error)
	PartitionsByNames(ctx context.Context, table catalog.TableName, names []string) ([]*catalog.Partition, error)
	AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error
	AlterPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition) error
	DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error
}

// Files gives MSCK a location as a tree and a name in it, or refuses to. It is called concurrently.
type Files func(ctx context.Context, location string) (tree storage.FS, name string, err error)

// A Session runs one statement at a time.
type Session struct {
	Catalog Catalog
	Files   Files
	// User owns what the session creates.
	User string
	// Database is the current one. Empty means "default".
	Database string
}

// Result is what a statement shows.
type Result struct {
	// Columns hold strings, unless a name ends in a type such as ":int".
	Columns []string
	Rows    [][]string
}

func list(column string, values []string) *Result {
	result := &Result{Columns: []string{column}, Rows: make([][]string, len(values))}
	for i := range values {
		result.Rows[i] = values[i : i+1]
	}
	return result
}

// Add appends a row, with empty values after those given.
func (r *Result) Add(values ...string) {
	row := make([]string, len(r.Columns))
	copy(row, values)
	r.Rows = append(r.Rows, row)
}

var separators = strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`, "\x1b", `\e`)

// String returns a line for each row, with tabs between its values and any within them escaped.
// A table's definition is returned as it is.
func (r *Result) String() string {
	if slices.Equal(r.Columns, []string{definitionColumn}) {
		return r.Rows[0][0] + "\n"
	}
	var text strings.Builder
	for _, row := range r.Rows {
		text.WriteString(strings.TrimRight(joined(row, "\t", separators.Replace), "\t") + "\n")
	}
	return text.String()
}

func (s *Session) database() string { return cmp.Or(s.Database, catalog.DefaultDatabase) }

func (s *Session) resolve(name catalog.TableName) catalog.TableName {
	name.Database = cmp.Or(name.Database, s.database())
	return name
}

// table returns a table whose descriptor and maps can be used without a check for nil.
func (s *Session) table(ctx context.Context, name catalog.TableName) (*catalog.Table, error) {
	table, err := s.Catalog.Table(ctx, s.resolve(name))
	if err != nil {
		return nil, err
	}
	return table.Clone(), nil
}

const (
	alterAttempts = 20
	alterBackoff  = 5 * time.Millisecond
)

// alter changes a table, and starts again if somebody else changed it meanwhile, unless opts
// expects a fingerprint.
func (s *Session) alter(ctx context.Context, name catalog.TableName, opts catalog.AlterOptions, edit func(*catalog.Table) error) error {
	for attempt := 1; ; attempt++ {
		old, err := s.Catalog.Table(ctx, s.resolve(name))
		if err != nil {
			return err
		}
		if err := old.CheckFingerprint(opts.ExpectedFingerprint); err != nil {
			return err
		}
		table := old.Clone()
		delete(table.Parameters, catalog.ParamLastDDLTime) // the metastore then sets it to now
		if err := edit(table); err != nil {
			return err
		}
		err = s.Catalog.AlterTable(ctx, old.TableName(), table, catalog.AlterOptions{Cascade: opts.Cascade, ExpectedFingerprint: old.Fingerprint()})
		if !errors.Is(err, catalog.ErrConflict) || attempt == alterAttempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * alterBackoff))
	}
}

func merged(base, more map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// unless drops an error of the given kind if the statement asked for that.
func unless(tolerated bool, kind catalog.Kind, err error) error {
	if tolerated && errors.Is(err, kind) {
		return nil
	}
	return err
}
