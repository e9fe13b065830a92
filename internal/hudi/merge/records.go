package merge

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
	"github.com/skep-lake/skep/internal/parquetfile"
)

func (b *logBlock) isPartial() bool { return b.Header[logfile.HeaderPartial] == "true" }

// collect is the first pass over the logs, which reads only what decides between records.
func (r *sliceReader) collect(ctx context.Context, blocks []*logBlock, keys shard) (err error) {
	if len(blocks) == 0 {
		return nil
	}
	if r.rule, err = RuleOf(r.table.Config); err != nil {
		return err
	}
	// Flink records its default ordering field, ts, even for a table that has no such column.
	r.rule.OrderingFields = slices.DeleteFunc(slices.Clone(r.rule.OrderingFields), func(name string) bool { return len(r.Table.With(nil, name)) == 0 })
	r.set, r.byPosition = &Set{rule: r.rule, shard: keys}, r.goesByPosition(blocks)
	var columns schema.Schema
	if slices.ContainsFunc(blocks, (*logBlock).isPartial) {
		columns = r.Columns
		r.set.patches = &patches{stored: batch.New(r.Columns)}
	}
	columns = r.Table.With(columns, slices.Concat(r.keyColumns(), r.rule.OrderingFields, []string{hudi.ColIsDeleted, r.rule.DeleteField})...)
	for _, b := range blocks {
		if b.Type == logfile.DeleteBlock {
			err = r.collectDeletes(b, columns)
		} else {
			err = r.collectRecords(ctx, b, r.withOperation(columns, b.columns))
		}
		if err = cmp.Or(err, r.checkRoom()); err != nil {
			return r.blockError(b, err)
		}
	}
	return nil
}

func (r *sliceReader) collectDeletes(b *logBlock, columns schema.Schema) error {
	deletes, err := logfile.Deletes(b.Content(b.file.data))
	if err == nil && r.byPosition {
		err = keyByPosition(b, deletes)
	}
	if err != nil {
		return err
	}
	if c := r.table.Config; !c.MetaFields && c.KeyGenerator == hudi.ComplexKeys && len(c.KeyFields) == 1 {
		for i := range deletes { // some releases name a single key field
			deletes[i].Key = strings.TrimPrefix(deletes[i].Key, c.KeyFields[0]+":")
		}
	}
	return r.set.addTombstones(deletes, columns)
}

func (r *sliceReader) collectRecords(ctx context.Context, b *logBlock, columns schema.Schema) error {
	var has []bool
	if b.isPartial() {
		from, err := r.originOf(ctx, b.instant(), b.columns)
		if err != nil {
			return err
		}
		has = from.project(columns).has
	}
	keysOf, err := r.keysOfBlock(b)
	if err != nil {
		return err
	}
	b.firstBatch, b.batches = len(r.set.sizes), 0
	return r.readBlock(ctx, b, columns, nil, func(rows *batch.Batch) error {
		keys, err := keysOf(rows)
		if err != nil {
			return err
		}
		if p := r.set.patches; p != nil {
			p.sources = append(p.sources, source{rows, has})
		}
		b.batches++
		return errors.Join(r.set.Add(keys, rows, nil), ctx.Err())
	})
}

// emitWinners is the second pass over the logs, which decodes only the records that won.
func (r *sliceReader) emitWinners(ctx context.Context, blocks []*logBlock, out emit) error {
	if r.set != nil && r.set.patches != nil {
		for from := 0; from < r.set.Len(); from += batchRows {
			if err := out(r.set.patches.assemble(r.Columns, r.set.outcomes, from, min(from+batchRows, r.set.Len()))); err != nil {
				return err
			}
		}
		return nil
	}
	for _, b := range blocks {
		var winners []int
		start := 0
		for n := b.firstBatch; n < b.firstBatch+b.batches; n++ {
			for _, row := range r.set.Winners(n) {
				winners = append(winners, start+int(row))
			}
			start += r.set.sizes[n]
		}
		if len(winners) == 0 {
			continue
		}
		if err := r.readBlock(ctx, b, r.Columns, winners, out); err != nil {
			return r.blockError(b, err)
		}
	}
	return nil
}

// readBlock emits the records of a data block: those at the ascending positions in pick, or all if it is nil.
func (r *sliceReader) readBlock(ctx context.Context, b *logBlock, columns schema.Schema, pick []int, out emit) error {
	content := b.Content(b.file.data)
	if b.Type == logfile.AvroBlock {
		from, err := r.originOf(ctx, b.instant(), b.columns)
		if err != nil {
			return err
		}
		return r.readAvro(b.avro, logfile.Records(content), from.project(columns), pick, out)
	}
	file, err := parquetfile.Open(content, content.Size())
	if err != nil {
		return err
	}
	from, err := r.originOf(ctx, b.instant(), file.Schema)
	if err != nil {
		return err
	}
	start := 0
	return r.readParquet(file, nil, from, columns, func(rows *batch.Batch) error {
		if pick == nil {
			return out(rows)
		}
		var picked []int32
		for ; len(pick) > 0 && pick[0] < start+rows.Len(); pick = pick[1:] {
			picked = append(picked, int32(pick[0]-start))
		}
		start += rows.Len()
		return out(rows.Take(picked))
	})
}

func (r *sliceReader) readAvro(written *avro.Schema, records iter.Seq2[[]byte, error], p projection, pick []int, out emit) error {
	decoder, err := avro.NewDecoder(written, p.positions)
	if err != nil {
		return err
	}
	stored, rows, size := batch.New(decoder.Schema), 0, 0
	flush := func() error {
		adapted, err := r.adapt(p, stored)
		if err == nil {
			err = out(adapted)
		}
		if rows, size = 0, 0; r.reuses() {
			stored.Reset()
		} else {
			stored = batch.New(decoder.Schema)
		}
		return err
	}
	position := 0
	for record, err := range records {
		copies := 1
		if pick != nil {
			for copies = 0; len(pick) > 0 && pick[0] == position; copies++ {
				pick = pick[1:]
			}
		}
		for ; err == nil && copies > 0; copies-- {
			var added int
			added, err = decoder.Append(stored, record)
			rows, size = rows+1, size+added
		}
		if err == nil && (rows >= batchRows || size >= batchBytes) {
			err = flush()
		}
		if err != nil {
			return err
		}
		position++
	}
	return flush()
}

// ErrNoChangelog says that a commit did not log each change with its kind.
var ErrNoChangelog = errors.New("the commit wrote no changelog")

// ReadChangelog yields, unmerged and in order, the records that one commit logged to a slice. If they
// have no operation column it yields only ErrNoChangelog.
func ReadChangelog(ctx context.Context, view *hudi.View, slice hudi.FileSlice, commit string, opts Options) iter.Seq2[*batch.Batch, error] {
	return run(ctx, view, slice, opts, func(r *sliceReader, ctx context.Context, out emit) error {
		logs, err := r.openLogs(ctx)
		defer logs.close()
		if err != nil {
			return err
		}
		blocks := slices.DeleteFunc(logs.blocks, func(b *logBlock) bool { return b.instant() != commit })
		if len(blocks) == 0 || slices.ContainsFunc(blocks, func(b *logBlock) bool { return b.columns.Index(hudi.ColOperation) < 0 }) {
			return ErrNoChangelog
		}
		for _, b := range blocks {
			if err := r.readBlock(ctx, b, r.Columns, nil, out); err != nil {
				return r.blockError(b, err)
			}
		}
		return nil
	})
}
