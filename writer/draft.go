package writer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/bloom"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/parquetfile"
	"github.com/skep-lake/skep/internal/spill"
)

const (
	// Few drafts are open at a time: many would give tiny row groups, and each leaf of each takes about
	// half a mebibyte to encode.
	maxOpenDrafts = 16
	maxOpenLeaves = 256
	// maxDrafts bounds the open files.
	maxDrafts = 256
	// groupsPerFile is how many drafted row groups about fill a base file.
	groupsPerFile = 8
)

// draft is how a load spills the rows of a partition: as a temporary Parquet file, whose chunks the commit
// copies to base files. So they are encoded once, and take a fifth of the room. They cannot go straight
// to the table, which may not exist yet, and their meta columns depend on the commit that succeeds.
type draft struct {
	partition string
	columns   schema.Schema // the record key, then the table's columns as they were at the time
	temp      *os.File
	out       *parquetfile.Writer // until it is finished
	file      *parquetfile.File   // from then on
}

// drafted is a row group of a draft.
type drafted struct {
	*draft
	group int
}

func (d *draft) finish() (err error) {
	if err = d.out.Close(); err == nil {
		d.file, err = parquetfile.Open(d.temp, d.out.Size())
	}
	return err
}

// mayDraft reports whether all rows go to new files, in whatever way they are divided.
func (b *buffer) mayDraft() bool {
	return (b.opts.Operation == BulkInsert || b.opts.Operation.replaces()) && b.layout.buckets == nil && !b.layout.changelog
}

func countLeaves(fields schema.Schema) (n int) {
	for _, f := range fields {
		n += max(1, countLeaves(f.Type.Fields))
	}
	return n
}

// draftPieces encodes the pieces in memory, and takes them off the buffer's list. It leaves those of a
// partition that has less than an open draft's share of them.
func (b *buffer) draftPieces() error {
	pieces, sizes, total := b.pieces[b.spilled:], map[string]int{}, 0
	for _, p := range pieces {
		sizes[p.partition] += p.size
		total += p.size
	}
	open := min(max(1, maxOpenLeaves/countLeaves(pieces[len(pieces)-1].rows.Schema)), maxOpenDrafts)
	isThin := func(partition string) bool { return sizes[partition] < total/open }
	work, rest := map[*draft][]*piece{}, slices.Clone(b.pieces[:b.spilled])
	for _, p := range pieces {
		d := b.drafting[p.partition]
		if d == nil || !d.columns.Equal(p.rows.Schema) {
			if isThin(p.partition) || len(b.drafts) == maxDrafts {
				rest = append(rest, p)
				continue
			}
			var err error
			if d, err = b.newDraft(p); err != nil {
				return err
			}
		}
		work[d] = append(work[d], p)
	}
	maps.DeleteFunc(b.drafting, func(partition string, _ *draft) bool { return isThin(partition) })
	b.pieces = rest
	if err := b.encode(work); err != nil {
		return err
	}
	return b.trimDrafts()
}

func (b *buffer) newDraft(p *piece) (*draft, error) {
	codec, err := parquetfile.ParseCodec(b.opts.Compression)
	if err != nil {
		return nil, err
	}
	d := &draft{partition: p.partition, columns: p.rows.Schema}
	if d.temp, err = spill.CreateUnnamed(b.opts.SpillDir); err != nil {
		return nil, err
	}
	b.drafts, b.drafting[p.partition] = append(b.drafts, d), d
	size := min(b.opts.MaxFileSize/groupsPerFile+1, parquetfile.DefaultRowGroupSize)
	d.out, err = parquetfile.NewWriter(d.temp, d.columns, parquetfile.Options{Codec: codec, RowGroupSize: int(size)})
	return d, err
}

// encode shares the cores out among the drafts, and where those are too few among their columns.
func (b *buffer) encode(work map[*draft][]*piece) error {
	var group errgroup.Group
	group.SetLimit(b.opts.workers())
	for d, pieces := range work {
		d.out.Helpers = max(0, b.opts.workers()/len(work)-1)
		group.Go(func() error {
			for _, p := range pieces {
				if err := d.out.Write(p.rows); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// trimDrafts finishes those that take no more rows, and leaves the others half of the buffer's memory.
func (b *buffer) trimDrafts() error {
	for _, d := range b.drafts {
		if d.file == nil && b.drafting[d.partition] != d {
			if err := d.finish(); err != nil {
				return err
			}
		}
	}
	for b.draftMemory() > b.opts.BufferMemory/2 {
		largest := slices.MaxFunc(slices.Collect(maps.Values(b.drafting)), func(x, y *draft) int { return cmp.Compare(x.out.Buffered(), y.out.Buffered()) })
		if err := largest.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (b *buffer) draftMemory() (size int64) {
	for _, d := range b.drafting {
		size += d.out.Buffered()
	}
	return size
}

// finishDrafts makes all of them readable.
func (b *buffer) finishDrafts() error {
	clear(b.drafting)
	if err := b.trimDrafts(); err != nil {
		return fmt.Errorf("spill rows to a temporary file: %w", err)
	}
	return nil
}

// placeDrafts fills new file groups with the drafted rows, and the last of each partition with other rows.
func (a *attempt) placeDrafts() {
	// What the sequence number adds to a row, and the bloom filter.
	perRow := int64(6 + bloom.EncodedBytesPerKey)
	if a.format.Parquet.Codec == parquetfile.Uncompressed {
		perRow += 26
	}
	type filling struct {
		*task
		size, rows int64
	}
	last := map[string]filling{}
	for _, d := range a.rows.drafts {
		for i, group := range d.file.RowGroups {
			f, size := last[d.partition], group.Size+perRow*group.Rows
			if f.task == nil || f.size+size > a.opts.MaxFileSize {
				f = filling{task: a.taskOf(hudi.FileSlice{GroupID: commit.NewGroup(d.partition)})}
			}
			f.drafted, f.rewrite = append(f.drafted, drafted{d, i}), true
			last[d.partition] = filling{f.task, f.size + size, f.rows + group.Rows}
		}
	}
	for partition, f := range last {
		room := max(0, a.opts.MaxFileSize-f.size) / (f.size/f.rows + 1)
		f.inserts, a.homeless[partition] = a.homeless[partition].cut(int(room))
	}
}

// writeDrafted returns how many rows it has added.
func (a *attempt) writeDrafted(ctx context.Context, file *datafile.Base, stamper *datafile.Stamper, groups []drafted) (n int64, err error) {
	for _, d := range groups {
		if d.columns[1:].Equal(a.columns) {
			err = file.CopyGroup(d.file, d.group, stamper)
		} else {
			err = a.reencode(file, stamper, d)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return n, err
		}
		n += d.file.RowGroups[d.group].Rows
	}
	return n, nil
}

// reencode writes rows that were drafted before the table's columns changed.
func (a *attempt) reencode(file *datafile.Base, stamper *datafile.Stamper, d drafted) error {
	for rows, err := range d.file.Batches(nil, []int{d.group}) {
		if err != nil {
			return err
		}
		columns, err := a.currentColumns(rows)
		if err != nil {
			return err
		}
		if err := file.Write(stamper.Stamp(rows.Columns[0], columns)); err != nil {
			return err
		}
	}
	return nil
}
