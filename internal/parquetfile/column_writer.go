package parquetfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/lists"
)

// maxPageValues bounds a page of indexes or nulls, which would hardly ever fill up.
const maxPageValues = 32 << 10

// pagesUntried follow a page that Snappy could not shrink. Finding that out is slower than compressing.
const pagesUntried = 7

// columnWriter makes the pages of one leaf, for one row group at a time.
type columnWriter struct {
	leaf  *node
	store *pageStore

	// The open page. Where a column is flat, defs stops at its last null.
	count, nulls int
	reps, defs   []uint8
	indexes      []int32
	plain        []byte

	// The chunk so far. It starts with pages of indexes, and has plain ones once indexing stops.
	indexing                 bool
	dictionary               dictionary
	bounds                   bounds
	pages                    [][]byte
	indexedPages, plainPages int32
	chunk                    chunk
	chunkNulls               int64
	untried                  int // pages still to be stored as they are
}

// columnWriters holds all those of a file together, so that each leaf gets buffers of the size that it needs.
var columnWriters = sync.Pool{New: func() any { return new([]*columnWriter) }}

func (c *columnWriter) start(leaf *node, store *pageStore) *columnWriter {
	c.leaf, c.store = leaf, store
	c.startChunk()
	return c
}

func (c *columnWriter) startPage() {
	c.count, c.nulls, c.reps, c.defs, c.indexes, c.plain = 0, 0, c.reps[:0], c.defs[:0], c.indexes[:0], c.plain[:0]
}

func (c *columnWriter) startChunk() {
	c.startPage()
	layout := batch.LayoutOf(c.leaf.Type)
	c.indexing = layout != batch.BoolLayout && layout != batch.WideLayout
	c.dictionary.reset(c.leaf)
	c.bounds.reset(c.leaf)
	clear(c.pages)
	c.pages, c.indexedPages, c.plainPages, c.chunkNulls, c.untried = c.pages[:0], 0, 0, 0, 0
	c.chunk = chunk{Type: c.leaf.physical, Path: c.leaf.path, Codec: codecIDs[c.store.codec]}
}

// pending estimates what the open page and the dictionary will take in the file.
func (c *columnWriter) pending() int {
	values := len(c.plain) + len(c.dictionary.values.Data) + len(c.dictionary.keys)*max(c.leaf.size, 4)
	if c.store.codec != Uncompressed {
		values = values * 2 / 3
	}
	return values + len(c.indexes)*c.indexWidth()/8 + (len(c.reps)+len(c.defs))/4
}

func (c *columnWriter) indexWidth() int { return bits.Len(uint(max(len(c.dictionary.keys), 2) - 1)) }

// write adds whole rows: their levels, and the values of those that have one. Nil levels stand for a
// flat column without nulls.
func (c *columnWriter) write(reps, defs []uint8, values *batch.Vector) error {
	n := values.Len()
	if c.indexing {
		var added []int32
		if c.indexes, added = extend(c.indexes, n); !c.dictionary.index(added, values) {
			c.indexes = c.indexes[:len(c.indexes)-n]
			if err := c.stopIndexing(); err != nil {
				return err
			}
		}
	}
	if !c.indexing {
		c.plain = appendPlain(c.plain, c.leaf, values)
		c.bounds.add(values)
	}
	if len(defs) > 0 {
		c.addLevels(reps, defs, n)
	} else {
		c.count += n
	}
	switch {
	case c.indexing && !c.dictionary.pays():
		return c.stopIndexing()
	case c.fullness() >= 1:
		return c.flushPage()
	default:
		return nil
	}
}

func (c *columnWriter) addLevels(reps, defs []uint8, values int) {
	c.padDefs()
	c.reps, c.defs = append(lists.Grow(c.reps, len(reps)), reps...), append(lists.Grow(c.defs, len(defs)), defs...)
	c.count, c.nulls = c.count+len(defs), c.nulls+len(defs)-values
}

// fullness is 1 when the open page has reached the size at which it should end.
func (c *columnWriter) fullness() float64 {
	return max(float64(len(c.plain))/float64(c.store.pageSize), float64(c.count)/float64(min(maxPageValues, c.store.pageSize)))
}

func (c *columnWriter) padDefs() {
	var present []uint8
	c.defs, present = extend(c.defs, c.count-len(c.defs))
	fill(present, uint8(c.leaf.def))
}

func (c *columnWriter) stopIndexing() error {
	err := c.flushPage()
	if c.indexing {
		c.indexing, c.untried = false, 0
	}
	return err
}

// pageBuffers is the working memory of whoever is making a page.
type pageBuffers struct{ page, runs, compressed []byte }

var pageBufferPool = sync.Pool{New: func() any { return new(pageBuffers) }}

// flushPage ends the open page. One of long values or lists may have passed its size many times over in
// a single write, and is then cut, since a patch compresses each page that it touches whole.
func (c *columnWriter) flushPage() error {
	if c.count == 0 {
		return nil
	}
	// Not every reader takes an empty dictionary.
	if c.indexing = c.indexing && len(c.dictionary.keys) > 0; len(c.defs) > 0 {
		c.padDefs()
	}
	rest := run{count: c.count, values: c.count - c.nulls, reps: c.reps, defs: c.defs, indexes: c.indexes, isPlain: !c.indexing, plain: c.plain}
	c.startPage()
	rows := rest.count
	if c.leaf.rep > 0 {
		rows = bytes.Count(rest.reps, []byte{0})
	}
	for pages := min(rows, len(rest.plain)/c.store.pageSize); pages > 1; pages-- {
		var page run
		if err := rest.cut(c.leaf, rows/pages, &page); err != nil {
			return err
		}
		if err := c.addPage(&page); err != nil {
			return err
		}
		rows -= rows / pages
	}
	return c.addPage(&rest)
}

func (c *columnWriter) addPage(r *run) error {
	buffers := pageBufferPool.Get().(*pageBuffers)
	defer pageBufferPool.Put(buffers)
	if err := c.encodePage(r, buffers); err != nil {
		return err
	}
	nulls := int64(r.count - r.values)
	header := format.DataPageHeader{
		NumValues: int32(r.count), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: nulls},
	}
	if c.indexing {
		header.Encoding = plainDictionary
		c.indexedPages++
	} else {
		c.plainPages++
	}
	c.chunk.Values += int64(r.count)
	c.chunkNulls += nulls
	page, err := c.seal(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, buffers)
	c.pages = append(c.pages, page)
	return err
}

func (c *columnWriter) encodePage(r *run, b *pageBuffers) (err error) {
	b.page = b.page[:0]
	if err := b.appendLevels(r.reps, c.leaf.rep, r.count); err != nil {
		return err
	}
	if err := b.appendLevels(r.defs, c.leaf.def, r.count); err != nil {
		return err
	}
	switch {
	case c.indexing:
		b.runs, err = (&rle.Encoding{BitWidth: c.indexWidth()}).EncodeInt32(b.runs, r.indexes)
		b.page = append(append(b.page, byte(c.indexWidth())), b.runs...)
	case c.leaf.physical == format.Boolean:
		b.page = appendBits(b.page, r.plain)
	default:
		b.page = append(b.page, r.plain...)
	}
	return err
}

// appendLevels takes no levels to mean that all count of them are the highest.
func (b *pageBuffers) appendLevels(levels []uint8, highest int32, count int) (err error) {
	switch {
	case highest == 0:
		return nil
	case len(levels) == 0:
		b.runs = append(binary.AppendUvarint(b.runs[:0], uint64(count)<<1), byte(highest))
	default:
		b.runs, err = (&rle.Encoding{BitWidth: levelWidth(highest)}).EncodeLevels(b.runs, levels)
	}
	b.page = appendByteArray(b.page, b.runs)
	return err
}

// seal compresses b.page and stores it behind its header.
func (c *columnWriter) seal(header format.PageHeader, b *pageBuffers) (page []byte, err error) {
	if err = c.compress(b); err != nil {
		return nil, err
	}
	if size := max(len(b.page), len(b.compressed)); size > maxPageSize {
		return nil, fmt.Errorf("one row takes %d bytes, and the limit is %d", size, maxPageSize)
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(b.page)), int32(len(b.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(b.compressed))
	encoded, err := thrift.Marshal(&compact, &header)
	c.chunk.UncompressedSize += int64(len(encoded) + len(b.page))
	c.chunk.CompressedSize += int64(len(encoded) + len(b.compressed))
	return c.store.add(encoded, b.compressed), err
}

func (c *columnWriter) compress(b *pageBuffers) (err error) {
	const fairSample = 16 << 10
	if c.untried > 0 && len(b.page) > 0 {
		b.compressed = snappyLiteral(b.compressed, b.page)
		c.untried--
		return nil
	}
	b.compressed, err = c.store.codec.compress(b.compressed, b.page)
	if c.store.codec == Snappy && len(b.page) >= fairSample && len(b.compressed) >= len(b.page) {
		c.untried = pagesUntried
	}
	return err
}

// finishChunk returns the pages of a chunk that will start at an offset, and its entry in the footer.
func (c *columnWriter) finishChunk(offset int64) ([][]byte, chunk, error) {
	if err := c.flushPage(); err != nil {
		return nil, chunk{}, err
	}
	pages := c.pages
	c.chunk.DataOffset, c.chunk.Encodings = offset, []format.Encoding{format.RLE}
	if c.indexedPages > 0 {
		page, err := c.dictionaryPage()
		if err != nil {
			return nil, chunk{}, err
		}
		pages = append([][]byte{page}, pages...)
		c.chunk.DictionaryOffset, c.chunk.DataOffset = offset, offset+int64(len(page))
		c.chunk.PageCounts = []format.PageEncodingStats{{PageType: format.DictionaryPage, Encoding: plainDictionary, Count: 1}}
		c.countPages(plainDictionary, c.indexedPages)
		c.bounds.add(&c.dictionary.values)
	}
	if c.plainPages > 0 {
		c.countPages(format.Plain, c.plainPages)
	}
	c.chunk.Statistics = c.bounds.statistics(c.leaf, c.chunkNulls)
	return pages, c.chunk, nil
}

// countPages lets a reader tell whether the dictionary has every value, and so can be filtered by.
func (c *columnWriter) countPages(encoding format.Encoding, n int32) {
	c.chunk.Encodings = append(c.chunk.Encodings, encoding)
	c.chunk.PageCounts = append(c.chunk.PageCounts, format.PageEncodingStats{PageType: format.DataPage, Encoding: encoding, Count: n})
}

func (c *columnWriter) dictionaryPage() ([]byte, error) {
	buffers := pageBufferPool.Get().(*pageBuffers)
	defer pageBufferPool.Put(buffers)
	buffers.page, c.untried = appendPlain(buffers.page[:0], c.leaf, &c.dictionary.values), 0
	header := format.DictionaryPageHeader{NumValues: int32(len(c.dictionary.keys)), Encoding: plainDictionary}
	return c.seal(format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, buffers)
}
