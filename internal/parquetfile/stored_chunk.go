package parquetfile

import (
	"bytes"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/batch"
)

// storedChunk is a chunk that a Writer made, whole in memory and still compressed. So its pages are of
// version 1, start with a row, and count their nulls; and those of indexes come before the plain ones.
type storedChunk struct {
	*chunk
	leaf       *node
	data       []byte
	dictionary *storedPage // nil if there is none, or once it has been decoded
	pages      []storedPage

	reader     pageReader
	lookup     lookup
	bools      batch.Vector
	reps, defs []uint8
	numbers    []int32
}

type storedPage struct {
	header    format.PageHeader
	all, body []byte // with the header, and without
}

func (p *storedPage) count() int { return int(p.header.DataPageHeader.V.NumValues) }

func (p *storedPage) isPlain() bool { return p.header.DataPageHeader.V.Encoding == format.Plain }

// open finds the pages in data, which has padding, and verifies their checksums.
func (s *storedChunk) open(leaf *node, c *chunk, data []byte) error {
	s.chunk, s.leaf, s.data, s.dictionary, s.pages = c, leaf, data, nil, s.pages[:0]
	r := &s.reader
	r.leaf, r.codec, r.hasLookup, r.window = leaf, c.Codec, false, window{data: data}
	var values int64
	for len(r.window.data) > 0 {
		rest := r.window.data
		header, body, err := r.readPage()
		if err != nil {
			return err
		}
		page := storedPage{header, rest[:len(rest)-len(r.window.data)], body}
		switch encoding := header.DataPageHeader.V.Encoding; {
		case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid && len(rest) == len(data):
			s.dictionary = new(page)
		case header.Type != format.DataPage || page.count() <= 0 || page.count() > 2*maxValues,
			encoding != format.Plain && (encoding != plainDictionary || s.dictionary == nil):
			return corrupt("a page is not of a kind that its writer makes")
		default:
			s.pages, values = append(s.pages, page), values+int64(page.count())
		}
	}
	if values != c.Values {
		return corrupt("the pages hold %d values, and their column declares %d", values, c.Values)
	}
	return nil
}

// load decompresses a page into r, which is valid until the next load.
func (s *storedChunk) load(page *storedPage, r *run) (err error) {
	reader := &s.reader
	if d := s.dictionary; d != nil && !page.isPlain() {
		if err := reader.readDictionary(&d.header.DictionaryPageHeader.V, d.body, int(d.header.UncompressedPageSize)); err != nil {
			return err
		}
		s.dictionary = nil
		s.lookup.reset(&reader.lookup)
	}
	reader.later = int64(page.count())
	if err := reader.startV1(&page.header.DataPageHeader.V, page.body, int(page.header.UncompressedPageSize)); err != nil {
		return err
	}
	*r = run{count: page.count(), values: page.count(), isPlain: page.isPlain()}
	if err := s.loadLevels(r); err != nil {
		return err
	}
	switch {
	case r.values > 0 && len(reader.plain) == 0:
		return errShortPage
	case !r.isPlain:
		s.numbers = resize(s.numbers, r.values)
		r.lookup, r.indexes = &s.lookup, s.numbers
		return reader.indexes.read(r.indexes)
	case s.leaf.physical == format.Boolean:
		s.bools.Reset()
		_, err = decodeBools(&s.bools, reader.plain, r.values)
		r.plain = unsafecast.Slice[byte](s.bools.Bools)
	default:
		r.plain = reader.plain
	}
	return err
}

func (s *storedChunk) loadLevels(r *run) error {
	if s.leaf.rep > 0 {
		s.reps = resize(s.reps, r.count)
		if r.reps = s.reps; s.readLevels(&s.reader.reps, r.reps) != nil || r.reps[0] != 0 {
			return errLevels
		}
	}
	if s.leaf.def == 0 {
		return nil
	}
	present, err := s.reader.defs.skipRepeats(s.leaf.def, r.count)
	if err != nil {
		return err
	}
	s.defs = resize(s.defs, r.count)
	r.defs = s.defs
	fill(r.defs[:present], uint8(s.leaf.def))
	err = s.readLevels(&s.reader.defs, r.defs[present:])
	r.values = present + bytes.Count(r.defs[present:], []byte{uint8(s.leaf.def)})
	return err
}

func (s *storedChunk) readLevels(h *hybrid, levels []uint8) error {
	for len(levels) > 0 {
		s.numbers = resize(s.numbers, min(len(levels), stride))
		if err := h.read(s.numbers); err != nil {
			return err
		}
		out := levels[:len(s.numbers)]
		for i, level := range s.numbers {
			out[i] = uint8(level)
		}
		levels = levels[len(out):]
	}
	return nil
}

// copyPage adds a page of plain values as it is.
func (c *columnWriter) copyPage(page *storedPage) error {
	if err := c.stopIndexing(); err != nil {
		return err
	}
	c.pages = append(c.pages, c.store.add(nil, page.all))
	c.plainPages++
	c.chunk.Values += int64(page.count())
	c.chunkNulls += page.header.DataPageHeader.V.Statistics.NullCount
	c.chunk.CompressedSize += int64(len(page.all))
	c.chunk.UncompressedSize += int64(len(page.all)-len(page.body)) + int64(page.header.UncompressedPageSize)
	return nil
}
