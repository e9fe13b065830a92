package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/hudi/merge"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// maxPatchSize bounds the rows of a patch, which are in memory all at once.
const maxPatchSize = 32 * mebibyte

// patch is the cheap way to rewrite a slice: changed rows stay in their places, so that most pages of
// its base file can be copied. It returns the upserts of new keys, which are still to be written. Unless
// it is done it has touched neither the file nor the set.
func (a *attempt) patch(ctx context.Context, t *task, set *merge.Set, file *datafile.Base, stamper *datafile.Stamper) (added selection, done bool, err error) {
	if t.slice.Base == nil || len(t.slice.Logs) > 0 || a.layout.changelog || t.upserts.size() > maxPatchSize {
		return nil, false, nil
	}
	path := t.slice.Path(*t.slice.Base)
	stored, err := a.txn.Table.FS.Open(ctx, path)
	if err != nil {
		return nil, false, err
	}
	defer stored.Close()
	defer func() {
		if errors.Is(err, parquetfile.ErrCorrupt) {
			err = a.txn.Table.FileError(path, err)
		}
	}()
	old, err := parquetfile.Open(stored, stored.Size())
	if err != nil || !file.CanPatch(old) {
		return nil, false, nil // the other way names what is wrong with the file
	}
	edits, by, err := a.findEdits(ctx, old, set)
	if err != nil {
		return nil, false, err
	}
	replacing, order, added := t.sortWinners(set, by)
	rows := batch.New(a.format.Stored)
	if err := a.appendAll(ctx, collector{rows}, stamper, replacing); err != nil {
		return nil, false, err
	}
	return added, true, file.Patch(old, edits, rows.Take(order), len(added)+len(t.inserts) > 0)
}

type collector struct{ *batch.Batch }

func (c collector) Write(rows *batch.Batch) error {
	c.AppendRange(rows, 0, rows.Len())
	return nil
}

// findEdits runs a file's keys past the changes, and returns the change behind each edit that is no drop.
func (a *attempt) findEdits(ctx context.Context, file *parquetfile.File, set *merge.Set) (edits []parquetfile.Edit, by []merge.Change, err error) {
	if set.Len() == 0 {
		return nil, nil, nil
	}
	var columns []int
	for _, f := range a.orderingColumns() {
		columns = append(columns, file.Schema.Index(f.Name))
	}
	var first int64
	for rows, err := range file.Batches(columns, nil) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = set.Replaced(rows.Columns[0], rows, func(row int, change merge.Change) {
				if edits = append(edits, parquetfile.Edit{Row: first + int64(row), Drop: change.Deletes}); !change.Deletes {
					by = append(by, change)
				}
			})
		}
		if err != nil {
			return nil, nil, err
		}
		first += int64(rows.Len())
	}
	return edits, by, nil
}

// sortWinners splits the upserts that are in the result into those that are among some changes and the
// others. Order gives the position among the former of each of the changes.
func (t *task) sortWinners(set *merge.Set, changes []merge.Change) (among selection, order []int32, others selection) {
	type numbered struct{ batch, row, number int32 }
	sorted := make([]numbered, len(changes))
	for i, c := range changes {
		sorted[i] = numbered{c.Batch, c.Row, int32(i)}
	}
	slices.SortFunc(sorted, func(x, y numbered) int { return cmp.Or(int(x.batch-y.batch), int(x.row-y.row)) })
	order = make([]int32, len(changes))
	next := 0
	for i, p := range t.upserts {
		n := len(t.removals) + i
		for _, at := range set.Winners(n) {
			r := ref{p.piece, int(p.picked[at])}
			if next == len(sorted) || int(sorted[next].batch) != n || sorted[next].row != at {
				others.add(r)
				continue
			}
			among.add(r)
			order[sorted[next].number] = int32(next)
			next++
		}
	}
	return among, order, others
}
