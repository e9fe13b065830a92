//go:build bench

package bench

import (
	"context"
	"fmt"

	hms "github.com/beltran/gohive/hive_metastore"
)

// A readCall is one row of the benchmark that changes nothing.
type readCall struct {
	name string
	// variants is how many different requests take turns, so that no one row is the hot one.
	variants int
	// want is the number of items in each reply.
	want int
	// change, for an answer that skep can remember, makes it forget.
	change []writeStep
	// call makes the ith request and counts the items in its reply.
	call func(ctx context.Context, c *contender, i int) (int, error)
}

func count[T any](items []T, err error) (int, error) { return len(items), err }

func one[T any](_ *T, err error) (int, error) { return 1, err }

func getTable(ctx context.Context, c *contender, i int) (int, error) {
	if c.requestsOnly {
		return one(c.GetTableReq(ctx, &hms.GetTableRequest{DbName: catalogDB, TblName: tableName(i), ID: -1}))
	}
	return one(c.GetTable(ctx, catalogDB, tableName(i)))
}

func hundredTables(ctx context.Context, c *contender, i int) (int, error) {
	names := make([]string, 100)
	for n := range names {
		names[n] = tableName(i*len(names) + n)
	}
	if !c.requestsOnly {
		return count(c.GetTableObjectsByName(ctx, catalogDB, names))
	}
	result, err := c.GetTableObjectsByNameReq(ctx, &hms.GetTablesRequest{DbName: catalogDB, TblNames: names})
	if err != nil {
		return 0, err
	}
	return len(result.Tables), nil
}

func (s catalogSize) readCalls() []readCall {
	days := s.partitions / hoursPerDay
	manyDays := days / 4
	change := s.partitionCycle(1)
	byNames := func(n, variants int) readCall {
		return readCall{fmt.Sprintf("%d partitions by name", n), variants, n, change, func(ctx context.Context, c *contender, i int) (int, error) {
			return count(c.GetPartitionsByNames(ctx, catalogDB, eventsTable, eventNames(i, n, (s.partitions-variants)/n)))
		}}
	}
	return []readCall{
		{"get_table", s.tables, 1, nil, getTable},
		{"get_database", 1, 1, nil, func(ctx context.Context, c *contender, _ int) (int, error) {
			return one(c.GetDatabase(ctx, catalogDB))
		}},
		{"get_all_tables", 1, s.tables + 1, tableCycle, func(ctx context.Context, c *contender, _ int) (int, error) {
			return count(c.GetAllTables(ctx, catalogDB))
		}},
		{hundredTablesCall, s.tables / 100, 100, nil, hundredTables},
		{"get_partition", 200, 1, nil, func(ctx context.Context, c *contender, i int) (int, error) {
			return one(c.GetPartition(ctx, catalogDB, eventsTable, eventValues(i*(s.partitions/200))))
		}},
		{fmt.Sprintf("%d partition names", s.partitions), 1, s.partitions, change, func(ctx context.Context, c *contender, _ int) (int, error) {
			return count(c.GetPartitionNames(ctx, catalogDB, eventsTable, -1))
		}},
		{"filter giving 24", 20, hoursPerDay, nil, func(ctx context.Context, c *contender, i int) (int, error) {
			return count(c.GetPartitionsByFilter(ctx, catalogDB, eventsTable, fmt.Sprintf("day = %q", dayName(i*(days/20))), -1))
		}},
		{fmt.Sprintf("filter giving %d", manyDays*hoursPerDay), 2, manyDays * hoursPerDay, change, func(ctx context.Context, c *contender, i int) (int, error) {
			filter := fmt.Sprintf("day >= %q and day < %q", dayName((i+1)*manyDays), dayName((i+2)*manyDays))
			return count(c.GetPartitionsByFilter(ctx, catalogDB, eventsTable, filter, -1))
		}},
		byNames(100, 10),
		byNames(partitionBatch, 3),
		{fmt.Sprintf("all %d partitions", s.partitions), 1, s.partitions, change, func(ctx context.Context, c *contender, _ int) (int, error) {
			return count(c.GetPartitions(ctx, catalogDB, eventsTable, -1))
		}},
	}
}

// A writeStep is one row of the benchmark that changes the catalog. The steps of a cycle leave it as they found it.
type writeStep struct {
	name string
	// call takes a number that no earlier cycle had.
	call func(ctx context.Context, c *contender, serial int) error
}

func scratchTable(c *contender, serial int) *hms.Table {
	return externalTable(c.root, fmt.Sprintf("scratch_%d", serial))
}

var tableCycle = []writeStep{
	{"create table", func(ctx context.Context, c *contender, serial int) error {
		return c.CreateTable(ctx, scratchTable(c, serial))
	}},
	{"alter table", func(ctx context.Context, c *contender, serial int) error {
		table := scratchTable(c, serial)
		table.Parameters["last_commit_time_sync"] = "20240101000000000"
		return c.AlterTable(ctx, catalogDB, table.TableName, table)
	}},
	{"drop table", func(ctx context.Context, c *contender, serial int) error {
		return c.DropTable(ctx, catalogDB, scratchTable(c, serial).TableName, true)
	}},
}

func (s catalogSize) partitionCycle(batch int) []writeStep {
	first := func(serial int) int { return s.partitions + serial*partitionBatch }
	return []writeStep{
		{fmt.Sprintf("add %d partitions", batch), func(ctx context.Context, c *contender, serial int) error {
			partitions := newPartitions(c.events(), eventValues, first(serial), batch, 0)
			if err := makeDirectories(partitions); err != nil {
				return err
			}
			_, err := c.AddPartitions(ctx, partitions)
			return err
		}},
		{fmt.Sprintf("alter %d partitions", batch), func(ctx context.Context, c *contender, serial int) error {
			return c.AlterPartitions(ctx, catalogDB, eventsTable, newPartitions(c.events(), eventValues, first(serial), batch, 1))
		}},
		{fmt.Sprintf("drop %d partitions", batch), func(ctx context.Context, c *contender, serial int) error {
			_, err := c.DropPartitionsReq(ctx, &hms.DropPartitionsRequest{
				DbName: catalogDB, TblName: eventsTable, DeleteData: new(true),
				Parts: &hms.RequestPartsSpec{Names: eventNames(first(serial), batch, 1)},
			})
			return err
		}},
	}
}
