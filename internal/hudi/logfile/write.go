package logfile

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"sync"
	"unicode/utf16"
)

// The content versions that are written.
const (
	// KryoDeletes is the delete block that every Java release reads.
	KryoDeletes = 2
	// AvroDeletes is the delete block of Hudi 0.14 and later, and the only one that hudi-rs reads.
	AvroDeletes = 3

	writtenData = 3
)

// frame returns what goes before and after content of some size.
func frame(kind BlockType, header Header, size int) (head, tail []byte) {
	const tailSize = 4 + 8
	order := binary.BigEndian
	head = order.AppendUint64([]byte(Magic), 0)
	afterSize := len(head)
	head = order.AppendUint32(order.AppendUint32(order.AppendUint32(head, FormatVersion), uint32(kind)), uint32(len(header)))
	for _, key := range slices.Sorted(maps.Keys(header)) {
		head = append(order.AppendUint32(order.AppendUint32(head, uint32(key)), uint32(len(header[key]))), header[key]...)
	}
	head = order.AppendUint64(head, uint64(size))
	rest := len(head) - afterSize + size + tailSize
	order.PutUint64(head[len(Magic):], uint64(rest))
	tail = order.AppendUint32(nil, 0) // an empty footer
	return head, order.AppendUint64(tail, uint64(rest+len(Magic)))
}

func appendBlock(dst []byte, kind BlockType, header Header, content []byte) []byte {
	head, tail := frame(kind, header, len(content))
	return slices.Concat(dst, head, content, tail)
}

const chunkSize = 256 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// RecordBuffer collects the Avro records of a data block. It keeps them in pooled chunks, since one
// growing slice would spend more time on fresh memory than the records take to encode.
type RecordBuffer struct {
	chunks      []*[chunkSize]byte
	size, count int
}

// Add copies in a record.
func (r *RecordBuffer) Add(record []byte) {
	r.add(binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(len(record))))
	r.add(record)
	r.count++
}

func (r *RecordBuffer) add(data []byte) {
	for len(data) > 0 {
		if r.size == len(r.chunks)*chunkSize {
			r.chunks = append(r.chunks, chunks.Get().(*[chunkSize]byte))
		}
		n := copy(r.chunks[len(r.chunks)-1][r.size%chunkSize:], data)
		r.size, data = r.size+n, data[n:]
	}
}

// Size returns the bytes collected.
func (r *RecordBuffer) Size() int { return r.size }

// WriteBlock writes a data block of the records, and forgets them.
func (r *RecordBuffer) WriteBlock(out io.Writer, instant, schema string) error {
	start := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, writtenData), uint32(r.count))
	head, tail := frame(AvroBlock, Header{HeaderInstant: instant, HeaderSchema: schema}, len(start)+r.size)
	parts := [][]byte{append(head, start...)}
	for i, chunk := range r.chunks {
		parts = append(parts, chunk[:min(chunkSize, r.size-i*chunkSize)])
		defer chunks.Put(chunk)
	}
	*r = RecordBuffer{}
	for _, part := range append(parts, tail) {
		if _, err := out.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// AppendRollbackBlock appends a block that cancels the earlier blocks of the instant target.
func AppendRollbackBlock(dst []byte, instant, target string) []byte {
	return appendBlock(dst, CommandBlock, Header{HeaderInstant: instant, HeaderTarget: target, HeaderCommand: RollbackCommand}, nil)
}

// AppendDeleteBlock appends a block that deletes at least one key whatever its ordering value: each
// delete has the value int 0, the only one on which all releases agree.
func AppendDeleteBlock(dst []byte, instant string, version int, partition string, keys [][]byte) []byte {
	content := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(version)), 0)
	start := len(content)
	if version == AvroDeletes {
		content = appendAvroDeletes(content, partition, keys)
	} else {
		content = appendKryoDeletes(content, partition, keys)
	}
	binary.BigEndian.PutUint32(content[start-4:], uint32(len(content)-start))
	return appendBlock(dst, DeleteBlock, Header{HeaderInstant: instant}, content)
}

func appendAvroDeletes(dst []byte, partition string, keys [][]byte) []byte {
	const stringBranch, intBranch = 1, 2
	long := binary.AppendVarint
	dst = long(dst, int64(len(keys)))
	for _, key := range keys {
		dst = append(long(long(dst, stringBranch), int64(len(key))), key...)
		dst = append(long(long(dst, stringBranch), int64(len(partition))), partition...)
		dst = long(long(dst, intBranch), 0)
	}
	return long(dst, 0)
}

func appendKryoDeletes(dst []byte, partition string, keys [][]byte) []byte {
	const (
		byName, newObject, intClass = 1, 1, 2
		model                       = "org.apache.hudi.common.model."
	)
	classes := [][]byte{[]byte("[L" + model + "DeleteRecord;"), []byte(model + "DeleteRecord"), []byte(model + "HoodieKey")}
	object := func(class byte) {
		if dst = append(dst, byName, class); classes[class] != nil {
			dst, classes[class] = appendKryoString(dst, classes[class]), nil // named on first use only
		}
		dst = append(dst, newObject)
	}
	path := appendKryoString([]byte{newObject}, []byte(partition))
	object(0)
	dst = binary.AppendUvarint(dst, uint64(len(keys)+1))
	for _, key := range keys {
		object(1)
		object(2)
		dst = append(appendKryoString(append(append(dst, path...), newObject), key), intClass, 0)
	}
	return dst
}

func appendKryoString(dst, text []byte) []byte {
	if len(text) >= 2 && len(text) < 64 && slices.Max(text) < 0x80 {
		dst = append(dst, text...)
		dst[len(dst)-1] |= 0x80
		return dst
	}
	units := utf16.Encode([]rune(string(text)))
	if length := len(units) + 1; length < 0x40 {
		dst = append(dst, 0x80|byte(length))
	} else {
		dst = binary.AppendUvarint(append(dst, 0xc0|byte(length&0x3f)), uint64(length>>6))
	}
	// This is UTF-8, but of each UTF-16 unit alone.
	for _, unit := range units {
		switch {
		case unit < 0x80:
			dst = append(dst, byte(unit))
		case unit < 0x800:
			dst = append(dst, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			dst = append(dst, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	return dst
}
