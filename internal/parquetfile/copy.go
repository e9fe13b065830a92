package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
)

// Edit replaces or drops a row, which is counted from the start of its file.
type Edit struct {
	Row  int64
	Drop bool
}

// Patch is how a file differs from an earlier one.
type Patch struct {
	// Edits are in the order of their rows, one for each at most.
	Edits []Edit
	// Rows has a row for each edit that is no drop.
	Rows *batch.Batch
	// Same lists the columns in which the Rows are known to equal those that they replace.
	Same []int
	// Constants gives columns of text one value, in all rows.
	Constants map[int]string
	// More says that rows will be written afterwards. They join the last row group, if it is small.
	More bool
}

var errCannotCopy = errors.New("the pages of the Parquet file cannot be copied")

// CanPatch reports whether a file came from a Writer with the same columns and codec. Others' files
// have too many forms of pages, and statistics that cannot all be trusted.
func (w *Writer) CanPatch(f *File) bool { return len(f.leaves) == len(w.leaves) && w.canCopy(f) }

// canCopy reports whether the leaves of a file are among the writer's, in order.
func (w *Writer) canCopy(f *File) bool {
	for _, group := range f.footer.RowGroups {
		if group.Rows == 0 || slices.ContainsFunc(group.Columns, func(c columnChunk) bool { return c.Chunk.Codec != codecIDs[w.store.codec] }) {
			return false
		}
	}
	rest := f.leaves
	for _, c := range w.leaves {
		if len(rest) > 0 && c.leaf.isStoredAs(rest[0]) {
			rest = rest[1:]
		}
	}
	return len(rest) == 0 && f.footer.CreatedBy == createdBy
}

func (n *node) isStoredAs(other *node) bool {
	return slices.Equal(n.path, other.path) && slices.Equal(n.repetitions, other.repetitions) &&
		n.physical == other.physical && n.size == other.size && n.Type.Equal(other.Type)
}

// Patch adds the rows of a file that passes CanPatch, with changes. It decodes only the pages that the
// edits fall in, and compresses only those in which a value changes.
func (w *Writer) Patch(f *File, p Patch) error {
	if err := w.check(p.Rows); err != nil {
		return err
	}
	if w.err = errCannotCopy; !w.CanPatch(f) || !p.fits(f.Rows) {
		return w.err
	}
	w.err = w.emit(w.finishRowGroup, func(add func([]byte)) error {
		var first int64
		for i, group := range f.RowGroups {
			part, n := p, 0
			for n < len(p.Edits) && p.Edits[n].Row < first+group.Rows {
				n++
			}
			part.Edits, p.Edits = split(p.Edits, n)
			n = part.replacements()
			part.Rows, p.Rows = p.Rows.Slice(0, n), p.Rows.Slice(n, p.Rows.Len())
			part.More = p.More && i == len(f.RowGroups)-1 && group.Size < w.rowGroupSize/2 && group.Rows < maxRowGroupRows/2
			if err := w.patchGroup(f, i, first, part, add); err != nil {
				return fmt.Errorf("row group %d, %w", i, err)
			}
			first += group.Rows
		}
		return nil
	})
	return w.err
}

func (p Patch) replacements() (n int) {
	for _, edit := range p.Edits {
		n += boolToInt(!edit.Drop)
	}
	return n
}

func (p Patch) fits(rows int64) bool {
	for _, edit := range slices.Backward(p.Edits) {
		if edit.Row >= rows {
			return false
		}
		rows = edit.Row
	}
	return rows >= 0 && p.replacements() == p.Rows.Len()
}

func (w *Writer) patchGroup(f *File, group int, first int64, p Patch, add func([]byte)) error {
	drops := len(p.Edits) - p.Rows.Len()
	if w.groupRows = f.RowGroups[group].Rows - int64(drops); w.groupRows == 0 {
		return nil
	}
	chunks, err := f.openChunks(group)
	if err != nil {
		return err
	}
	defer chunks.close()
	shred := shredders.Get().(*shredder)
	defer shred.release()
	chunks.edits, chunks.first = p.Edits, first
	g := groupPatcher{w: w, chunks: chunks, add: add, more: p.More, mayStay: drops == 0 && !p.More}
	for i, n := range w.columns {
		if value, ok := p.Constants[i]; ok {
			err = g.rewrite(n, func(c *columnWriter) error { return c.writeConstant(value, int(w.groupRows)) })
		} else {
			g.known = slices.Contains(p.Same, i)
			err = shred.writeColumn(n, p.Rows.Columns[i], 0, p.Rows.Len(), g.patchLeaf)
		}
		if err != nil {
			return fmt.Errorf("column %s: %w", n.Name, err)
		}
	}
	if !p.More {
		w.endRowGroup()
	}
	return nil
}

// groupPatcher makes the chunks of one row group.
type groupPatcher struct {
	w       *Writer
	chunks  *chunkLoader
	add     func([]byte)
	more    bool // the chunks stay open
	mayStay bool // a chunk whose values stay can be copied whole
	known   bool // those of the column at hand do
}

func (g *groupPatcher) patchLeaf(leaf *node, reps, defs []uint8, values *batch.Vector) (err error) {
	if err := g.chunks.load(leaf.index); err != nil {
		return err
	}
	s, same := g.chunks.splicer, g.mayStay && g.known
	if s.setFresh(reps, defs, values); g.mayStay && !same {
		if same, err = s.isSame(); err != nil {
			return err
		}
	}
	if same {
		g.w.copyChunk(&s.storedChunk, g.add)
		return nil
	}
	return g.rewrite(leaf, func(c *columnWriter) error { return s.splice(c, g.more) })
}

// rewrite writes a chunk out at once if it can, so that the next can use its memory.
func (g *groupPatcher) rewrite(leaf *node, fill func(*columnWriter) error) error {
	if g.more {
		return fill(g.w.leaves[leaf.index])
	}
	defer g.w.store.release()
	c := g.chunks.writer.start(leaf, &g.w.store)
	if err := fill(c); err != nil {
		return err
	}
	return g.w.finishChunk(c, g.add)
}

func (c *columnWriter) writeConstant(value string, rows int) error {
	var values lookup
	values.reset(&batch.Vector{Type: c.leaf.Type, Data: []byte(value), Spans: []batch.Span{{End: uint32(len(value))}}})
	zeros := make([]int32, min(rows, stride))
	for ; rows > 0; rows -= len(zeros) {
		zeros = zeros[:min(rows, len(zeros))]
		err := c.writeRun(&run{count: len(zeros), values: len(zeros), lookup: &values, indexes: zeros}, new(batch.Vector))
		if err == nil && c.fullness() >= 1 {
			err = c.flushPage()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CopyGroup adds a row group of a file that a Writer made with the same codec, and with some of the
// columns, in their order. Others yields the rows again, with just the remaining columns.
func (w *Writer) CopyGroup(f *File, group int, others iter.Seq2[*batch.Batch, error]) error {
	if w.err != nil {
		return w.err
	}
	if w.err = errCannotCopy; !w.canCopy(f) {
		return w.err
	}
	w.err = w.emit(w.finishRowGroup, func(func([]byte)) error { return w.writeOthers(f, others) }, func(add func([]byte)) error {
		if w.groupRows != f.RowGroups[group].Rows {
			return fmt.Errorf("%d rows do not fit a row group of %d", w.groupRows, f.RowGroups[group].Rows)
		}
		chunks, err := f.openChunks(group)
		if err != nil {
			return err
		}
		defer chunks.close()
		next := 0
		for _, c := range w.leaves {
			if next == len(f.leaves) || !c.leaf.isStoredAs(f.leaves[next]) {
				err = w.finishChunk(c, add)
			} else if err = chunks.load(next); err == nil {
				w.copyChunk(&chunks.storedChunk, add)
				next++
			}
			if err != nil {
				return fmt.Errorf("column %s: %w", c.leaf.name(), err)
			}
		}
		w.endRowGroup()
		return nil
	})
	return w.err
}

func (w *Writer) writeOthers(f *File, others iter.Seq2[*batch.Batch, error]) error {
	columns := slices.DeleteFunc(slices.Clone(w.columns), func(n *node) bool { return f.Schema.Index(n.Name) >= 0 })
	s := shredders.Get().(*shredder)
	defer s.release()
	for b, err := range others {
		if err == nil {
			err = checkColumns(b, fieldsOf(columns))
		}
		for from := 0; err == nil && from < b.Len(); from += stride {
			err = w.writeRows(s, columns, b, from, min(from+stride, b.Len()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) copyChunk(s *storedChunk, add func([]byte)) {
	moved, shift := *s.chunk, w.offset-s.start()
	if moved.DataOffset += shift; moved.DictionaryOffset > 0 {
		moved.DictionaryOffset += shift
	}
	w.addChunk(moved, add, s.data)
}

// chunkLoader brings the chunks of a row group into a splicer, one at a time.
type chunkLoader struct {
	*splicer
	file    *File
	group   *rowGroup
	windows []window
	fetched *[]byte
}

func (f *File) openChunks(group int) (*chunkLoader, error) {
	l := &chunkLoader{file: f, group: &f.footer.RowGroups[group], windows: make([]window, len(f.leaves)), fetched: fetchBuffers.Get().(*[]byte)}
	l.splicer = splicers.Get().(*splicer)
	var all []*window
	for i := range l.windows {
		l.windows[i].open(&f.source, &l.group.Columns[i].Chunk)
		all = append(all, &l.windows[i])
	}
	var err error
	if f.source.local {
		largest := slices.MaxFunc(all, func(a, b *window) int { return cmp.Compare(a.remaining(), b.remaining()) })
		l.buf = padded(l.buf, int(largest.remaining()))
	} else {
		*l.fetched, err = f.source.prefetch(all, *l.fetched)
	}
	return l, err
}

func (l *chunkLoader) load(leaf int) error {
	w := &l.windows[leaf]
	w.buf = l.buf
	data, err := w.peek(int(w.remaining()))
	if l.buf = w.buf; err != nil {
		return err
	}
	return l.open(l.file.leaves[leaf], &l.group.Columns[leaf].Chunk, data)
}

func (l *chunkLoader) close() {
	l.chunk, l.edits, l.here, l.values.values, l.scratch.Data, l.writer.store = nil, nil, nil, nil, nil, nil
	splicers.Put(l.splicer)
	fetchBuffers.Put(l.fetched)
}
