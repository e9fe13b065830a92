package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// batchSize is about the most bytes that a batch takes, however many rows are asked for.
const batchSize = 32 << 20

// Reader reads some columns of some row groups. It is for one goroutine; a File can have many.
type Reader struct {
	// Schema is the chosen columns, in the order in which they were asked for.
	Schema schema.Schema

	file    *File
	columns []*node
	leaves  []*columnReader // of the columns, depth first
	fetched *[]byte         // the current row group of a remote file

	groups  []int // not yet started
	group   int
	left    int64 // rows of the current group
	maxRows int   // that fit batchSize
	room    int   // what is left of limit during a Read
	limit   int
	err     error
}

var (
	fetchBuffers = sync.Pool{New: func() any { return new([]byte) }}
	errClosed    = errors.New("the Parquet file is closed")
)

// NewReader returns a reader of the columns and row groups at the given positions. Nil stands for all.
func (f *File) NewReader(columns, groups []int) *Reader {
	r := &Reader{file: f, limit: maxHeld, groups: orAll(groups, len(f.RowGroups))}
	for _, i := range orAll(columns, len(f.columns)) {
		r.columns = append(r.columns, f.columns[i])
		r.addLeaves(f.columns[i])
	}
	r.Schema = fieldsOf(r.columns)
	return r
}

// Batches yields what a new reader gives. Each batch is valid until the next.
func (f *File) Batches(columns, groups []int) iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		r := f.NewReader(columns, groups)
		defer r.Close()
		for b := batch.New(r.Schema); ; {
			if err := r.Read(b, stride); errors.Is(err, io.EOF) || !yield(b, err) || err != nil {
				return
			}
		}
	}
}

func orAll(positions []int, n int) []int {
	if positions == nil {
		for i := range n {
			positions = append(positions, i)
		}
	}
	return positions
}

func (r *Reader) addLeaves(n *node) {
	if n.isLeaf() {
		c := columnReaders.Get().(*columnReader)
		c.leaf = n
		r.leaves = append(r.leaves, c)
	}
	for _, child := range n.children {
		r.addLeaves(child)
	}
}

// Read replaces the rows of a batch of r.Schema with the next ones, or returns io.EOF. It gives at least
// one row and at most maxRows, all from one row group.
//
// The batch's memory is reused as by Reset. The new rows share nothing with the reader.
func (r *Reader) Read(b *batch.Batch, maxRows int) error {
	b.Reset()
	for r.err == nil && r.left == 0 {
		r.err = r.nextGroup()
	}
	if r.err == nil {
		r.err = r.readRows(b, int(min(r.left, int64(max(1, min(maxRows, r.maxRows))))))
	}
	if r.err != nil {
		b.Reset()
	}
	return r.err
}

func (r *Reader) nextGroup() error {
	if len(r.groups) == 0 || len(r.leaves) == 0 {
		return io.EOF
	}
	r.group, r.groups = r.groups[0], r.groups[1:]
	group := &r.file.footer.RowGroups[r.group]
	if r.left = group.Rows; r.left == 0 {
		return nil
	}
	windows := make([]*window, len(r.leaves))
	var size float64
	for i, c := range r.leaves {
		chunk := &group.Columns[c.leaf.index].Chunk
		c.open(&r.file.source, chunk)
		windows[i] = &c.window
		size += float64(max(0, chunk.UncompressedSize)) + 8*float64(chunk.Values)
	}
	r.maxRows = int(batchSize / (size / float64(group.Rows)))
	if r.file.source.local {
		return nil
	}
	if r.fetched == nil {
		r.fetched = fetchBuffers.Get().(*[]byte)
	}
	var err error
	*r.fetched, err = r.file.source.prefetch(windows, *r.fetched)
	return err
}

func (r *Reader) readRows(b *batch.Batch, rows int) error {
	r.left -= int64(rows)
	leaves := r.leaves
	r.room = r.limit
	for i, n := range r.columns {
		v := b.Columns[i]
		var err error
		if n.isLeaf() {
			err, leaves = r.charge(leaves[0], v, leaves[0].readFlat(v, rows)), leaves[1:]
		} else {
			leaves, err = r.readNested(n, v, leaves, rows)
		}
		if err == nil && v.Len() != rows {
			err = errLevels
		}
		if err != nil {
			return fmt.Errorf("row group %d, column %s: %w", r.group, n.Name, err)
		}
	}
	return nil
}

// charge counts what a leaf holds after a read that had no error. A few bytes of a file can stand for
// the largest page or list that is allowed, in each of any number of columns.
func (r *Reader) charge(c *columnReader, v *batch.Vector, err error) error {
	r.room -= len(c.buf) + len(c.transcoder.plain) + c.lookup.Size() + 8*len(c.rowDefs) + v.Size()
	if err == nil && r.room < 0 {
		return fmt.Errorf("its pages and those of the columns before it take more than %d MiB of memory; read fewer columns", r.limit>>20)
	}
	return err
}

// readNested reads a node with the first of the leaves, and returns the others.
func (r *Reader) readNested(n *node, v *batch.Vector, leaves []*columnReader, rows int) (rest []*columnReader, err error) {
	first := leaves[0]
	if n.isLeaf() {
		if err = first.readNested(v, rows); err == nil && r.left == 0 {
			err = first.finish()
		}
		return leaves[1:], r.charge(first, v, err)
	}
	for i, child := range n.children {
		if leaves, err = r.readNested(child, v.Children[i], leaves, rows); err != nil {
			return nil, err
		}
	}
	return leaves, assemble(n, v, first.rowReps, first.rowDefs)
}

// Close hands the reader's buffers to the next one. It does not close the file.
func (r *Reader) Close() {
	for _, c := range r.leaves {
		c.leaf, c.window.source, c.window.data = nil, nil, nil
		columnReaders.Put(c)
	}
	if r.fetched != nil {
		fetchBuffers.Put(r.fetched)
	}
	r.leaves, r.fetched, r.err = nil, nil, errClosed
}
