package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/hudi/evolve"
	"github.com/skep-lake/skep/internal/hudi/merge"
)

const (
	// writeRows is how many rows go to a file between two looks at its size.
	writeRows = 4096
	// deletesPerBlock bounds a delete block, which readers hold in memory whole.
	deletesPerBlock = 1 << 18
)

var operationNames = [...]string{batch.Insert: "I", batch.UpdateBefore: "-U", batch.UpdateAfter: "U", batch.Delete: "D"}

// stamp returns picked rows as they are stored. In a changelog, kind gives the kind of each.
func (a *attempt) stamp(stamper *datafile.Stamper, p pick, kind func(i int) batch.RowKind) (*batch.Batch, error) {
	rows := p.batch()
	columns, err := a.currentColumns(rows)
	if err != nil {
		return nil, err
	}
	if a.layout.changelog {
		operations := batch.NewVector(keyField.Type)
		for i := range p.picked {
			operations.AppendString(operationNames[kind(i)])
		}
		columns = slices.Concat([]*batch.Vector{operations}, columns)
	}
	return stamper.Stamp(rows.Columns[0], columns), nil
}

// currentColumns returns buffered rows without their key, as the table has them now.
func (a *attempt) currentColumns(rows *batch.Batch) ([]*batch.Vector, error) {
	if rows.Schema[1:].Equal(a.columns) {
		return rows.Columns[1:], nil
	}
	evolved, err := evolve.To(rows, a.columns)
	if err != nil {
		return nil, err
	}
	return evolved.Columns, nil
}

func (a *attempt) newStamper(target datafile.Target) *datafile.Stamper {
	return a.format.NewStamper(target, int(a.stampers.Add(1)))
}

func (a *attempt) write(ctx context.Context, t *task) error {
	switch {
	case !t.rewrite:
		return a.writeLog(ctx, t)
	case t.isNew():
		return a.writeNewGroups(ctx, t)
	}
	return a.rewrite(ctx, t)
}

// writeNewGroups starts another file group whenever one is full, unless it is a bucket.
func (a *attempt) writeNewGroups(ctx context.Context, t *task) error {
	for target, groups, rows := t.target, t.drafted, slices.Clone(t.inserts); ; groups = nil {
		err := a.writeBase(ctx, t, target, func(file *datafile.Base, stamper *datafile.Stamper) (written counts, err error) {
			if written.inserted, err = a.writeDrafted(ctx, file, stamper, groups); err != nil {
				return written, err
			}
			for len(rows) > 0 && (written.inserted == 0 || a.layout.buckets != nil || file.Size() < a.opts.MaxFileSize) {
				n := min(len(rows[0].picked), writeRows, int(a.opts.MaxFileSize/a.recordSize/16+1))
				if err := a.appendTo(file, stamper, pick{rows[0].piece, rows[0].picked[:n]}); err != nil {
					return written, err
				}
				if rows[0].picked = rows[0].picked[n:]; len(rows[0].picked) == 0 {
					rows[0].evict()
					rows = rows[1:]
				}
				written.inserted += int64(n)
			}
			return written, nil
		})
		if err != nil || len(rows) == 0 {
			return err
		}
		target = a.txn.Base(hudi.FileSlice{GroupID: commit.NewGroup(target.Partition)})
		if err := a.txn.Mark(ctx, []datafile.Target{target}); err != nil {
			return err
		}
	}
}

type counts struct{ inserted, updated, deleted int64 }

func (t *task) add(stat hudi.WriteStat, c counts, slice hudi.FileSlice) {
	stat.NumInserts, stat.NumUpdateWrites, stat.NumDeletes = c.inserted, c.updated, c.deleted
	t.stats, t.written = append(t.stats, stat), append(t.written, slice)
}

func (a *attempt) writeBase(ctx context.Context, t *task, target datafile.Target, fill func(*datafile.Base, *datafile.Stamper) (counts, error)) error {
	file, err := a.format.CreateBase(ctx, a.txn.Files(), target)
	if err != nil {
		return err
	}
	defer file.Abort()
	c, err := fill(file, a.newStamper(target))
	if err != nil {
		return err
	}
	stat, err := file.Close()
	t.add(stat, c, hudi.FileSlice{GroupID: target.GroupID, BaseInstant: target.Instant, Base: new(target.File(stat.FileSize))})
	return err
}

type rowWriter interface{ Write(*batch.Batch) error }

func (a *attempt) appendTo(file rowWriter, stamper *datafile.Stamper, p pick) error {
	rows, err := a.stamp(stamper, p, func(i int) batch.RowKind { return p.marks[p.picked[i]].kind() })
	if err != nil {
		return err
	}
	return file.Write(rows)
}

func (a *attempt) appendAll(ctx context.Context, file rowWriter, stamper *datafile.Stamper, rows selection) error {
	for _, p := range rows {
		if err := errors.Join(a.appendTo(file, stamper, p), ctx.Err()); err != nil {
			return err
		}
		p.evict()
	}
	return nil
}

// rewrite writes the stored rows that stay, with their commit times, and then the new ones. If there
// are none it still writes the file, or the old one would count.
func (a *attempt) rewrite(ctx context.Context, t *task) error {
	set, err := a.changesOf(t)
	if err != nil {
		return err
	}
	return a.writeBase(ctx, t, t.target, func(file *datafile.Base, stamper *datafile.Stamper) (c counts, err error) {
		winners, patched, err := a.patch(ctx, t, set, file, stamper)
		if err == nil && !patched {
			winners, err = a.writeSurvivors(ctx, t, set, file)
		}
		if err != nil {
			return c, err
		}
		c.inserted, c.updated, c.deleted = set.Counts()
		c.inserted += int64(t.inserts.len())
		return c, a.appendAll(ctx, file, stamper, slices.Concat(winners, t.inserts))
	})
}

// writeSurvivors decodes the slice, encodes the rows that stay, and returns the upserts that have won.
func (a *attempt) writeSurvivors(ctx context.Context, t *task, set *merge.Set, file *datafile.Base) (selection, error) {
	for stored, err := range readSlice(ctx, a.files.view, t.slice, a.columns, a.format.Stored) {
		if err == nil && set.Len() > 0 {
			var stay []int32
			if stay, err = set.Survivors(stored.Columns[datafile.KeyColumn], stored); len(stay) < stored.Len() {
				stored = stored.Take(stay)
			}
		}
		if err == nil {
			err = file.Write(stored)
		}
		if err != nil {
			return nil, err
		}
	}
	_, _, winners := t.sortWinners(set, nil)
	return winners, nil
}

func (a *attempt) changesOf(t *task) (*merge.Set, error) {
	set := merge.NewSet(a.layout.rule)
	set.EveryMatch = true
	for i, p := range slices.Concat(t.removals, t.upserts) {
		rows := a.orderings(p)
		var deleted []bool
		if i < len(t.removals) {
			deleted = slices.Repeat([]bool{true}, len(p.picked))
			for _, v := range rows.Columns[1:] {
				v.Nulls = deleted // they are settled, so they go by no ordering value
			}
		}
		if err := set.Add(rows.Columns[0], rows, deleted); err != nil {
			return nil, err
		}
		p.evict()
	}
	return set, nil
}

func (a *attempt) writeLog(ctx context.Context, t *task) error {
	base := ""
	if t.slice.Base != nil && t.slice.BaseInstant == t.target.Previous {
		base = t.slice.Base.Name
	}
	file, err := a.format.CreateLog(ctx, a.txn.Files(), t.target, base)
	if err != nil {
		return err
	}
	defer file.Abort()
	c := counts{int64(t.inserts.len()), int64(t.upserts.len()), int64(t.removals.len())}
	if a.layout.changelog {
		c, err = a.logChanges(file, t)
	} else if err = logRemovals(file, t.removals); err == nil {
		err = a.appendAll(ctx, file, a.newStamper(t.target), slices.Concat(t.upserts, t.inserts))
	}
	if err != nil {
		return err
	}
	stat, err := file.Close()
	slice := t.slice
	slice.BaseInstant, slice.Logs = cmp.Or(slice.BaseInstant, t.target.Instant), append(slices.Clip(slice.Logs), t.target.File(stat.FileSize))
	t.add(stat, c, slice)
	return err
}

func logRemovals(file *datafile.Log, removals selection) error {
	var keys [][]byte
	for r := range removals.all() {
		if keys = append(keys, r.keys().Bytes(r.row)); len(keys) == deletesPerBlock {
			if err := file.Delete(keys); err != nil {
				return err
			}
			keys = keys[:0]
		}
	}
	return file.Delete(keys)
}

// logChanges writes each row with its kind. A row whose key does not end up in this partition is
// followed by a delete, and so is the stored row of a key that leaves.
func (a *attempt) logChanges(file *datafile.Log, t *task) (c counts, err error) {
	stamper := a.newStamper(t.target)
	for i, p := range slices.Concat(t.upserts, t.removals) {
		var kinds []batch.RowKind
		logged := pick{piece: p.piece}
		for _, row := range p.picked {
			m := p.marks[row]
			if i < len(t.upserts) {
				logged.picked, kinds = append(logged.picked, row), append(kinds, m.kind())
			}
			if i >= len(t.upserts) || !m.deletes() && m&(movedOn|stale) != 0 {
				logged.picked, kinds = append(logged.picked, row), append(kinds, batch.Delete)
			}
		}
		for _, kind := range kinds {
			switch kind {
			case batch.Insert:
				c.inserted++
			case batch.UpdateAfter:
				c.updated++
			case batch.Delete:
				c.deleted++
			}
		}
		rows, err := a.stamp(stamper, logged, func(i int) batch.RowKind { return kinds[i] })
		if err == nil {
			err = file.Write(rows)
		}
		if err != nil {
			return c, err
		}
		p.evict()
	}
	return c, nil
}
