package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/skep-lake/skep/internal/spill"
	"github.com/skep-lake/skep/internal/wire"
)

// spillSize is how much of a list stays in memory.
const spillSize = 8 << 20

// List is a query's result as a Thrift list of T, which must be closed.
//
// A reply starts with its length, and a slow client must not hold a PostgreSQL connection. So the whole
// result is read first, into memory or, past spillSize, an unlinked temporary file. It is kept as
// records, each a run of elements or one element without its prefix:
//
//	length:4 prefix:4 bytes
//
// Prefixes, which are most of a partition, are kept once and put back as the list is written.
type List[T any] struct {
	count    int
	prefixes []string
	records  []byte
	// pooled is where records came from, or nil if they are shared with a cache.
	pooled *[]byte
	file   *os.File
}

var recordBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newList[T any]() *List[T] {
	pooled := recordBuffers.Get().(*[]byte)
	return &List[T]{prefixes: []string{""}, records: (*pooled)[:0], pooled: pooled}
}

// begin starts a record, whose bytes the caller appends to records before it calls end.
func (l *List[T]) begin(prefix int) (start int) {
	l.records = binary.LittleEndian.AppendUint64(l.records, uint64(prefix)<<32)
	return len(l.records)
}

func (l *List[T]) end(start, elements int) (err error) {
	binary.LittleEndian.PutUint32(l.records[start-8:], uint32(len(l.records)-start))
	if l.count += elements; len(l.records) < spillSize && (l.file == nil || len(l.records) < spillSize/16) {
		return nil
	}
	if l.file == nil {
		if l.file, err = spill.CreateUnnamed(""); err != nil {
			return err
		}
	}
	_, err = l.file.Write(l.records)
	l.records = l.records[:0]
	return err
}

// addEncoded adds one element that is already in wire form.
func (l *List[T]) addEncoded(values [][]byte) error {
	start := l.begin(0)
	l.records = append(l.records, values[0]...)
	return l.end(start, 1)
}

// addNames adds strings that are separated by newlines, which no name holds.
func (l *List[T]) addNames(values [][]byte) error {
	if len(values[0]) == 0 {
		return nil
	}
	start, count := l.begin(0), 0
	for name := range bytes.SplitSeq(values[0], []byte{'\n'}) {
		l.records = wire.AppendString(l.records, name)
		count++
	}
	return l.end(start, count)
}

// Len returns the number of elements.
func (l *List[T]) Len() int { return l.count }

// Size returns about how much memory the list holds.
func (l *List[T]) Size() int {
	size := len(l.records)
	if l.file != nil {
		size = spillSize
	}
	for _, prefix := range l.prefixes {
		size += len(prefix)
	}
	return size
}

// Write writes the list with its header.
func (l *List[T]) Write(w *bufio.Writer) error {
	elem := thrift.TType(thrift.STRUCT)
	if _, isString := any((*T)(nil)).(*string); isString {
		elem = thrift.STRING
	}
	_, _ = w.Write(wire.AppendListHeader(w.AvailableBuffer(), elem, l.count)) // a bufio.Writer's errors stick
	if l.file != nil {
		if err := l.writeSpilled(w); err != nil {
			return err
		}
	}
	for rest := l.records; len(rest) > 0; {
		end := 8 + int(binary.LittleEndian.Uint32(rest))
		if err := l.writeRecord(w, rest[:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

func (l *List[T]) writeRecord(w *bufio.Writer, record []byte) error {
	_, _ = w.WriteString(l.prefixes[binary.LittleEndian.Uint32(record[4:])])
	_, err := w.Write(record[8:])
	return err
}

func (l *List[T]) writeSpilled(w *bufio.Writer) error {
	records := bufio.NewScanner(io.NewSectionReader(l.file, 0, 1<<62))
	records.Buffer(make([]byte, 256<<10), 1<<30)
	records.Split(func(data []byte, _ bool) (int, []byte, error) {
		if len(data) < 8 || len(data) < 8+int(binary.LittleEndian.Uint32(data)) {
			return 0, nil, nil
		}
		end := 8 + int(binary.LittleEndian.Uint32(data))
		return end, data[:end], nil
	})
	for records.Scan() {
		if err := l.writeRecord(w, records.Bytes()); err != nil {
			return err
		}
	}
	return records.Err()
}

// Close releases the list. It may be called on nil, and more than once.
func (l *List[T]) Close() {
	if l == nil {
		return
	}
	if l.pooled != nil {
		*l.pooled = l.records
		recordBuffers.Put(l.pooled)
	}
	if l.file != nil {
		l.file.Close()
	}
	*l = List[T]{}
}

// encoded closes the list and returns its wire form.
func (l *List[T]) encoded(buffer int) (string, error) {
	defer l.Close()
	var b strings.Builder
	w := bufio.NewWriterSize(&b, buffer)
	err := errors.Join(l.Write(w), w.Flush())
	return b.String(), err
}

// Collect decodes and closes a list. It takes a method's results as they are: Collect(s.TableNames(...)).
func Collect[T any](l *List[T], err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	data, err := l.encoded(4 << 10)
	var all []T
	if err == nil {
		err = wire.Decode(data, &all)
	}
	return all, err
}
