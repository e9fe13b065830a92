package migrate

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/lists"
)

// A verifiedTable has its partitions and statistics in the target as the source gave them.
type verifiedTable struct {
	fingerprint string
	constraints tableConstraints
}

// A tableCopy is a table whose entry in the target is a copy of the source's.
type tableCopy struct {
	*catalog.Table
	verifiedTable
	// unverified names the partitions to compare, and absent those of them that the target lacks.
	unverified []string
	absent     map[string]bool
}

func (p *pass) table(ctx context.Context, name catalog.TableName) error {
	if err := p.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	t, err := p.definition(ctx, name)
	if p.calls.Release(1); t == nil || err != nil {
		p.skip(name)
		return err
	}
	err = lists.DoAtOnce(ctx, p.Parallel, slices.Collect(slices.Chunk(t.unverified, partitionBatch)), func(ctx context.Context, batch []string) error {
		if err := p.calls.Acquire(ctx, 1); err != nil {
			return err
		}
		defer p.calls.Release(1)
		defer p.progress.Partitions.Add(int64(len(batch)))
		return p.survive("partitions of "+name.String()+" from "+batch[0], p.partitions(ctx, t, batch))
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.constraints = append(p.constraints, t.constraints); !p.differed.Load() {
		p.verified[name] = t.verifiedTable
	}
	return err
}

// definition copies all of a table but its partitions. It returns nil if the target's entry is not a copy.
func (p *pass) definition(ctx context.Context, name catalog.TableName) (*tableCopy, error) {
	want, err := p.source.Table(ctx, name)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, nil // dropped since it was listed
	} else if err != nil {
		return nil, err
	}
	want.Privileges = nil
	if copied, err := p.entry(ctx, want); !copied || err != nil {
		return nil, err
	}
	t := &tableCopy{Table: want, verifiedTable: verifiedTable{fingerprint: want.Fingerprint()}}
	known := p.earlier[name].fingerprint == t.fingerprint
	if t.constraints, err = p.readConstraints(ctx, name, known); p.survive("constraints of "+name.String(), err) != nil {
		return nil, err
	}
	if !known {
		if err := p.survive("statistics of "+name.String(), p.tableStatistics(ctx, want)); err != nil {
			return nil, err
		}
	}
	if len(want.PartitionKeys) == 0 {
		return t, nil
	}
	return t, p.partitionNames(ctx, t, known)
}

// partitionNames deals with the partitions that only the target has, and picks those to compare.
func (p *pass) partitionNames(ctx context.Context, t *tableCopy, known bool) error {
	name := t.TableName()
	present, err := p.target.PartitionNames(ctx, name)
	if err != nil {
		return err
	}
	names, err := p.source.PartitionNames(ctx, name)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(without(present, names), partitionBatch) {
		drop := func() error { return p.target.DropPartitions(ctx, name, batch, catalog.DropOptions{IfExists: true}) }
		if err := p.fix("partition", extra, qualified(name, batch), drop); err != nil {
			return err
		}
	}
	absent := without(names, present)
	if t.unverified, t.absent = names, setOf(absent); known {
		t.unverified = absent
		p.progress.Partitions.Add(int64(len(names) - len(absent)))
	}
	return nil
}

func qualified(table catalog.TableName, partitions []string) []string {
	names := make([]string, len(partitions))
	for i, partition := range partitions {
		names[i] = table.String() + "/" + partition
	}
	return names
}

func (p *pass) entry(ctx context.Context, want *catalog.Table) (copied bool, err error) {
	name := want.TableName()
	subject := []string{name.String()}
	have, err := p.target.Table(ctx, name)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return !p.Check, p.fix("table", missing, subject, func() error { return p.target.CreateTable(ctx, want) })
	case err != nil || alikeTables(want, have):
		return true, err
	}
	if reason := conflict(want, have); reason != "" && !p.Overwrite {
		p.differs("table "+name.String(), reason+"; --overwrite replaces it")
		return false, nil
	}
	return true, p.fix("table", changed, subject, func() error {
		err := p.target.AlterTable(ctx, name, want, catalog.AlterOptions{KeepStats: true, ExpectedFingerprint: have.Fingerprint()})
		if errors.Is(err, catalog.ErrInvalidOperation) && p.Overwrite { // such as other partition keys
			if err = p.target.DropTable(ctx, name, catalog.DropOptions{}); err == nil {
				err = p.target.CreateTable(ctx, want)
			}
		}
		return err
	})
}

// conflict says why replacing the target's table could lose something, if it could.
func conflict(want, have *catalog.Table) string {
	if want.Location() != have.Location() {
		return "the target has another table of this name, at " + catalog.MaskedLocation(have.Location())
	}
	changedAt := func(t *catalog.Table) int {
		seconds, _ := strconv.Atoi(t.Parameters[catalog.ParamLastDDLTime])
		return seconds
	}
	// The commits of Hudi and Iceberg leave the DDL time alone. Iceberg numbers its metadata files.
	hudi := func(t *catalog.Table) string { return t.Parameters[catalog.ParamSyncedCommit] }
	iceberg := func(t *catalog.Table) string { return path.Base(t.Parameters["metadata_location"]) }
	if changedAt(want) > 0 && changedAt(have) > changedAt(want) || hudi(have) > hudi(want) || iceberg(have) > iceberg(want) {
		return "it is newer in the target"
	}
	return ""
}

func columnNames(table *catalog.Table) []string {
	if table.Storage == nil || table.IsView() {
		return nil
	}
	return slices.Sorted(maps.Keys(catalog.ColumnTypes(table.Storage.Columns)))
}

func (p *pass) tableStatistics(ctx context.Context, table *catalog.Table) error {
	name, columns := table.TableName(), columnNames(table)
	if len(columns) == 0 {
		return nil
	}
	want, err := p.source.TableStatistics(ctx, name, columns)
	if err != nil || len(want) == 0 {
		return err
	}
	return p.settle(func(p *pass) (bool, error) {
		have, err := p.target.TableStatistics(ctx, name, columns)
		if err != nil || hasStatistics(want, have) {
			return false, err
		}
		return true, p.fix("statistics", changed, []string{name.String()}, func() error {
			if err := p.target.SetTableStatistics(ctx, name, want); err != nil {
				return err
			}
			// The target now takes the statistics for current, which the source may not.
			return p.target.AlterTable(ctx, name, table, catalog.AlterOptions{KeepStats: true})
		})
	})
}
