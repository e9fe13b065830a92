package parquetfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

// DefaultRowGroupSize is that of [Options].
const DefaultRowGroupSize = 32 << 20

const (
	defaultPageSize = 128 << 10
	// maxRowGroupRows keeps rows that compress to nothing in groups small enough to share out and to skip.
	maxRowGroupRows = 1 << 20
	// maxStrideSize bounds the bytes of the rows that are encoded between two looks at the sizes.
	maxStrideSize = 4 << 20
)

// createdBy has the form that parquet-java parses. Without it, that would distrust the bounds of text.
const createdBy = "skep version 1.0.0 (build parquetfile)"

// Options says how to write a file. The zero value is the defaults.
type Options struct {
	Codec Codec
	// RowGroupSize is the compressed size at which a row group ends, and so about the most that a
	// Writer holds in memory. The default is 32 MiB.
	RowGroupSize int
	// PageSize is the uncompressed size at which a page ends. The default is 128 KiB.
	PageSize int
}

// Writer writes one file. It is for one goroutine. After an error the file is of no use.
type Writer struct {
	// Helpers is how many more goroutines encode columns during a Write. It may change between calls.
	Helpers int

	out          io.Writer
	rowGroupSize int64
	schema       schema.Schema
	columns      []*node
	leaves       []*columnWriter
	store        pageStore

	footer    footer
	metadata  map[string]string
	offset    int64
	group     rowGroup // its chunks that have been written out
	groupRows int64
	err       error
}

// NewWriter starts a file. Nothing is written to out until a row group is full or the file is closed.
func NewWriter(out io.Writer, columns schema.Schema, options Options) (*Writer, error) {
	if int(options.Codec) >= len(codecIDs) || options.RowGroupSize < 0 || options.PageSize < 0 {
		return nil, fmt.Errorf("the Parquet options %#v are not valid", options)
	}
	elements, err := declare(columns)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		out:          out,
		rowGroupSize: int64(cmp.Or(options.RowGroupSize, DefaultRowGroupSize)),
		schema:       columns,
		store:        pageStore{codec: options.Codec, pageSize: min(cmp.Or(options.PageSize, defaultPageSize), maxPageSize/2)},
		footer:       footer{Version: 1, Schema: elements, RowGroups: []rowGroup{}, CreatedBy: createdBy},
		metadata:     map[string]string{},
	}
	var leaves []*node
	if w.columns, leaves, err = parseSchema(elements); err != nil {
		return nil, err
	}
	spare := *columnWriters.Get().(*[]*columnWriter)
	for i, leaf := range leaves {
		if i == len(spare) {
			spare = append(spare, new(columnWriter))
		}
		w.leaves = append(w.leaves, spare[i].start(leaf, &w.store))
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	return w, nil
}

// SetMetadata sets a key of the footer, at any time before Close.
func (w *Writer) SetMetadata(key, value string) { w.metadata[key] = value }

// Size estimates the size of the file so far, without its footer. After Close it is exact.
func (w *Writer) Size() int64 { return w.offset + w.Buffered() }

// Buffered estimates the size of the row group that is in memory.
func (w *Writer) Buffered() int64 {
	pending := 0
	for _, c := range w.leaves {
		pending += c.pending()
	}
	return w.store.size + int64(pending)
}

// Write adds the rows of a batch that would pass Validate, and keeps nothing of it. A column whose
// spans are all equal costs next to nothing.
func (w *Writer) Write(b *batch.Batch) error {
	if err := w.check(b); err != nil {
		return err
	}
	s := shredders.Get().(*shredder)
	defer s.release()
	rows := stride
	for from := 0; from < b.Len() && w.err == nil; from += rows {
		rows = min(2*rows, stride, b.Len()-from)
		for rows > 1 && int64(weighAll(b.Columns, from, from+rows)) > min(maxStrideSize, w.rowGroupSize) {
			rows /= 2
		}
		if w.err = w.writeRows(s, w.columns, b, from, from+rows); w.groupRows >= maxRowGroupRows || w.Buffered() >= w.rowGroupSize {
			_ = w.Flush() // it is in w.err
		}
	}
	return w.err
}

// Flush ends the row group, which frees its memory.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.emit(w.finishRowGroup)
	}
	return w.err
}

func (w *Writer) check(b *batch.Batch) error { return cmp.Or(w.err, checkColumns(b, w.schema)) }

func checkColumns(b *batch.Batch, columns schema.Schema) error {
	if !slices.EqualFunc(b.Columns, columns, func(v *batch.Vector, f schema.Field) bool { return v.Len() == b.Len() && storedAlike(v.Type, f.Type) }) {
		return fmt.Errorf("a batch of %d rows of (%s) does not fit a file of (%s)", b.Len(), b.Schema, columns)
	}
	return nil
}

// storedAlike reports whether the slots of a vector of type a mean the same as type b. Names, nullability
// and widths may differ: a TINYINT is an INT in a Hudi table.
func storedAlike(a, b schema.Type) bool {
	return batch.LayoutOf(a) == batch.LayoutOf(b) && a.Scale == b.Scale &&
		(a.Kind == b.Kind || (a.Kind.IsInteger() && b.Kind.IsInteger())) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b schema.Field) bool { return storedAlike(a.Type, b.Type) })
}

func (w *Writer) writeRows(s *shredder, columns []*node, b *batch.Batch, from, to int) error {
	w.groupRows += int64(to - from)
	var taken atomic.Int32
	work := func(s *shredder) error {
		for i := int(taken.Add(1)) - 1; i < len(columns); i = int(taken.Add(1)) - 1 {
			if err := s.writeColumn(columns[i], b.Columns[i], from, to, w.writeLeaf); err != nil {
				return fmt.Errorf("column %s: %w", columns[i].Name, err)
			}
		}
		return nil
	}
	var helpers errgroup.Group
	for range min(w.Helpers, len(columns)-1) {
		helpers.Go(func() error {
			own := shredders.Get().(*shredder)
			defer own.release()
			return work(own)
		})
	}
	return cmp.Or(work(s), helpers.Wait())
}

func (w *Writer) writeLeaf(leaf *node, reps, defs []uint8, values *batch.Vector) error {
	return w.leaves[leaf.index].write(reps, defs, values)
}

var outputBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// emit runs steps that each add pieces to the file, and writes those out in few calls.
func (w *Writer) emit(steps ...func(add func([]byte)) error) error {
	out := outputBuffers.Get().(*bufio.Writer)
	out.Reset(w.out)
	defer outputBuffers.Put(out)
	defer out.Reset(nil)
	add := func(piece []byte) {
		_, _ = out.Write(piece) // Flush reports it
		w.offset += int64(len(piece))
	}
	if w.offset == 0 {
		add([]byte(magic))
	}
	for _, step := range steps {
		if err := step(add); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (w *Writer) finishRowGroup(add func([]byte)) error {
	if w.groupRows == 0 {
		return nil
	}
	for _, c := range w.leaves {
		if err := w.finishChunk(c, add); err != nil {
			return fmt.Errorf("column %s: %w", c.leaf.name(), err)
		}
	}
	w.endRowGroup()
	return nil
}

func (w *Writer) finishChunk(c *columnWriter, add func([]byte)) error {
	pages, chunk, err := c.finishChunk(w.offset)
	if err == nil {
		w.addChunk(chunk, add, pages...)
		c.startChunk()
	}
	return err
}

func (w *Writer) addChunk(c chunk, add func([]byte), pages ...[]byte) {
	w.group.Columns = append(w.group.Columns, columnChunk{Offset: w.offset, Chunk: c})
	w.group.CompressedSize += c.CompressedSize
	w.group.UncompressedSize += c.UncompressedSize
	for _, page := range pages {
		add(page)
	}
}

// endRowGroup follows the last chunk.
func (w *Writer) endRowGroup() {
	w.store.release()
	w.group.Rows, w.group.Offset = w.groupRows, w.group.Columns[0].Offset
	w.footer.RowGroups = append(w.footer.RowGroups, w.group)
	w.footer.Rows += w.groupRows
	w.group, w.groupRows = rowGroup{}, 0
}

func (w *Writer) finishFile(add func([]byte)) error {
	size := 4 << 10 // and a guess at the rest, to spare copies of Hudi's bloom filter
	for _, key := range slices.Sorted(maps.Keys(w.metadata)) {
		size += len(w.metadata[key])
		w.footer.Metadata = append(w.footer.Metadata, format.KeyValue{Key: key, Value: w.metadata[key]})
	}
	out := bytes.NewBuffer(make([]byte, 0, size+256*len(w.leaves)*len(w.footer.RowGroups)))
	if err := thrift.NewEncoder(compact.NewWriter(out)).Encode(&w.footer); err != nil {
		return err
	}
	encoded := out.Bytes()
	if len(encoded) > maxFooterSize {
		return fmt.Errorf("the footer takes %d bytes, and the limit is %d", len(encoded), maxFooterSize)
	}
	add(encoded)
	add(append(binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), magic...))
	return nil
}

// Close writes what is buffered and the footer. It does not close the output. A Writer that is given up
// need not be closed.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	if w.err = w.emit(w.finishRowGroup, w.finishFile); w.err != nil {
		return w.err
	}
	for _, c := range w.leaves {
		c.leaf, c.store = nil, nil
	}
	columnWriters.Put(new(w.leaves))
	w.leaves, w.err = nil, errClosed
	return nil
}
