package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
)

// The types of event about statistics, as Hive 4 names them.
const (
	EventUpdateTableStatistics     = "UPDATE_TBL_COL_STAT_EVENT"
	EventDeleteTableStatistics     = "DELETE_TBL_COL_STAT_EVENT"
	EventUpdatePartitionStatistics = "UPDATE_PART_COL_STAT_EVENT"
	EventDeletePartitionStatistics = "DELETE_PART_COL_STAT_EVENT"
)

// aggregationBatch is how many partitions' statistics are in memory at once.
const aggregationBatch = 500

// wholeTable is the list of partitions that stands for the table itself.
var wholeTable = []string{""}

// Statistics returns what there is of a table's statistics. An empty engine is the default one.
func (s *Service) Statistics(ctx context.Context, table catalog.TableName, f store.StatisticsFilter) ([]store.Statistics, error) {
	f.Engine = cmp.Or(f.Engine, catalog.DefaultEngine)
	return s.store.Statistics(ctx, table.Fold(), foldFilter(f))
}

func foldFilter(f store.StatisticsFilter) store.StatisticsFilter {
	f.Partitions, f.Columns = foldAll(f.Partitions, foldPartitionName), foldAll(f.Columns, catalog.FoldName)
	return f
}

// foldAll returns the folded names without repeats. Nil stays nil.
func foldAll(names []string, fold func(string) string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = fold(name)
	}
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(names, func(name string) (repeated bool) {
		repeated, seen[name] = seen[name], true
		return repeated
	})
}

// foldPartitionName puts the keys of a name in lower case, which Hive does for statistics alone.
func foldPartitionName(name string) string {
	keys, values, err := catalog.ParsePartitionName(name)
	if err != nil {
		return name // it matches no partition
	}
	columns := make([]catalog.Column, len(keys))
	for i, key := range keys {
		columns[i].Name = key
	}
	return catalog.PartitionName(columns, values)
}

// AggregateStatistics merges the statistics of partitions column by column, and counts the partitions
// that have them for every column.
func (s *Service) AggregateStatistics(ctx context.Context, table catalog.TableName, f store.StatisticsFilter) (columns []catalog.ColumnStatistics, complete int64, err error) {
	f = foldFilter(f)
	merged := map[string]catalog.ColumnStatistics{}
	// The first batch is read even if it is empty, which shows whether the table exists.
	for rest, first := f.Partitions, true; first || len(rest) > 0; first = false {
		batch := min(len(rest), aggregationBatch)
		f.Partitions, rest = rest[:batch], rest[batch:]
		found, err := s.Statistics(ctx, table, f)
		if err != nil {
			return nil, 0, err
		}
		counts := map[string]int{}
		for _, row := range found {
			one, err := row.Body.Decode()
			if err != nil {
				return nil, 0, err
			}
			one.Data = merged[row.Column].Data.Merge(one.Data)
			merged[row.Column] = *one
			if counts[row.Partition]++; counts[row.Partition] == len(f.Columns) {
				complete++
			}
		}
	}
	for _, name := range f.Columns {
		if column, found := merged[name]; found {
			column.Data.CapDistinct()
			columns = append(columns, column)
		}
	}
	return columns, complete, nil
}

// SetStatistics stores all the statistics or none. They are of one table, or of its partitions. Each
// column's replace what was there or, with merge, are added to it.
func (s *Service) SetStatistics(ctx context.Context, sent []*catalog.Statistics, merge bool) error {
	if len(sent) == 0 {
		return nil
	}
	return s.update(ctx, func(c *change) error {
		t, err := c.lockMeasured(sent[0].Subject.TableName(), sent[0].Subject.WholeTable)
		if err != nil {
			return err
		}
		all, err := c.normalizeStatistics(t, sent)
		if err != nil {
			return err
		}
		rows, err := c.statisticsRows(t, all, merge)
		if err != nil {
			return err
		}
		if all[0].Subject.WholeTable {
			c.markTable(t, all)
		} else if err := c.markPartitions(t, all); err != nil {
			return err
		}
		c.PutStatistics(t, rows)
		return nil
	})
}

// lockMeasured locks a table. If that is missing, Hive's exception depends on whether the call is about partitions.
func (c *change) lockMeasured(table catalog.TableName, whole bool) (*store.Table, error) {
	t, err := c.LockTable(table.Fold())
	if !whole {
		err = recast(err, catalog.ErrInvalidObject, catalog.ErrNotFound)
	}
	return t, err
}

func (c *change) normalizeStatistics(t *store.Table, sent []*catalog.Statistics) ([]*catalog.Statistics, error) {
	types := catalog.ColumnTypes(t.Storage.Columns)
	all := make([]*catalog.Statistics, len(sent))
	for i, one := range sent {
		if one.Subject.TableName().Fold() != t.TableName() || one.Subject.WholeTable != sent[0].Subject.WholeTable {
			return nil, catalog.Errorf(catalog.ErrInvalidInput, "the statistics of one call must all be of one table, or all of its partitions")
		}
		n := &catalog.Statistics{Columns: slices.Clone(one.Columns), Engine: cmp.Or(one.Engine, catalog.DefaultEngine), Subject: catalog.StatisticsSubject{
			WholeTable: one.Subject.WholeTable, Database: t.Database, Table: t.Name, LastAnalyzed: c.now.Unix(), Catalog: catalog.DefaultCatalog,
		}}
		if !n.Subject.WholeTable {
			var err error
			if n.Subject.Partition, err = partitionName(t, one.Subject.Partition); err != nil {
				return nil, err
			}
		}
		for j, column := range n.Columns {
			n.Columns[j].Column = catalog.FoldName(column.Column)
			if _, known := types[n.Columns[j].Column]; !known {
				return nil, catalog.Errorf(catalog.ErrMeta, "Column %s doesn't exist in table %s", column.Column, t.TableName())
			}
			if err := column.Check(); err != nil {
				return nil, err
			}
		}
		all[i] = n
	}
	return all, nil
}

// partitionName returns the stored form of a name whose keys may be in any order and case.
func partitionName(t *store.Table, name string) (string, error) {
	values, err := catalog.PartitionValues(t.PartitionKeys, foldPartitionName(name))
	if err != nil {
		return "", recast(err, catalog.ErrInvalidObject, catalog.ErrNotFound)
	}
	return catalog.PartitionName(t.PartitionKeys, values), nil
}

// statisticsRows returns what to store. With merge, it first adds to the statistics what they replace.
func (c *change) statisticsRows(t *store.Table, all []*catalog.Statistics, merge bool) (rows []store.Statistics, err error) {
	var stored []store.Statistics
	if merge {
		if stored, err = c.Statistics(t, store.StatisticsFilter{Partitions: subjects(all)}); err != nil {
			return nil, err
		}
	}
	earlier := make(map[store.StatisticsKey]wire.Encoded[catalog.ColumnStatistics], len(stored))
	for _, row := range stored {
		earlier[row.StatisticsKey] = row.Body
	}
	positions := map[store.StatisticsKey]int{}
	var buffer []byte
	for _, one := range all {
		for i := range one.Columns {
			column := &one.Columns[i]
			row := store.Statistics{Analyzed: one.Subject.LastAnalyzed}
			row.Partition, row.Column, row.Engine = one.Subject.Partition, column.Column, one.Engine
			if old, err := earlier[row.StatisticsKey].Decode(); err != nil {
				return nil, err
			} else if old != nil {
				column.Data = old.Data.Merge(column.Data)
			}
			buffer = wire.Append(buffer[:0], column)
			if row.Body = wire.Encoded[catalog.ColumnStatistics](buffer); merge {
				earlier[row.StatisticsKey] = row.Body
			}
			if at, repeated := positions[row.StatisticsKey]; repeated {
				rows[at] = row
			} else {
				positions[row.StatisticsKey], rows = len(rows), append(rows, row)
			}
		}
	}
	return rows, nil
}

// subjects returns the distinct partitions that were measured.
func subjects(all []*catalog.Statistics) []string {
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = one.Subject.Partition
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func markCurrent(parameters map[string]string, all []*catalog.Statistics) {
	var names []string
	for _, one := range all {
		for _, column := range one.Columns {
			names = append(names, column.Column)
		}
	}
	catalog.MarkColumnStatistics(parameters, names, true)
}

// markTable records in the table and in the log that its statistics are current.
func (c *change) markTable(t *store.Table, all []*catalog.Statistics) {
	markCurrent(t.Parameters, all)
	c.UpdateTable(t, t)
	logged := c.logTable(EventUpdateTableStatistics, nil, t)
	for _, one := range all {
		logged.Statistics = append(logged.Statistics, string(wire.Encode(one)))
	}
}

// markPartitions is markTable for partitions, which must all exist.
func (c *change) markPartitions(t *store.Table, all []*catalog.Statistics) error {
	old, err := c.allNamed(t, subjects(all))
	if err != nil {
		return err
	}
	byPartition := map[string][]*catalog.Statistics{}
	for _, one := range all {
		byPartition[one.Subject.Partition] = append(byPartition[one.Subject.Partition], one)
	}
	changed, err := rewrite(t, old, func(p named) { markCurrent(p.Parameters, byPartition[p.name]) })
	if err != nil {
		return err
	}
	c.UpdatePartitions(t, old, changed)
	logged := c.logTable(EventUpdatePartitionStatistics, nil, t)
	for _, p := range changed {
		for _, one := range byPartition[p.Name] {
			logged.After, logged.Statistics = append(logged.After, p), append(logged.Statistics, string(wire.Encode(one)))
		}
	}
	return nil
}

// DeleteStatistics deletes statistics: of the table as a whole if the filter's one partition is "", and of
// all partitions if it has none. It is catalog.ErrNotFound if columns are named and none of them has any.
func (s *Service) DeleteStatistics(ctx context.Context, table catalog.TableName, f store.StatisticsFilter) error {
	return s.update(ctx, func(c *change) error {
		t, err := c.lockMeasured(table, slices.Equal(f.Partitions, wholeTable))
		if err != nil {
			return err
		}
		f := foldFilter(f)
		if slices.Equal(f.Partitions, wholeTable) {
			c.logDeletedStatistics(EventDeleteTableStatistics, t, f.Columns, nil)
		} else if f.Partitions, err = c.logDeletedPartitionStatistics(t, f); err != nil {
			return err
		}
		count := c.DeleteStatistics(t, f)
		if err := c.Flush(); err != nil {
			return err
		}
		if *count == 0 && f.Columns != nil {
			return catalog.Errorf(catalog.ErrNotFound, "Column stats doesn't exist for %q of %s", f.Columns, t.TableName())
		}
		return nil
	})
}

// logDeletedPartitionStatistics returns the names of the filter's partitions, which must all exist.
func (c *change) logDeletedPartitionStatistics(t *store.Table, f store.StatisticsFilter) (names []string, err error) {
	for _, sent := range f.Partitions {
		name, err := partitionName(t, sent)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	var partitions []*store.Partition
	if names == nil {
		partitions, err = c.Partitions(t, store.Selection{})
	} else {
		partitions, err = c.allNamed(t, names)
	}
	if len(partitions) > 0 {
		c.logDeletedStatistics(EventDeletePartitionStatistics, t, f.Columns, partitions)
	}
	return store.Names(partitions), err
}

// logDeletedStatistics logs an event for each column and partition. Without a column it stands for all.
func (c *change) logDeletedStatistics(typ string, t *store.Table, columns []string, partitions []*store.Partition) {
	for i := range max(1, len(columns)) {
		logged := c.logPartitions(typ, t, nil, partitions)
		logged.Statistics = make([]string, max(1, len(partitions)))
		if columns != nil {
			logged.Fields = map[string]string{"colName": jsonText(columns[i])}
		}
	}
}

// forgetStaleStatistics deletes the statistics of the columns that an alteration drops or retypes.
func (c *change) forgetStaleStatistics(old, t *store.Table) {
	if stale := catalog.StaleColumns(old.Storage.Columns, t.Storage.Columns); stale != nil {
		c.DeleteColumnStatistics(t, stale)
		catalog.MarkColumnStatistics(t.Parameters, stale, false)
	}
}

// addStatistics adds to the message of a change's nth event what Hive has in one about statistics.
func (m messages) addStatistics(fields map[string]any, n int) (err error) {
	c := m.change
	fields["database"], fields["parameters"], fields["writeId"] = c.Name.Database, m.table.Parameters, -1
	if len(c.After) > 0 {
		p, err := c.After[n].Encoded(c.Name).Decode()
		if err != nil {
			return err
		}
		fields["partName"], fields["parameters"] = catalog.PartitionName(m.table.PartitionKeys, p.Values), p.Parameters
		fields["partVals"], fields["partValues"] = p.Values, p.Values // updates have the one, deletions the other
	}
	if c.Statistics[n] != "" {
		fields["colStatsJson"], err = statisticsJSON(wire.Encoded[catalog.Statistics](c.Statistics[n]))
	}
	return err
}
