// Package logfile is the format of Hudi's log files: a run of blocks, each of them
//
//	"#HUDI#"
//	int64  size of all that follows
//	int32  format version, 1
//	int32  block type
//	       header: int32 count, then for each entry int32 key, int32 length, UTF-8 value
//	int64  content length
//	       content
//	       footer, like the header
//	int64  size + 6
//
// Integers are big-endian. Which blocks count is the timeline's to say, not the file's.
package logfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Magic starts each block.
const Magic = "#HUDI#"

// FormatVersion is the one version of the block layout.
const FormatVersion = 1

// BlockType says what a block holds.
type BlockType int32

// The block types.
const (
	CommandBlock BlockType = iota
	DeleteBlock
	// CorruptBlock stands for bytes that are no block, such as a failed write leaves.
	CorruptBlock
	AvroBlock
	HFileBlock
	ParquetBlock
	CDCBlock
)

// HeaderKey names an entry of a block's header.
type HeaderKey int32

// The header keys.
const (
	HeaderInstant   HeaderKey = iota // the commit that wrote the block
	HeaderTarget                     // the commit that a command rolls back
	HeaderSchema                     // Avro, with meta columns
	HeaderCommand                    // RollbackCommand
	HeaderCompacted                  // the commits whose blocks this one stands in for, with commas
	HeaderPositions                  // the rows of the base file that the block changes
	HeaderBlockID
	HeaderPartial       // "true" if rows hold only the columns that changed
	HeaderPositionsBase // the instant of the base file that HeaderPositions is about
)

// RollbackCommand is the HeaderCommand of a block that cancels the earlier blocks of its target.
const RollbackCommand = "0"

// Header is a block's header.
type Header map[HeaderKey]string

// Block is a block without its content.
type Block struct {
	Type   BlockType
	Header Header
	// Start and End are its place in the file.
	Start, End int64

	contentStart, contentSize int64
}

// Content returns the block's content, given its file.
func (b Block) Content(file io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(file, b.contentStart, b.contentSize)
}

const (
	prefixSize = int64(len(Magic) + 8)
	// leastSize is that of a block with no header, content or footer.
	leastSize = 4 + 4 + 4 + 8 + 4 + 8
	// maxHeaderSize is far above any schema, or bitmap of positions, that a header holds.
	maxHeaderSize = 64 << 20
	// maxFalseStarts bounds the work on a file that is full of magic and holds no block.
	maxFalseStarts = 1 << 16
)

// Scan lists the blocks of a file. As in Hudi, what is not a whole block is a CorruptBlock that
// reaches to the next magic.
func Scan(file io.ReaderAt, size int64) ([]Block, error) {
	var blocks []Block
	search := bufio.NewReader(nil)
	for at, falseStarts := int64(0), 0; at < size; {
		end, err := blockEnd(file, at, size)
		if err != nil {
			return nil, err
		}
		block := Block{Type: CorruptBlock, Start: at, End: end}
		if end > 0 {
			err = block.readHeader(file)
		} else if falseStarts++; falseStarts > maxFalseStarts {
			err = errors.New("the file has too many corrupt blocks")
		} else {
			search.Reset(io.NewSectionReader(file, at+1, size-at-1))
			block.End, err = nextMagic(search, at+1)
		}
		if err != nil {
			return nil, fmt.Errorf("block at byte %d: %w", at, err)
		}
		blocks, at = append(blocks, block), block.End
	}
	return blocks, nil
}

// readAt reads n bytes, or as many as there are before size.
func readAt(file io.ReaderAt, at, n, size int64) ([]byte, error) {
	data := make([]byte, min(n, size-at))
	_, err := io.ReadFull(io.NewSectionReader(file, at, int64(len(data))), data)
	return data, err
}

// blockEnd returns where the block at an offset ends, or 0 if no whole block is there.
func blockEnd(file io.ReaderAt, at, size int64) (int64, error) {
	prefix, err := readAt(file, at, prefixSize, size)
	if err != nil || int64(len(prefix)) < prefixSize || !bytes.HasPrefix(prefix, []byte(Magic)) {
		return 0, err
	}
	length := int64(binary.BigEndian.Uint64(prefix[len(Magic):]))
	if length < leastSize || length > size-at-prefixSize {
		return 0, nil
	}
	end := at + prefixSize + length
	trailer, err := readAt(file, end-8, 8, size)
	if err != nil || int64(binary.BigEndian.Uint64(trailer)) != length+int64(len(Magic)) {
		return 0, err
	}
	// Hudi also wants magic to follow, and so loses a good block to garbage after it.
	return end, nil
}

// nextMagic returns the offset of the next magic, or of the end.
func nextMagic(r *bufio.Reader, at int64) (int64, error) {
	for {
		window, err := r.Peek(r.Size())
		if i := bytes.Index(window, []byte(Magic)); i >= 0 {
			return at + int64(i), nil
		}
		if errors.Is(err, io.EOF) {
			return at + int64(len(window)), nil
		} else if err != nil {
			return 0, err
		}
		skipped, _ := r.Discard(len(window) - len(Magic) + 1) // they are buffered
		at += int64(skipped)
	}
}

func (b *Block) readHeader(file io.ReaderAt) error {
	size := b.End - b.Start - prefixSize
	r := newStream(io.NewSectionReader(file, b.Start+prefixSize, size), 8<<10)
	if version := r.int32(); r.err == nil && version != FormatVersion {
		return fmt.Errorf("log format version %d: %w", version, errors.ErrUnsupported)
	}
	b.Type, b.Header = BlockType(r.int32()), Header{}
	for n := r.int32(); n > 0 && r.err == nil; n-- {
		key, length := HeaderKey(r.int32()), r.int32()
		if size-r.left+length > maxHeaderSize {
			return errors.New("its header is too large")
		}
		b.Header[key] = string(r.bytes(length))
	}
	b.contentSize = r.int64()
	b.contentStart = b.End - r.left
	if r.err == nil && (b.contentSize < 0 || b.contentSize > r.left) {
		return errTruncated
	}
	return r.err
}
