package parquetfile

import (
	"bytes"
	"slices"
	"sync"

	"github.com/skep-lake/skep/catalog/batch"
)

// splicer applies edits to one chunk at a time. It copies the plain pages whose values stay, cuts and
// joins the others, and renumbers the pages of indexes.
type splicer struct {
	storedChunk
	buf    []byte       // of the chunk
	writer columnWriter // serves one leaf after another

	// The chunk's edits, its first row, and the rows that replace stored ones.
	edits  []Edit
	first  int64
	fresh  run
	values lookup
	serial []int32 // 0, 1, 2, ...
	plain  []byte

	// The page at hand: its edits, the runs that lie before each and after the last, the rows that the
	// edits take out, and those that they put in.
	here           []Edit
	kept           []run
	removed, added run
	lost           bounds // of the values taken out of the chunk

	scratch batch.Vector
	encoded []byte
}

var splicers = sync.Pool{New: func() any { return new(splicer) }}

// cursor is how far a pass over the pages has come.
type cursor struct {
	row   int64
	edits []Edit
	fresh run
}

// setFresh takes the replacing rows, in the form that columnWriter.write does.
func (s *splicer) setFresh(reps, defs []uint8, values *batch.Vector) {
	n := values.Len()
	for len(s.serial) < n {
		s.serial = append(s.serial, int32(len(s.serial)))
	}
	s.values.reset(values)
	s.plain = appendPlain(s.plain[:0], s.leaf, values)
	s.fresh = run{count: max(n, len(defs)), values: n, reps: reps, defs: defs, lookup: &s.values, indexes: s.serial[:n], isPlain: true, plain: s.plain}
}

// visit moves on by a page, and reports whether the edits leave its values as they are. It leaves
// s.kept empty if it did not have to load the page.
func (s *splicer) visit(page *storedPage, at *cursor) (same bool, err error) {
	s.here, s.kept = nil, s.kept[:0]
	rows := page.count()
	if len(at.edits) == 0 || s.leaf.rep == 0 && at.edits[0].Row >= at.row+int64(rows) {
		at.row += int64(rows)
		return true, nil
	}
	var rest, one run
	if err := s.load(page, &rest); err != nil {
		return false, err
	}
	if s.leaf.rep > 0 {
		rows = bytes.Count(rest.reps, []byte{0})
	}
	s.removed.clear(&rest)
	end, replaced := at.row+int64(rows), 0
	for _, edit := range at.edits {
		if edit.Row >= end {
			break
		}
		s.kept, _ = extend(s.kept, 1)
		if err = rest.cut(s.leaf, int(edit.Row-at.row), &s.kept[len(s.kept)-1]); err == nil {
			err = rest.cut(s.leaf, 1, &one)
		}
		if err != nil {
			return false, err
		}
		s.removed.add(&one)
		at.row, replaced = edit.Row+1, replaced+boolToInt(!edit.Drop)
	}
	s.here, at.edits = split(at.edits, len(s.kept))
	s.kept, at.row = append(s.kept, rest), end
	if err := at.fresh.cut(s.leaf, replaced, &s.added); err != nil || replaced < len(s.here) || !s.removed.hasLevelsOf(&s.added) {
		return false, err
	}
	if s.removed.isPlain {
		return bytes.Equal(s.removed.plain, s.added.plain), nil
	}
	values, err := s.removed.decode(s.leaf, &s.scratch)
	if err != nil {
		return false, err
	}
	s.encoded = appendPlain(s.encoded[:0], s.leaf, values)
	return bytes.Equal(s.encoded, s.added.plain), nil
}

// isSame reports whether the edits leave the whole chunk as it is.
func (s *splicer) isSame() (bool, error) {
	at := cursor{s.first, s.edits, s.fresh}
	for i := range s.pages {
		if same, err := s.visit(&s.pages[i], &at); !same {
			return false, err
		}
	}
	return len(at.edits) == 0, nil
}

// splice passes the edited chunk to a writer that has nothing yet. If more rows follow, they join its last page.
func (s *splicer) splice(c *columnWriter, more bool) error {
	at := cursor{s.first, s.edits, s.fresh}
	s.lost.reset(s.leaf)
	for i := range s.pages {
		page := &s.pages[i]
		same, err := s.visit(page, &at)
		grows := more && i == len(s.pages)-1 && int(page.header.UncompressedPageSize) < c.store.pageSize
		switch {
		case err != nil:
		case same && page.isPlain() && !grows:
			err = c.copyPage(page)
		default:
			if err = s.splicePage(c, page, same); err == nil && !grows && c.fullness() >= 0.5 {
				err = c.flushPage()
			}
		}
		if err != nil {
			return err
		}
	}
	if len(at.edits) > 0 {
		return corrupt("the column ends before its row group does")
	}
	return s.bound(c)
}

func (s *splicer) splicePage(c *columnWriter, page *storedPage, same bool) error {
	if len(s.kept) == 0 {
		s.kept, _ = extend(s.kept, 1)
		if err := s.load(page, &s.kept[0]); err != nil {
			return err
		}
	} else if !same && s.hasPlainPages() {
		values, err := s.removed.decode(s.leaf, &s.scratch)
		if err != nil {
			return err
		}
		s.lost.add(values)
	}
	var one run
	for i := range s.kept {
		err := c.writeRun(&s.kept[i], &s.scratch)
		if err == nil && i < len(s.here) && !s.here[i].Drop {
			if err = s.added.cut(s.leaf, 1, &one); err == nil {
				err = c.writeRun(&one, &s.scratch)
			}
		}
		if err == nil && c.fullness() >= 2 {
			err = c.flushPage()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *splicer) hasPlainPages() bool { return s.pages[len(s.pages)-1].isPlain() }

// bound gives the writer the bounds of its plain values. They stay exact, since Spark can answer min
// and max from them, and so that a deleted value does not live on in the footer.
func (s *splicer) bound(c *columnWriter) error {
	c.bounds.add(s.values.values)
	if !s.hasPlainPages() {
		return nil
	}
	if stats := s.Statistics; stats.Min.Valid && stats.Max.Valid {
		old, lost := decodeBounds(s.leaf, stats.Min.V, stats.Max.V), &s.lost.ends
		if old != nil && (lost.Len() == 0 || batch.Compare(lost, 0, old, 0) > 0 && batch.Compare(lost, 1, old, 1) < 0) {
			c.bounds.add(old)
			return nil
		}
	}
	return s.rescan(c)
}

// rescan finds the bounds of the writer's plain pages by reading them, in place of the stored ones.
func (s *splicer) rescan(c *columnWriter) error {
	if err := c.flushPage(); err != nil {
		return err
	}
	s.buf = s.buf[:0]
	for _, page := range c.pages {
		s.buf = append(s.buf, page...)
	}
	s.buf = slices.Grow(s.buf, padding)
	s.reader.window, s.reader.hasLookup = window{data: s.buf}, false
	for i := int32(0); len(s.reader.window.data) > 0; i++ {
		header, body, err := s.reader.readPage()
		if err != nil {
			return err
		} else if i < c.indexedPages {
			continue
		}
		var page run
		if err := s.load(&storedPage{header: header, body: body}, &page); err != nil {
			return err
		}
		values, err := page.decode(s.leaf, &s.scratch)
		if err != nil {
			return err
		}
		c.bounds.add(values)
	}
	return nil
}
