package hivesync

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/ddl"
)

// paramPurge makes Hive 3 and later delete an external table's files with it.
const paramPurge = "external.table.purge"

// jdbc applies a plan as DDL. What DDL cannot say exactly or conditionally goes to the metastore:
// parameters, the repair of a partition's location and columns, and with most servers a table's columns.
type jdbc struct {
	hms
	server *hiveServer
}

func (j jdbc) createDatabase(ctx context.Context, db *catalog.Database) error {
	return j.server.exec(ctx, ddl.CreateDatabase(db))
}

func (j jdbc) createTable(ctx context.Context, wanted *catalog.Table) error {
	dialect, err := j.server.dialect(ctx)
	if err != nil {
		return err
	}
	sent := wanted.Clone()
	if dialect == sparkDialect { // it keeps its own parameters out of DDL
		maps.DeleteFunc(sent.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, sparkPrefix) })
	}
	if err := j.server.exec(ctx, ddl.CreateTable(sent, true)); err != nil {
		return err
	}
	created, err := j.catalog.Table(ctx, wanted.TableName())
	if errors.Is(err, catalog.ErrNotFound) {
		return errors.New("HiveServer2 created the table, but the metastore does not have it: do they share one catalog?")
	} else if err != nil {
		return err
	}
	// IF NOT EXISTS does not say who won a race.
	if checkpointOf(created).commit != "" || created.Location() != wanted.Location() || !sameTypes(created.Storage.Columns, wanted.Storage.Columns) {
		return errRaced
	}
	return j.complete(ctx, created, wanted)
}

// complete gives an entry all of the wanted definition that DDL has not.
func (j jdbc) complete(ctx context.Context, current, wanted *catalog.Table) error {
	completed := current.Clone()
	completed.Storage, completed.PartitionKeys = wanted.Storage, wanted.PartitionKeys
	maps.DeleteFunc(completed.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, sparkPrefix) || key == paramExtractor })
	maps.Copy(completed.Parameters, wanted.Parameters)
	checkpointOf(wanted).recordIn(completed)
	return j.hms.redefine(ctx, current, completed)
}

// redefine uses DDL only where that takes a condition. Without one, a sync that has been overtaken
// would put back older columns.
func (j jdbc) redefine(ctx context.Context, current, wanted *catalog.Table) error {
	if dialect, err := j.server.dialect(ctx); err != nil {
		return err
	} else if dialect != skepDialect || catalog.SameColumns(current.Storage.Columns, wanted.Storage.Columns) {
		return j.hms.redefine(ctx, current, wanted)
	}
	if err := j.server.exec(ctx, ddl.ReplaceColumns(wanted, current.Fingerprint())); err != nil {
		return err
	}
	replaced, err := j.catalog.Table(ctx, wanted.TableName())
	if err != nil {
		return err
	}
	if !sameTypes(replaced.Storage.Columns, wanted.Storage.Columns) || !maps.Equal(properties(replaced.Clone()), properties(current.Clone())) {
		return errRaced
	}
	return j.complete(ctx, replaced, wanted)
}

// route sends those partitions that DDL can name as one statement, and gives the rest to a call.
func (j jdbc) route(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition,
	statement func(dialect, []*catalog.Partition) string, call partitionCall,
) error {
	dialect, err := j.server.dialect(ctx)
	if err != nil {
		return err
	}
	// Spark refuses to change the partitions of a data source, or with Hudi's extension changes its data.
	if dialect == sparkDialect && table.Parameters[paramProvider] != "" {
		return call(ctx, table, partitions)
	}
	var plain, rest []*catalog.Partition
	for _, p := range partitions {
		if dialect == skepDialect || slices.EqualFunc(table.PartitionKeys, p.Values, survivesDDL) && !strings.Contains(ddl.Quote(p.Location()), `\`) {
			plain = append(plain, p)
		} else {
			rest = append(rest, p)
		}
	}
	if len(plain) > 0 {
		if err := j.server.exec(ctx, statement(dialect, plain)); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return call(ctx, table, rest)
	}
	return nil
}

// survivesDDL reports whether Hive stores a partition value as a statement gives it. Hive keeps the
// backslashes of an escaped value, refuses the null partition's name, and respells a value by its type.
func survivesDDL(key catalog.Column, value string) bool {
	switch key.Type {
	case "string":
		return value != catalog.DefaultPartition && !strings.Contains(ddl.Quote(value), `\`)
	case "int", "bigint":
		n, err := strconv.ParseInt(value, 10, 32)
		return err == nil && strconv.FormatInt(n, 10) == value
	case "date":
		_, err := time.Parse(time.DateOnly, value)
		return err == nil
	}
	return false
}

func (j jdbc) addPartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error {
	return j.route(ctx, table, partitions, func(_ dialect, plain []*catalog.Partition) string {
		return ddl.AddPartitions(table, plain)
	}, j.hms.addPartitions)
}

func (j jdbc) dropPartitions(ctx context.Context, current *catalog.Table, partitions []*catalog.Partition) error {
	if current.Parameters[catalog.ParamExternal] != "TRUE" || current.Parameters[paramPurge] != "" {
		return j.hms.dropPartitions(ctx, current, partitions) // DDL would delete the files
	}
	return j.route(ctx, current, partitions, func(d dialect, plain []*catalog.Partition) string {
		if d == skepDialect {
			return ddl.DropPartitions(current, plain, current.Fingerprint())
		}
		return ddl.DropPartitions(current, plain, "")
	}, j.hms.dropPartitions)
}
