package writer

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hashtable"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/keygen"
	"github.com/skep-lake/skep/internal/spill"
)

// A piece ends at either bound. Rows are added at most chunkRows at a time, between which the buffer may spill.
const (
	pieceRows  = 16 << 10
	pieceBytes = 8 * mebibyte
	chunkRows  = 8 << 10
)

var keyField = hudi.MetaField(hudi.ColRecordKey)

// mark is a row's batch.RowKind, and flags above it.
type mark uint8

const (
	kindMask mark = 3
	// superseded: a later row of the same key has taken its place.
	superseded mark = 1 << (iota + 1)
	// late: an earlier row of the same key has a greater ordering value.
	late
	// follows: it has superseded a row.
	follows
	// forced: it follows a delete, so its own ordering value does not count against the stored row. That
	// of its guard does, if it has one.
	forced
	// movedOn: its key has gone to another partition.
	movedOn
	// stale: the stored row has a greater ordering value. Each attempt at a commit finds this out anew.
	stale
)

func (m mark) kind() batch.RowKind { return batch.RowKind(m & kindMask) }

func (m mark) deletes() bool { return m.kind().Retracts() }

// piece is some buffered rows of one partition, in order of arrival.
type piece struct {
	number    int
	partition string
	rows      *batch.Batch // the record key, then the table's columns as they were at the time
	ordering  int          // the precombine column, or -1
	marks     []mark
	size      int

	file *spill.File // nil while in memory
	slot int
}

func (p *piece) keys() *batch.Vector { return p.rows.Columns[0] }

// evict lets go of a spilled piece's memory after it has been read.
func (p *piece) evict() {
	if p.file != nil {
		p.file.Evict(p.slot)
	}
}

// ref is a buffered row.
type ref struct {
	*piece
	row int
}

func (r ref) mark() *mark { return &r.marks[r.row] }

// isOrdered is false for a delete that goes by arrival alone.
func (r ref) isOrdered() bool { return r.ordering >= 0 && !r.rows.Columns[r.ordering].IsNull(r.row) }

func (r ref) exceeds(other ref) bool {
	return batch.Compare(r.rows.Columns[r.ordering], r.row, other.rows.Columns[other.ordering], other.row) > 0
}

// buffer holds the rows of the next commit by partition. Under a keyed operation it also folds the
// rows of each key into one outcome, which is what applying them one by one would give.
type buffer struct {
	layout      *layout
	opts        *Options
	partitioner *keygen.Partitioner

	pieces  []*piece
	open    map[int32]*piece // by partition
	spare   map[string][]*batch.Batch
	files   []*spill.File
	spilled int // pieces
	memory  int64
	rows    int64

	drafts   []*draft
	drafting map[string]*draft // those that are open, by partition

	latest *hashtable.Table // each key's outcome: a piece's number plus 1, and a row
	guards map[ref]ref

	keys   *batch.Vector
	ids    []int32
	lanes  [][]int32
	refs   []ref
	hashes []uint64
	ahead  []uint64
}

func newBuffer(l *layout, o *Options) *buffer {
	return &buffer{
		layout: l, opts: o, partitioner: keygen.NewPartitioner(l.spec), open: map[int32]*piece{},
		drafting: map[string]*draft{}, keys: batch.NewVector(keyField.Type),
		latest: hashtable.New(spill.Budget{Bytes: o.IndexMemory, Dir: o.SpillDir}), guards: map[ref]ref{},
	}
}

func (b *buffer) free() {
	b.latest.Free()
	for _, file := range b.files {
		file.Close()
	}
	for _, d := range b.drafts {
		_ = d.temp.Close() // nothing in it is needed any more
	}
}

// identify returns the key and the partition of each row, which are valid until the next call.
func (b *buffer) identify(rows *batch.Batch) (keys *batch.Vector, partitions []int32, err error) {
	b.keys.Reset()
	if err = b.layout.spec.AppendKeys(b.keys, rows); err == nil {
		b.ids, err = b.partitioner.Append(slices.Grow(b.ids[:0], rows.Len()), rows)
	}
	return b.keys, b.ids, err
}

// add copies in rows, whose first column is their key. Without kinds all are inserts.
func (b *buffer) add(rows *batch.Batch, partitions []int32, kinds []batch.RowKind) error {
	step := min(chunkRows, pieceBytes*rows.Len()/(rows.Size()+1)+1)
	for from := 0; from < rows.Len(); from += step {
		to := min(from+step, rows.Len())
		b.place(rows, partitions, from, to)
		for i, r := range b.refs[:min(len(kinds), to-from)] {
			*r.mark() = mark(kinds[from+i])
		}
		if b.opts.Operation.isKeyed() {
			if err := b.foldChunk(); err != nil {
				return err
			}
		}
		if b.rows += int64(to - from); b.memory > b.opts.BufferMemory {
			if err := b.spill(); err != nil {
				return err
			}
		}
	}
	return nil
}

// place copies rows to their partitions' pieces, and notes where each went and its key's hash.
func (b *buffer) place(rows *batch.Batch, partitions []int32, from, to int) {
	b.lanes = append(b.lanes, make([][]int32, len(b.partitioner.Paths())-len(b.lanes))...)
	var used []int32
	for row := from; row < to; row++ {
		id := partitions[row]
		if len(b.lanes[id]) == 0 {
			used = append(used, id)
		}
		b.lanes[id] = append(b.lanes[id], int32(row))
	}
	b.refs, b.hashes = slices.Grow(b.refs[:0], to-from)[:to-from], slices.Grow(b.hashes[:0], to-from)[:to-from]
	for _, id := range used {
		p, lane := b.pieceFor(id, rows.Schema), b.lanes[id]
		start := len(p.marks)
		if len(used) == 1 {
			p.rows.AppendRange(rows, from, to)
		} else {
			p.rows.AppendRows(rows, lane)
		}
		p.marks = append(p.marks, make([]mark, len(lane))...)
		size := p.rows.Size()
		b.memory, p.size = b.memory+int64(size-p.size), size
		for i, row := range lane {
			b.refs[int(row)-from] = ref{p, start + i}
		}
		if b.opts.Operation.isKeyed() {
			b.ahead = b.layout.scope.Hashes(b.ahead[:0], p.partition, p.keys().Slice(start, len(p.marks)))
			for i, row := range lane {
				b.hashes[int(row)-from] = b.ahead[i]
			}
		}
		b.lanes[id] = lane[:0]
	}
}

// pieceFor takes the same columns to be the same slice.
func (b *buffer) pieceFor(partition int32, columns schema.Schema) *piece {
	isCurrent := func(rows *batch.Batch) bool { return &rows.Schema[0] == &columns[0] }
	if p := b.open[partition]; p != nil && len(p.marks) < pieceRows && p.size < pieceBytes && isCurrent(p.rows) {
		return p
	}
	p := &piece{number: len(b.pieces), partition: b.partitioner.Paths()[partition], ordering: -1}
	if spare := b.spare[p.partition]; len(spare) > 0 && isCurrent(spare[0]) {
		p.rows, b.spare[p.partition] = spare[0], spare[1:]
	} else if full := b.open[partition]; full != nil && isCurrent(full.rows) {
		p.rows = spill.NewBatch(full.rows, 1)
	} else {
		p.rows = batch.New(columns)
	}
	for _, name := range b.layout.rule.OrderingFields {
		p.ordering = columns.Index(name)
	}
	b.open[partition], b.pieces = p, append(b.pieces, p)
	return p
}

func (b *buffer) spill() error {
	b.spare = map[string][]*batch.Batch{}
	for _, p := range b.pieces[b.spilled:] {
		b.spare[p.partition] = append(b.spare[p.partition], p.rows)
		defer p.rows.Reset()
	}
	if b.mayDraft() {
		if err := b.draftPieces(); err != nil {
			return fmt.Errorf("spill rows to a temporary file: %w", err)
		}
	}
	b.memory = b.draftMemory()
	clear(b.open)
	if b.spilled == len(b.pieces) {
		return nil
	}
	return b.spillPieces()
}

func (b *buffer) spillPieces() error {
	pieces := b.pieces[b.spilled:]
	batches := make([]*batch.Batch, len(pieces))
	for i, p := range pieces {
		batches[i] = p.rows
	}
	file, err := spill.Write(b.opts.SpillDir, slices.Values(batches))
	if err != nil {
		return err
	}
	for _, p := range b.pieces[:b.spilled] {
		p.evict() // folding may have read it
	}
	for i, p := range pieces {
		p.rows, p.file, p.slot = file.Batches[i], file, i
	}
	b.files, b.spilled = append(b.files, file), len(b.pieces)
	return nil
}

func (b *buffer) foldChunk() error {
	if err := b.latest.Reserve(len(b.refs)); err != nil {
		return err
	}
	for i, probe := range b.latest.Probes(b.hashes) {
		later, wins := b.refs[i], true
		for entry := probe.Next(); entry != 0; entry = probe.Next() {
			earlier := ref{b.pieces[entry>>32-1], int(uint32(entry))}
			if bytes.Equal(earlier.keys().Bytes(earlier.row), later.keys().Bytes(later.row)) &&
				(b.layout.scope.Global || earlier.partition == later.partition) {
				wins = b.fold(earlier, later)
				break
			}
		}
		if wins {
			probe.Set(uint64(later.number+1)<<32 | uint64(later.row))
		}
	}
	return nil
}

// fold reports whether a row takes the place of its key's outcome so far.
//
// Rows applied one by one to a stored row change nothing until one reaches its ordering value, and
// from then on give what they would without it. So the outcome is the last winner, and it applies if
// the greatest ordering value of them all, its guard, is enough.
func (b *buffer) fold(earlier, later ref) bool {
	if later.isOrdered() && !earlier.mark().deletes() && earlier.exceeds(later) {
		*later.mark() |= late
		return false
	}
	guard, guarded := b.guardOf(earlier)
	delete(b.guards, earlier)
	*earlier.mark() |= superseded
	*later.mark() |= follows
	if earlier.partition != later.partition {
		*earlier.mark() |= movedOn
	}
	switch {
	case !later.isOrdered():
	case !guarded:
		*later.mark() |= forced
	case guard.exceeds(later):
		*later.mark() |= forced
		b.guards[later] = guard
	}
	return true
}

// guardOf returns the row whose ordering value must reach the stored row's for r to apply, unless r applies anyway.
func (b *buffer) guardOf(r ref) (guard ref, ok bool) {
	if *r.mark()&forced == 0 {
		return r, r.isOrdered()
	}
	guard, ok = b.guards[r]
	return guard, ok
}

// partitions returns the partitions that have rows, in order.
func (b *buffer) partitions() []string {
	var paths []string
	for _, p := range b.pieces {
		paths = append(paths, p.partition)
	}
	for _, d := range b.drafts {
		paths = append(paths, d.partition)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
