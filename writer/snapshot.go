package writer

import (
	"context"
	"iter"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/index"
	"github.com/skep-lake/skep/internal/hudi/merge"
)

// snapshot is what a writer knows of the table's files. It is kept from commit to commit and corrected
// by the timeline, so that a small commit lists only what others have changed.
type snapshot struct {
	view     *hudi.View
	seen     *hudi.Timeline              // the view's, and our commit since
	slices   map[string][]hudi.FileSlice // the latest ones, of the partitions that have been listed
	complete bool                        // all partitions have been
	// deletes remembers which log files have a delete block.
	deletes map[string]bool
	// index catches up by itself, when a commit needs it.
	index *index.Index
}

func newSnapshot(x *index.Index) *snapshot {
	return &snapshot{slices: map[string][]hudi.FileSlice{}, index: x, deletes: map[string]bool{}}
}

func (s *snapshot) forget() {
	clear(s.slices)
	clear(s.deletes)
	s.view, s.seen, s.complete = nil, nil, false
}

// advance moves on to a later state of the table.
func (s *snapshot) advance(ctx context.Context, now *hudi.Table) (err error) {
	if s.seen != nil {
		changes, ok, err := commit.ChangesSince(ctx, s.seen, now)
		if err != nil {
			return err
		}
		// A rollback removes logs and adds others.
		if !ok || slices.ContainsFunc(s.seen.Pending(), func(i hudi.Instant) bool { _, found := now.Timeline.Find(i.Time); return !found }) {
			s.forget()
		}
		for _, change := range changes {
			for id := range commit.Touched(change.Body) {
				s.drop(id.Partition)
				s.complete = false
			}
		}
	}
	s.seen = now.Timeline
	s.view, err = now.View(ctx, "")
	return err
}

func (s *snapshot) drop(partition string) {
	for _, slice := range s.slices[partition] {
		for _, log := range slice.Logs {
			delete(s.deletes, log.Name)
		}
	}
	delete(s.slices, partition)
}

// list makes sure that the slices of some partitions are known.
func (s *snapshot) list(ctx context.Context, partitions []string) error {
	partitions = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(partitions))), func(p string) bool {
		_, known := s.slices[p]
		return known || s.complete
	})
	found, err := hudi.Each(ctx, partitions, s.view.Slices)
	for i := 0; err == nil && i < len(partitions); i++ {
		s.slices[partitions[i]] = found[i]
	}
	return err
}

// slice returns the latest of a file group in a partition that has been listed.
func (s *snapshot) slice(id hudi.GroupID) *hudi.FileSlice {
	known := s.slices[id.Partition]
	if i := slices.IndexFunc(known, func(k hudi.FileSlice) bool { return k.FileID == id.FileID }); i >= 0 {
		return &known[i]
	}
	return nil
}

func (s *snapshot) listAll(ctx context.Context) error {
	if s.complete {
		return nil
	}
	partitions, err := s.view.Table.Walk(ctx, []string{""}, nil)
	if err == nil {
		partitions, err = s.view.WithVanished(ctx, partitions, func(string) bool { return true })
	}
	for _, p := range partitions {
		if s.slices[p.Path], err = s.view.SlicesIn(ctx, p); err != nil {
			delete(s.slices, p.Path)
			break
		}
	}
	s.complete = err == nil
	return err
}

// record puts a slice that we have committed in the place of its group's last.
func (s *snapshot) record(slice hudi.FileSlice) {
	known, listed := s.slices[slice.Partition]
	if last := s.slice(slice.GroupID); last != nil {
		*last = slice
	} else if listed || s.complete {
		s.slices[slice.Partition] = append(known, slice)
	}
}

// readSlice yields some columns of a slice's merged rows. Each batch is valid until the next.
func readSlice(ctx context.Context, view *hudi.View, slice hudi.FileSlice, table, columns schema.Schema) iter.Seq2[*batch.Batch, error] {
	return merge.Read(ctx, view, slice, merge.Options{Columns: columns, Table: hudi.Schema{Columns: table}, Reuse: true})
}
