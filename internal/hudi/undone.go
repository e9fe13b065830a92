package hudi

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
)

// PropUndone lists the writes that were rolled back, oldest first. A writer that was only taken for
// dead may write more files, which would pass for committed once the timeline starts after them. The
// properties outlast archiving and are read in any case.
//
// An entry is an instant time or, for one run of a plan that may be run again, "<write token>_<time>".
const PropUndone = "skep.undone"

func (f File) run() string { return f.WriteToken + "_" + f.Instant }

// RolledBack returns what the rollbacks on the active timeline undid, as entries of PropUndone.
func (t *Table) RolledBack(ctx context.Context) ([]string, error) {
	rollbacks := t.Timeline.Filter(func(i Instant) bool { return i.Action == ActionRollback && i.State == Completed })
	undone, err := Each(ctx, rollbacks, t.undoneBy)
	return slices.Concat(undone...), err
}

func (t *Table) undoneBy(ctx context.Context, rollback Instant) ([]string, error) {
	record, err := t.Rollback(ctx, rollback)
	if errors.Is(err, fs.ErrNotExist) { // a restore has removed it
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var undone []string
	for _, time := range record.Commits {
		_, active := t.Timeline.Find(time)
		if mayComplete := active || t.Timeline.Precedes(time) && t.mayBePlan(record, time); !mayComplete && isDigits(time) {
			undone = append(undone, time)
		}
	}
	if len(undone) == len(record.Commits) {
		return undone, nil
	}
	for _, partition := range record.Partitions {
		for _, name := range partition.Deleted {
			if f, ok := ParseFileName(path.Base(name)); ok && !f.IsLog() && f.HasOwnToken() && !slices.Contains(undone, f.run()) {
				undone = append(undone, f.run())
			}
		}
	}
	return undone, nil
}

// mayBePlan reports whether an instant that was rolled back may have run again under its own time.
func (t *Table) mayBePlan(record *RollbackMetadata, time string) bool {
	write := ActionCommit
	if t.Config.Type == MergeOnRead {
		write = ActionDeltaCommit
	}
	return !slices.Contains(record.Instants, InstantInfo{Time: time, Action: string(write)})
}
