package writer

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/spill"
)

// clustering is a plan to run.
type clustering struct {
	opts   *Options
	groups [][]hudi.FileSlice // each in one partition
	sortBy []string
	target int64
}

func (c clustering) run(ctx context.Context, r *rewriting) (*hudi.CommitMetadata, error) {
	by, err := sortColumns(r.format.Stored, c.sortBy)
	if err != nil {
		return nil, err
	}
	firsts, jobs := make([]datafile.Target, len(c.groups)), make([]int, len(c.groups))
	for i, group := range c.groups {
		firsts[i], jobs[i] = r.newGroup(group), i
	}
	if err := r.txn.Mark(ctx, firsts); err != nil {
		return nil, err
	}
	bound := &Options{Parallelism: c.opts.Clustering.Parallelism}
	budget := spill.Budget{Bytes: c.opts.BufferMemory / int64(max(1, min(bound.workers(), len(jobs)))), Dir: c.opts.SpillDir}
	written := make([][]hudi.WriteStat, len(jobs))
	err = inParallel(ctx, bound, jobs, func(i int) int64 { return compressionRatio * totalSize(c.groups[i]) }, func(ctx context.Context, i int) (err error) {
		rows := r.readAll(ctx, c.groups[i])
		if len(by) > 0 {
			rows = sorted(rows, spill.NewSorter(r.format.Stored, by, budget))
		}
		written[i], err = r.fill(ctx, firsts[i], c.groups[i], rows, c.target)
		return err
	})
	body := commit.NewBody(hudi.OpCluster, r.schema.Avro, slices.Concat(written...))
	body.Replaced = map[string][]string{}
	for _, slice := range slices.Concat(c.groups...) {
		body.Replaced[slice.Partition] = append(body.Replaced[slice.Partition], slice.FileID)
	}
	return body, err
}

func (r *rewriting) newGroup(sources []hudi.FileSlice) datafile.Target {
	return r.txn.Base(hudi.FileSlice{GroupID: commit.NewGroup(sources[0].Partition)}, sources...)
}

type batches = iter.Seq2[*batch.Batch, error]

func (r *rewriting) readAll(ctx context.Context, group []hudi.FileSlice) batches {
	return func(yield func(*batch.Batch, error) bool) {
		for _, slice := range group {
			for rows, err := range r.read(ctx, slice) {
				if !yield(rows, err) {
					return
				}
			}
		}
	}
}

func sorted(all batches, sorter *spill.Sorter) batches {
	return func(yield func(*batch.Batch, error) bool) {
		defer sorter.Close()
		for rows, err := range all {
			if err == nil {
				err = sorter.Add(rows)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
		sorter.Sorted()(yield)
	}
}

// fill writes rows to as many new file groups as it takes, of which the first is marked already.
func (r *rewriting) fill(ctx context.Context, target datafile.Target, sources []hudi.FileSlice, all batches, size int64) (stats []hudi.WriteStat, err error) {
	var file *datafile.Base
	defer func() {
		if file != nil {
			file.Abort()
		}
	}()
	start := func() (err error) {
		if len(stats) > 0 {
			target = r.newGroup(sources)
			err = r.txn.Mark(ctx, []datafile.Target{target})
		}
		if err == nil {
			file, err = r.format.CreateBase(ctx, r.txn.Files(), target)
		}
		return err
	}
	finish := func() error {
		stat, err := file.Close()
		stat.NumInserts = stat.NumWrites
		file.Abort()
		file, stats = nil, append(stats, stat)
		return err
	}
	for rows, err := range all {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		// A file passes its size by at most one step.
		step := rows.Len()/int(1+16*int64(rows.Size())/size) + 1
		for from := 0; from < rows.Len(); from += step {
			if file == nil {
				err = start()
			}
			if err == nil {
				err = file.Write(rows.Slice(from, min(from+step, rows.Len())))
			}
			if err == nil && file.Size() >= size {
				err = finish()
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if file != nil {
		err = finish()
	}
	return stats, err
}
