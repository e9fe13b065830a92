package hivesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// An executor carries out the steps of a plan in one mode.
type executor interface {
	createDatabase(ctx context.Context, db *catalog.Database) error
	createTable(ctx context.Context, wanted *catalog.Table) error
	// redefine fails with catalog.ErrConflict if the entry is no longer current.
	redefine(ctx context.Context, current, wanted *catalog.Table) error
	addPartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error
	changePartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error
	// dropPartitions leaves the files, which Hudi's cleaner owns. Where the metastore can tell, it fails
	// like redefine.
	dropPartitions(ctx context.Context, current *catalog.Table, partitions []*catalog.Partition) error
}

type partitionCall func(context.Context, *catalog.Table, []*catalog.Partition) error

var errRaced = catalog.Errorf(catalog.ErrConflict, "the entry changed during the sync")

// apply adds what it has repaired to done. One entry's failure does not hold back the others.
func (c *comparison) apply(ctx context.Context, done *Plan) error {
	var exec executor = hms{c.catalog}
	if c.hs2 != nil {
		exec = jdbc{hms{c.catalog}, c.hs2}
	}
	if c.noDatabase {
		db := &catalog.Database{Name: c.entries[0].name.Database, Description: "automatically created by hoodie"}
		if err := exec.createDatabase(ctx, db); err == nil {
			done.Differences = append(done.Differences, c.missingDatabase())
		} else if _, absent := c.catalog.Database(ctx, db.Name); absent != nil { // or else another sync made it
			return fmt.Errorf("create database %s: %w", db.Name, err)
		}
	}
	var first error
	for _, e := range c.entries {
		if err := c.applyTo(ctx, exec, e, done); err != nil && first == nil {
			first = fmt.Errorf("sync %s: %w", e.name, err)
		}
	}
	return first
}

func (c *comparison) applyTo(ctx context.Context, exec executor, e *entry, done *Plan) error {
	if len(e.definition) > 0 {
		if err := c.redefine(ctx, exec, e); err != nil {
			return err
		}
		done.Differences = append(done.Differences, e.definition...)
	}
	// Additions come last, since skep passes over one whose directory is still listed under other values.
	if err := c.dropPartitions(ctx, exec, e); err != nil {
		return err
	}
	for _, step := range []struct {
		run        partitionCall
		partitions []*catalog.Partition
	}{{exec.changePartitions, e.change}, {exec.addPartitions, e.add}} {
		for batch := range c.batches(step.partitions) {
			if err := step.run(ctx, e.wanted, batch); err != nil {
				return err
			}
		}
	}
	var bad error
	for _, d := range e.others {
		if d.Kind != BadPartition {
			done.Differences = append(done.Differences, d)
		} else if bad == nil {
			bad = fmt.Errorf("the partition %s cannot be registered: %s", d.Subject, d.Detail)
		}
	}
	if bad != nil {
		return bad
	}
	if err := c.record(ctx, e); err != nil {
		return err
	}
	done.Differences = append(done.Differences, c.behind(e)...)
	return nil
}

func (c *comparison) batches(partitions []*catalog.Partition) iter.Seq[[]*catalog.Partition] {
	return slices.Chunk(partitions, cmp.Or(c.opts.BatchSize, defaultBatchSize))
}

func (c *comparison) redefine(ctx context.Context, exec executor, e *entry) error {
	if e.current == nil {
		err := exec.createTable(ctx, e.wanted)
		if errors.Is(err, catalog.ErrAlreadyExists) {
			return errRaced
		}
		return err
	}
	// Comparing the partitions may have taken long, and Hive ignores all or part of the condition.
	if now, err := c.lookUp(ctx, e.name); err != nil {
		return err
	} else if now == nil || now.Fingerprint() != e.current.Fingerprint() {
		return errRaced
	}
	if len(e.columnDifferences(e.current.Storage.Columns)) == 0 {
		e.wanted.Storage.Columns = e.current.Storage.Columns
	}
	err := exec.redefine(ctx, e.current, e.wanted)
	// Hive compares types by position, so it refuses most new columns unless they come last.
	if err != nil && strings.Contains(err.Error(), "in their respective positions") {
		e.wanted.Storage.Columns = e.inCurrentOrder()
		err = exec.redefine(ctx, e.current, e.wanted)
	}
	return err
}

// reread returns the entry, provided that it is as this sync has left it.
func (c *comparison) reread(ctx context.Context, e *entry) (*catalog.Table, error) {
	current, err := c.lookUp(ctx, e.name)
	if err == nil && (current == nil || checkpointOf(current) != checkpointOf(e.wanted) || len(e.differences(current)) > 0) {
		err = errRaced
	}
	return current, err
}

// record moves the entry's checkpoint, provided that no other sync has touched the entry meanwhile.
func (c *comparison) record(ctx context.Context, e *entry) error {
	current, at := e.current, checkpointAt(c.table)
	if len(e.definition)+len(e.others) > 0 {
		// Reading again also keeps the window short on a Hive that ignores the condition.
		var err error
		if current, err = c.reread(ctx, e); err != nil {
			return err
		}
	}
	open := c.stillOpen(noticeOf(current))
	moves := checkpointOf(current) != at
	if !moves && open.String() == current.Parameters[paramDropping] {
		return nil
	}
	c.overtookADrop = c.overtookADrop || moves && len(open.leases) > 0
	advanced := current.Clone()
	at.recordIn(advanced)
	open.recordIn(advanced)
	return hms{c.catalog}.redefine(ctx, current, advanced)
}

// hms applies a plan with the metastore's own calls.
type hms struct{ catalog Catalog }

func (h hms) createDatabase(ctx context.Context, db *catalog.Database) error {
	return h.catalog.CreateDatabase(ctx, db)
}

func (h hms) createTable(ctx context.Context, wanted *catalog.Table) error {
	return h.catalog.CreateTable(ctx, wanted)
}

// redefine sets two conditions: Hive knows the one on a parameter, and skep also the one on the whole entry.
func (h hms) redefine(ctx context.Context, current, wanted *catalog.Table) error {
	opts := catalog.AlterOptions{KeepStats: true, ExpectedFingerprint: current.Fingerprint()}
	opts.Cascade = len(wanted.PartitionKeys) > 0 && !catalog.SameColumns(current.Storage.Columns, wanted.Storage.Columns)
	if synced := current.Parameters[paramLastCommit]; synced != "" {
		opts.ExpectedKey, opts.ExpectedValue = paramLastCommit, synced
	}
	return h.catalog.AlterTable(ctx, current.TableName(), wanted, opts)
}

func (h hms) addPartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error {
	return h.catalog.AddPartitions(ctx, table.TableName(), partitions, true)
}

func (h hms) changePartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error {
	return h.catalog.AlterPartitions(ctx, table.TableName(), partitions)
}

func (h hms) dropPartitions(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) error {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = catalog.PartitionName(table.PartitionKeys, p.Values)
	}
	return h.catalog.DropPartitions(ctx, table.TableName(), names, catalog.DropOptions{IfExists: true, ExpectedFingerprint: table.Fingerprint()})
}
