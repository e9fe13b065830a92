//go:build bench

package bench

import (
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/test/peers"
)

// TestBenchCatalogFeatures times what TestBenchMetastore leaves out. The size is the number of partitions
// of one table, beside which stand a tenth as many other tables.
func TestBenchCatalogFeatures(t *testing.T) {
	runSurvey(t, []int{240, 24_000, 240_000}, func(s *survey, size int) {
		// The tables lie in storage that the server leaves alone, so no directories are made.
		nameNode := httptest.NewServer(nil)
		defer nameNode.Close()
		c := catalogSurvey{survey: s, wire: dialWire(s.t, s.server.ThriftAddr), partitions: size, tables: size / 10}
		c.root = "hdfs://" + nameNode.Listener.Addr().String() + "/warehouse"
		c.client = peers.Client(s.t, s.server.URI)
		c.load()
		c.listings()
		c.statistics()
		c.attachments()
		c.commands()
		c.alterations()
	})
}

type catalogSurvey struct {
	*survey
	*wire
	client             *metastore.Client
	root               string
	partitions, tables int
}

var events = catalog.TableName{Database: catalogDB, Table: eventsTable}

func (c catalogSurvey) partitioned(name string) *hms.Table {
	return externalTable(c.root, name, &hms.FieldSchema{Name: "day", Type: "date"}, &hms.FieldSchema{Name: "hour", Type: "int"})
}

func (c catalogSurvey) load() {
	ctx := c.t.Context()
	c.check(c.CreateDatabase(ctx, &hms.Database{Name: catalogDB}))
	c.once("Thrift", "create all tables, one by one", func() (err error) {
		for i := 1; i < c.tables && err == nil; i++ {
			err = c.CreateTable(ctx, externalTable(c.root, tableName(i)))
		}
		return err
	})
	c.once("Thrift", "add all partitions", func() error { return c.loadPartitioned(ctx, c.partitioned(eventsTable), eventValues, c.partitions) })
	// The index would otherwise catch up beside later steps.
	c.get("first search, which indexes all of that", "/api/v1/search?q=events")
}

func (c catalogSurvey) listings() {
	ctx := c.t.Context()
	c.counted("Thrift", "`get_table_meta` of all", c.tables, func() (int, error) { return count(c.GetTableMeta(ctx, "*", "*", nil)) })
	c.counted("Thrift", "table names by pattern", 1, func() (int, error) { return count(c.GetTables(ctx, catalogDB, "*vent*")) })
	c.counted("Thrift", "table names by filter", 1, func() (int, error) {
		return count(c.GetTableNamesByFilter(ctx, catalogDB, `hive_filter_field_params__comment = "the table events"`, -1))
	})
	c.counted("Thrift", "names of one hour of each day", c.partitions/hoursPerDay, func() (int, error) {
		return count(c.GetPartitionNamesPs(ctx, catalogDB, eventsTable, []string{"", "7"}, -1))
	})
	c.counted("Thrift", "count half by filter", c.partitions/2, func() (int, error) {
		n, err := c.GetNumPartitionsByFilter(ctx, catalogDB, eventsTable, "hour < 12")
		return int(n), err
	})
	c.counted("Thrift", "distinct values of a key", hoursPerDay, func() (int, error) {
		found, err := c.GetPartitionValues(ctx, &hms.PartitionValuesRequest{
			DbName: catalogDB, TblName: eventsTable, PartitionKeys: []*hms.FieldSchema{{Name: "hour"}}, ApplyDistinct: true, MaxParts: -1,
		})
		if err != nil {
			return 0, err
		}
		return len(found.PartitionValues), nil
	})
	c.counted("Go", "`Partitions`, decoded", c.partitions, func() (int, error) { return count(c.client.Partitions(ctx, events)) })
	c.counted("Go", "`PartitionsByFilter` of a day", hoursPerDay, func() (int, error) {
		return count(c.client.PartitionsByFilter(ctx, events, fmt.Sprintf("day = %q", dayName(3))))
	})
	c.counted("Go", "20 `Events`", 20, func() (int, error) { return count(c.client.Events(ctx, 1, 20)) })
}

func (c catalogSurvey) statistics() {
	ctx, names := c.t.Context(), eventNames(0, c.partitions/10, 1)
	var columns []string
	var statistics []catalog.ColumnStatistics
	for _, column := range wideColumns {
		if column.Type == "bigint" {
			data := catalog.StatisticsData{Long: &catalog.RangeStatistics[int64]{Low: new(int64(1)), High: new(int64(99)), Distinct: 50}}
			columns, statistics = append(columns, column.Name), append(statistics, catalog.ColumnStatistics{Column: column.Name, Type: column.Type, Data: data})
		}
	}
	byPartition := map[string][]catalog.ColumnStatistics{}
	for _, name := range names {
		byPartition[name] = statistics
	}
	c.once("Go", "set statistics of 5 columns of a tenth", func() error { return c.client.SetPartitionStatistics(ctx, events, byPartition) })
	c.counted("Go", "read them", len(names), func() (int, error) {
		found, err := c.client.PartitionStatistics(ctx, events, names, columns)
		return len(found), err
	})
	c.counted("Thrift", "aggregate them", len(names), func() (int, error) {
		found, err := c.GetAggrStatsFor(ctx, &hms.PartitionsStatsRequest{DbName: catalogDB, TblName: eventsTable, ColNames: columns, PartNames: names})
		if err != nil {
			return 0, err
		}
		return int(found.PartsFound), nil
	})
}

func (c catalogSurvey) attachments() {
	ctx := c.t.Context()
	target := catalog.LockTarget{Database: catalogDB, Table: eventsTable}
	c.once("Go", "lock, heartbeat and unlock a table", func() error {
		lock, err := c.client.Lock(ctx, catalog.LockRequest{Components: []catalog.LockComponent{{Type: catalog.LockExclusive, Target: target}}})
		if err == nil {
			err = c.client.Heartbeat(ctx, lock.ID)
		}
		if err == nil {
			err = c.client.Unlock(ctx, lock.ID)
		}
		return err
	})
	var privileges []catalog.Privilege
	for i := 1; i < c.tables; i++ {
		privileges = append(privileges, catalog.Privilege{
			Object:    catalog.Object{Type: catalog.ObjectTable, Database: catalogDB, Table: tableName(i)},
			Principal: "analyst", PrincipalType: catalog.PrincipalUser, Grant: catalog.Grant{Privilege: "SELECT"},
		})
	}
	c.once("Go", "grant on all tables", func() error { return c.client.Grant(ctx, privileges) })
	c.counted("Go", "list the grants on one", 1, func() (int, error) {
		return count(c.client.Privileges(ctx, privileges[0].Grantee(), privileges[0].Object))
	})
	c.once("Go", "create a function", func() error {
		return c.client.CreateFunction(ctx, &catalog.Function{Database: catalogDB, Name: "f", Class: "example.F"})
	})
}

func (c catalogSurvey) commands() {
	c.command("`ls -l` of the tables", os.DevNull, "ls", "-l", catalogDB)
	c.command("`ls` of the partitions", os.DevNull, "ls", events.String())
	c.command("`ls -l` of the partitions", os.DevNull, "ls", "-l", events.String())
	c.command("`describe` the table", os.DevNull, "describe", events.String())
	c.command("`sql 'SHOW PARTITIONS'`", os.DevNull, "sql", "SHOW PARTITIONS "+events.String())
}

func (c catalogSurvey) alterations() {
	ctx := c.t.Context()
	c.once("Thrift", "rename a partition", func() error {
		renamed := newPartitions(c.partitioned(eventsTable), eventValues, c.partitions, 1, 0)[0]
		return c.RenamePartition(ctx, catalogDB, eventsTable, eventValues(0), renamed)
	})
	wider := c.partitioned(eventsTable)
	wider.Sd.Cols = append(slices.Clone(wider.Sd.Cols), &hms.FieldSchema{Name: "added", Type: "int"})
	c.once("Thrift", "add a column, with cascade", func() error { return c.AlterTableWithCascade(ctx, catalogDB, eventsTable, wider, true) })
	wider.TableName = "renamed"
	c.once("Thrift", "rename the table", func() error { return c.AlterTable(ctx, catalogDB, eventsTable, wider) })
	c.once("Thrift", "drop the table", func() error { return c.DropTable(ctx, catalogDB, wider.TableName, true) })
	c.once("Thrift", "drop the database, with cascade", func() error { return c.DropDatabase(ctx, catalogDB, true, true) })
}
