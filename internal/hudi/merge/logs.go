package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

// maxHeldLogs is how many bytes of a slice's logs are fetched whole and held. The rest are read twice.
const maxHeldLogs = 32 << 20

type logFile struct {
	hudi.File
	path   string
	isHeld bool
	data   io.ReaderAt
	blocks []logfile.Block
}

type logBlock struct {
	logfile.Block
	file *logFile

	avro    *avro.Schema
	columns schema.Schema
	// firstBatch and batches say which of the set's batches hold the block's records.
	firstBatch, batches int
}

func (b *logBlock) instant() string { return b.Header[logfile.HeaderInstant] }

func (r *sliceReader) blockError(b *logBlock, err error) error {
	return r.table.FileError(b.file.path, fmt.Errorf("block at byte %d: %w", b.Start, err))
}

// openLogs is the log files of a slice, and those of their blocks that count, in the order to apply them.
type openLogs struct {
	files  []*logFile
	blocks []*logBlock
}

func (l openLogs) close() {
	for _, f := range l.files {
		if closer, ok := f.data.(io.Closer); ok {
			_ = closer.Close() // it was only read
		}
	}
}

func (r *sliceReader) openLogs(ctx context.Context) (openLogs, error) {
	var logs openLogs
	var total int64
	for _, f := range r.slice.Logs {
		total += f.Size
		logs.files = append(logs.files, &logFile{File: f, path: r.slice.Path(f), isHeld: total <= maxHeldLogs})
	}
	// An open file keeps its context, so it cannot be the one that ForEach ends.
	err := hudi.ForEach(ctx, logs.files, func(_ context.Context, f *logFile) error { return r.scanLog(ctx, f) })
	if err != nil {
		return logs, err
	}
	for _, f := range logs.files {
		for _, block := range f.blocks {
			b := &logBlock{Block: block, file: f}
			if logs.blocks, err = r.admit(logs.blocks, b); err != nil {
				return logs, r.blockError(b, err)
			}
		}
	}
	return logs, r.parseSchemas(logs.blocks)
}

func (r *sliceReader) scanLog(ctx context.Context, f *logFile) error {
	size, err := r.fetch(ctx, f)
	if errors.Is(err, fs.ErrNotExist) { // a rollback may have taken it
		return r.refuseLoss(ctx, f, 0, math.MaxInt64, err)
	} else if err != nil {
		return err
	}
	if f.blocks, err = logfile.Scan(f.data, size); err != nil {
		return r.table.FileError(f.path, err)
	}
	if size == 0 {
		return r.refuseLoss(ctx, f, 0, math.MaxInt64, r.table.FileError(f.path, errors.New("the file is empty")))
	}
	for _, b := range f.blocks {
		if b.Type != logfile.CorruptBlock {
			continue
		}
		damage := r.table.FileError(f.path, fmt.Errorf("bytes %d to %d are no log block", b.Start, b.End))
		if err := r.refuseLoss(ctx, f, b.Start, b.End, damage); err != nil {
			return err
		}
	}
	return nil
}

func (r *sliceReader) fetch(ctx context.Context, f *logFile) (size int64, err error) {
	if f.isHeld {
		data, err := r.table.FS.ReadFile(ctx, f.path)
		f.data = bytes.NewReader(data)
		return int64(len(data)), err
	}
	file, err := r.table.FS.Open(ctx, f.path)
	if err != nil {
		return 0, err
	}
	f.data = file
	return file.Size(), nil
}

// refuseLoss tells the remains of a failed write, which are skipped, from damage to what a commit
// says that it wrote.
func (r *sliceReader) refuseLoss(ctx context.Context, f *logFile, start, end int64, damage error) error {
	instants, err := r.table.InstantsSince(ctx, f.Instant)
	if err != nil {
		return errors.Join(damage, err)
	}
	instants = slices.DeleteFunc(instants, func(i hudi.Instant) bool { return i.Action != hudi.ActionDeltaCommit || !r.view.Sees(i.Time) })
	commits, err := hudi.Each(ctx, instants, r.table.Commit)
	if err != nil {
		return errors.Join(damage, err)
	}
	for i, commit := range commits {
		for _, stat := range commit.WriteStats[r.slice.Partition] {
			if stat.Path == f.path && stat.NumWrites+stat.NumDeletes > 0 && start < stat.LogOffset+stat.TotalWriteBytes && stat.LogOffset < end {
				return fmt.Errorf("%w, where commit %s wrote rows", damage, instants[i].Time)
			}
		}
	}
	return nil
}

// admit adds a block to those that count, or lets it cancel or stand in for some of them.
func (r *sliceReader) admit(blocks []*logBlock, b *logBlock) ([]*logBlock, error) {
	switch {
	case b.Type == logfile.CorruptBlock || b.Type == logfile.CDCBlock:
		return blocks, nil
	case b.Type == logfile.CommandBlock && b.Header[logfile.HeaderCommand] == logfile.RollbackCommand:
		return slices.DeleteFunc(blocks, func(old *logBlock) bool { return old.instant() == b.Header[logfile.HeaderTarget] }), nil
	case b.instant() == "":
		return nil, errors.New("it names no instant")
	case !r.view.Sees(b.instant()):
		return blocks, nil
	case b.Type == logfile.HFileBlock:
		return nil, fmt.Errorf("an HFile log block: %w", errors.ErrUnsupported)
	case b.Type != logfile.AvroBlock && b.Type != logfile.ParquetBlock && b.Type != logfile.DeleteBlock:
		return nil, fmt.Errorf("a log block of type %d: %w", b.Type, errors.ErrUnsupported)
	case b.Header[logfile.HeaderCompacted] == "":
		return append(blocks, b), nil
	}
	merged := strings.Split(b.Header[logfile.HeaderCompacted], ",")
	isMerged := func(old *logBlock) bool { return old != b && slices.Contains(merged, old.instant()) }
	at := len(blocks)
	for i, old := range blocks {
		if isMerged(old) || old.instant() == b.instant() {
			at = i + 1
		}
	}
	return slices.DeleteFunc(slices.Insert(blocks, at, b), isMerged), nil
}

func (r *sliceReader) parseSchemas(blocks []*logBlock) error {
	var last *logBlock
	for _, b := range blocks {
		text := b.Header[logfile.HeaderSchema]
		if b.Type == logfile.DeleteBlock {
			continue
		}
		if last != nil && text == last.Header[logfile.HeaderSchema] {
			b.avro, b.columns = last.avro, last.columns
			continue
		}
		var err error
		if b.avro, err = avro.Parse(text); err == nil {
			b.columns, err = b.avro.Columns()
		}
		if err != nil {
			return r.blockError(b, err)
		}
		last = b
	}
	return nil
}
