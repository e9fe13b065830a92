package writer

import (
	"context"
	"fmt"
	"slices"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/hudi/index"
	"github.com/skep-lake/skep/internal/hudi/keygen"
)

// task is what a commit does to one file group, in the order of the fields.
type task struct {
	slice hudi.FileSlice // only the GroupID, if the group is new

	removals selection // rows whose keys leave the group
	upserts  selection // rows that the merge rule sets against the stored ones; all rows, in a changelog
	drafted  []drafted // rows of a new group that are encoded already
	inserts  selection // rows that are just added

	// doubts are rows that are stale if the group has their key with a greater ordering value.
	doubts selection
	// rewrite makes a new base file of the slice and the rows, and not a log.
	rewrite bool

	target  datafile.Target
	stats   []hudi.WriteStat
	written []hudi.FileSlice
}

func (t *task) isNew() bool { return t.slice.BaseInstant == "" }

func (t *task) isEmpty() bool {
	return len(t.removals)+len(t.upserts)+len(t.drafted)+len(t.inserts) == 0
}

// size is about how many bytes the task goes through.
func (t *task) size() int64 {
	size := t.upserts.size() + t.inserts.size()
	for _, d := range t.drafted {
		size += d.file.RowGroups[d.group].Size
	}
	if t.rewrite {
		size += compressionRatio * t.slice.Size()
	}
	return size
}

func (a *attempt) taskOf(slice hudi.FileSlice) *task {
	t := a.byGroup[slice.GroupID]
	if t == nil {
		t = &task{slice: slice}
		a.byGroup[slice.GroupID], a.tasks = t, append(a.tasks, t)
	}
	return t
}

// route gives each buffered row to the file group that has its key, or else to a.homeless.
func (a *attempt) route(ctx context.Context) error {
	switch {
	case a.layout.buckets != nil:
		return a.routeToBuckets()
	case a.usesIndex():
		return a.lookUp(ctx)
	}
	for _, p := range a.rows.pieces {
		a.routePiece(p, index.Found{}, nil)
	}
	return nil
}

func (a *attempt) routeByIndex(ctx context.Context) error {
	if err := a.fillIndex(ctx); err != nil {
		return err
	}
	wanted := make([]index.Keys, len(a.rows.pieces))
	for i, p := range a.rows.pieces {
		wanted[i] = index.Keys{Partition: p.partition, Keys: p.keys()}
	}
	if err := a.files.index.Fetch(ctx, wanted); err != nil {
		return err
	}
	tasks := map[*index.Group]*task{}
	taskOf := func(g *index.Group) *task {
		if tasks[g] == nil {
			tasks[g] = a.taskOf(hudi.FileSlice{GroupID: g.GroupID})
		}
		return tasks[g]
	}
	for pieces := range slices.Chunk(a.rows.pieces, 4*a.opts.workers()) {
		found, err := hudi.Each(ctx, pieces, func(_ context.Context, p *piece) (index.Found, error) {
			defer p.evict()
			return a.files.index.Find(wanted[p.number])
		})
		if err != nil {
			return err
		}
		for i, p := range pieces {
			a.routePiece(p, found[i], taskOf)
		}
	}
	return a.findSlices(ctx)
}

func (a *attempt) routePiece(p *piece, found index.Found, taskOf func(*index.Group) *task) {
	homeless := a.homeless[p.partition]
	for row := range p.marks {
		if r := (ref{p, row}); a.counts(r) && !a.routeRow(r, found.Of(row), taskOf) {
			homeless.add(r)
		}
	}
	a.homeless[p.partition] = homeless
}

// counts reports whether a row is to be written at all, and clears what the last attempt found out about it.
func (a *attempt) counts(r ref) bool {
	*r.mark() &^= stale
	return *r.mark()&late == 0 && (*r.mark()&superseded == 0 || a.layout.changelog)
}

// routeRow reports whether a row needs no new home.
func (a *attempt) routeRow(r ref, matches []index.Match, taskOf func(*index.Group) *task) (placed bool) {
	for _, m := range matches {
		switch {
		case m.State != index.Live:
		case m.Partition == r.partition:
			a.change(taskOf(m.Group), r)
			placed = true
		case *r.mark()&superseded == 0:
			a.remove(taskOf(m.Group), r)
		}
	}
	// A delete of an unknown key is nothing, unless a changelog has just recorded the row that it deletes.
	if placed || r.mark().deletes() && (!a.layout.changelog || *r.mark()&follows == 0) {
		return true
	}
	// A key comes back to the group whose base file still has it, or Hudi's bloom index would find it twice.
	for _, m := range matches {
		if m.Partition != r.partition {
			continue
		}
		if t := taskOf(m.Group); a.layout.changelog {
			t.upserts.add(r)
		} else {
			t.inserts.add(r)
		}
		return true
	}
	return false
}

// change applies a row to a group in its own partition that has its key or, under buckets, may have it.
func (a *attempt) change(t *task, r ref) {
	switch m := *r.mark(); {
	case a.layout.changelog:
		if t.upserts.add(r); m.deletes() && m&superseded == 0 && a.layout.buckets == nil {
			a.doubt(t, r)
		}
	case m.deletes():
		a.remove(t, r)
	case m&forced != 0:
		a.remove(t, r)
		t.inserts.add(r)
	default:
		t.upserts.add(r)
	}
}

// remove takes a row's key out of a group. Whether it may is settled before anything is written,
// because Hudi's releases disagree on a delete that has an ordering value.
func (a *attempt) remove(t *task, r ref) {
	if a.layout.buckets == nil || !t.isNew() {
		t.removals.add(r)
		a.doubt(t, r)
	}
}

func (a *attempt) doubt(t *task, r ref) {
	if _, guarded := a.rows.guardOf(r); guarded && a.layout.rule.ComparesStored() {
		t.doubts.add(r)
	}
}

func (a *attempt) routeToBuckets() error {
	byPartition := map[string]map[int]*task{}
	for _, p := range a.rows.pieces {
		tasks := byPartition[p.partition]
		if tasks == nil {
			var err error
			if tasks, err = a.bucketsIn(p.partition); err != nil {
				return err
			}
			byPartition[p.partition] = tasks
		}
		for row := range p.marks {
			r := ref{p, row}
			if !a.counts(r) {
				continue
			}
			bucket := a.layout.buckets.Of(p.keys().Bytes(row))
			t := tasks[bucket]
			if t == nil {
				t = a.taskOf(hudi.FileSlice{GroupID: hudi.GroupID{Partition: p.partition, FileID: keygen.BucketFileID(bucket)}})
				tasks[bucket] = t
			}
			if a.layout.changelog || a.opts.Operation.isKeyed() && (!t.isNew() || r.mark().deletes()) {
				a.change(t, r)
			} else {
				t.inserts.add(r)
			}
		}
		p.evict()
	}
	return nil
}

func (a *attempt) bucketsIn(partition string) (map[int]*task, error) {
	tasks := map[int]*task{}
	if a.opts.Operation.replaces() {
		return tasks, nil
	}
	for _, slice := range a.files.slices[partition] {
		bucket, ok := keygen.BucketOfFile(slice.FileID)
		if !ok || bucket >= a.layout.buckets.Count() || tasks[bucket] != nil {
			return nil, fmt.Errorf("file group %s in partition %q is not one of the table's %d buckets: a writer without the bucket index has been at work",
				slice.FileID, partition, a.layout.buckets.Count())
		}
		tasks[bucket] = a.taskOf(slice)
	}
	return tasks, nil
}
