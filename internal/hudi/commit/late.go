package commit

import (
	"context"
	"io/fs"
	"path"
	"slices"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

// UndoLateFiles repeats the rollbacks on the active timeline. A writer that was only taken for dead may
// have finished a file since. Other engines count that file if its time is before the timeline's start,
// or is that of a plan which has run again.
//
// Start is the time that archiving is about to make the timeline's first, or "".
func (l *Locked) UndoLateFiles(ctx context.Context, start string) error {
	undone, err := l.RolledBack(ctx)
	if err != nil || len(undone) == 0 {
		return err
	}
	for _, rollback := range l.Timeline.Filter(func(i hudi.Instant) bool { return i.Action == hudi.ActionRollback && i.State == hudi.Completed }) {
		record, err := l.Rollback(ctx, rollback)
		if err != nil {
			return err
		}
		for _, failed := range record.Commits {
			if slices.Contains(undone, failed) {
				err = l.undoAgain(ctx, failed, rollback.Time, record, failed < start && !l.Timeline.Precedes(failed))
			} else {
				err = l.removeRuns(ctx, failed, record)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func deletedBy(record *hudi.RollbackMetadata) (markers []marker) {
	for partition, p := range record.Partitions {
		for _, name := range p.Deleted {
			markers = append(markers, marker{path: path.Join(partition, path.Base(name))})
		}
	}
	return markers
}

// eachFile passes over what a damaged record may name besides data files.
func eachFile(ctx context.Context, markers []marker, do func(context.Context, marker, hudi.File) error) error {
	return hudi.ForEach(ctx, markers, func(ctx context.Context, m marker) error {
		if file, isData := hudi.ParseFileName(path.Base(m.path)); isData && fs.ValidPath(m.path) {
			return do(ctx, m, file)
		}
		return nil
	})
}

// removeRuns deletes what failed runs of a plan wrote, once its commit can vouch that it is no part of it.
func (l *Locked) removeRuns(ctx context.Context, plan string, record *hudi.RollbackMetadata) error {
	instant, _ := l.Timeline.Find(plan)
	if !instant.IsCommit() {
		return nil
	}
	body, err := l.Commit(ctx, instant)
	if err != nil {
		return err
	}
	committed := map[string]bool{}
	for _, stats := range body.WriteStats {
		for _, stat := range stats {
			committed[path.Base(stat.Path)] = true
		}
	}
	return eachFile(ctx, deletedBy(record), func(ctx context.Context, m marker, file hudi.File) error {
		if file.IsLog() || file.Instant != plan || !file.HasOwnToken() || len(committed) == 0 || committed[file.Name] {
			return nil
		}
		return l.FS.Remove(ctx, m.path)
	})
}

// undoAgain cancels blocks in logs that are shared only if it is the last chance, as that adds a log each time.
func (l *Locked) undoAgain(ctx context.Context, failed, rollback string, record *hudi.RollbackMetadata, lastChance bool) error {
	markers, err := readMarkers(ctx, l.FS, failed, "") // those made since
	if err != nil {
		return err
	}
	err = eachFile(ctx, append(markers, deletedBy(record)...), func(ctx context.Context, m marker, file hudi.File) error {
		if file.IsLog() { // another writer may have taken its name since
			blocks, _, err := blocksOf(ctx, l.FS, m.path)
			if err != nil || !slices.ContainsFunc(blocks, func(b logfile.Block) bool { return b.Header[logfile.HeaderInstant] == failed }) {
				return err
			}
			if !lastChance && isShared(l.FS, blocks, failed) {
				return nil
			}
		}
		return undo(ctx, l.Table, failed, rollback, []marker{m})
	})
	if err != nil || !lastChance && !l.Timeline.Precedes(failed) {
		return err
	}
	return removeTraces(ctx, l.FS, failed, true)
}
