package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/skep-lake/skep/catalog"
)

// partitionBatch is small enough that one table keeps several of the source's threads busy.
const partitionBatch = 1000

// A batch is some partitions of a table as the source has them, by name.
type batch struct {
	table      *catalog.Table
	names      []string
	partitions map[string]*catalog.Partition
	statistics map[string][]catalog.ColumnStatistics
}

func byName(table *catalog.Table, partitions []*catalog.Partition) map[string]*catalog.Partition {
	named := make(map[string]*catalog.Partition, len(partitions))
	for _, partition := range partitions {
		if len(partition.Values) == len(table.PartitionKeys) {
			partition.Privileges = nil
			named[catalog.PartitionName(table.PartitionKeys, partition.Values)] = partition
		}
	}
	return named
}

func (b *batch) pick(names []string) []*catalog.Partition {
	partitions := make([]*catalog.Partition, len(names))
	for i, name := range names {
		partitions[i] = b.partitions[name]
	}
	return partitions
}

func (p *pass) partitions(ctx context.Context, t *tableCopy, names []string) error {
	found, err := p.source.PartitionsByNames(ctx, t.TableName(), names)
	if err != nil {
		return err
	}
	b := &batch{table: t.Table, partitions: byName(t.Table, found)}
	b.names = slices.Sorted(maps.Keys(b.partitions))
	// A source that refuses statistics still has its partitions copied.
	var statisticsErr error
	if columns := columnNames(t.Table); len(columns) > 0 && len(b.names) > 0 {
		b.statistics, statisticsErr = p.source.PartitionStatistics(ctx, t.TableName(), b.names, columns)
	}
	present := slices.DeleteFunc(slices.Clone(b.names), func(name string) bool { return t.absent[name] })
	err = p.settle(func(p *pass) (bool, error) {
		unlike, err := p.partitionEntries(ctx, b, present)
		if present = b.names; err != nil {
			return false, err
		}
		stale, err := p.partitionStatistics(ctx, b)
		return unlike || stale, err
	})
	return cmp.Or(err, statisticsErr)
}

// partitionEntries looks up only those partitions that the target may have.
func (p *pass) partitionEntries(ctx context.Context, b *batch, present []string) (bool, error) {
	table := b.table.TableName()
	found, err := p.target.PartitionsByNames(ctx, table, present)
	if err != nil {
		return false, err
	}
	have := byName(b.table, found)
	var absent, unlike []string
	for _, name := range b.names {
		if have[name] == nil {
			absent = append(absent, name)
		} else if !alikePartitions(b.partitions[name], have[name]) {
			unlike = append(unlike, name)
		}
	}
	// With "if not exists", skep would leave out a Hudi partition whose directory the source lists twice.
	err = p.fix("partition", missing, qualified(table, absent), func() error { return p.target.AddPartitions(ctx, table, b.pick(absent), false) })
	if err == nil {
		err = p.fix("partition", changed, qualified(table, unlike), func() error { return p.target.AlterPartitions(ctx, table, b.pick(unlike)) })
	}
	return len(absent)+len(unlike) > 0, err
}

func (p *pass) partitionStatistics(ctx context.Context, b *batch) (bool, error) {
	table := b.table.TableName()
	have, err := p.target.PartitionStatistics(ctx, table, slices.Sorted(maps.Keys(b.statistics)), columnNames(b.table))
	if err != nil {
		return false, err
	}
	stale := maps.Clone(b.statistics)
	maps.DeleteFunc(stale, func(name string, want []catalog.ColumnStatistics) bool {
		return b.partitions[name] == nil || hasStatistics(want, have[name])
	})
	names := slices.Sorted(maps.Keys(stale))
	return len(names) > 0, p.fix("statistics", changed, qualified(table, names), func() error {
		if err := p.target.SetPartitionStatistics(ctx, table, stale); err != nil {
			return err
		}
		return p.target.AlterPartitions(ctx, table, b.pick(names)) // as for a table
	})
}
