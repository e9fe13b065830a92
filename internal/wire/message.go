package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"unsafe"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/dustin/go-humanize"
)

// minRead is the least room offered to a read, and so about all that an idle connection holds.
const minRead = 4 << 10

const maxCallList = 2_000_000

// Message is one call or reply.
type Message struct {
	Name string
	Type thrift.TMessageType
	Seq  int32
	// Body is the encoded struct of arguments or results.
	Body string
}

// ApplicationError is the body of a message of type EXCEPTION.
type ApplicationError struct {
	Message string
	Type    int32
}

// AppendMessageHeader starts a message, whose body must follow.
func AppendMessageHeader(b []byte, name string, typ thrift.TMessageType, seq int32) []byte {
	b = binary.BigEndian.AppendUint32(b, thrift.VERSION_1|uint32(typ))
	return binary.BigEndian.AppendUint32(AppendString(b, name), uint32(seq))
}

// Reader splits an unframed stream into messages.
type Reader struct {
	source  io.Reader
	limit   int
	maxList int
	// buf starts at the next message. Its bytes are never overwritten, so strings may point into it.
	buf []byte
}

// NewReader returns a Reader that refuses messages of more than limit bytes.
func NewReader(source io.Reader, limit int) *Reader { return &Reader{source: source, limit: limit} }

// NewCallReader is NewReader for a server, which also refuses a list or map that is longer than any that
// an engine sends.
func NewCallReader(source io.Reader, limit int) *Reader {
	return &Reader{source: source, limit: limit, maxList: maxCallList}
}

// Wait blocks until the next message has begun to arrive.
func (r *Reader) Wait() error {
	_, err := r.more(1)
	return err
}

// Next returns the next message. After an error the stream is unusable, and the message holds as
// much of the header as was read.
func (r *Reader) Next() (Message, error) {
	c := cursor{data: r.view(), more: r.more, maxList: r.maxList}
	version := uint32(c.int(4))
	if c.err == nil && version&thrift.VERSION_MASK != thrift.VERSION_1 {
		return Message{}, fmt.Errorf("%w: expected the binary protocol, unframed and without SASL or TLS", ErrMalformed)
	}
	m := Message{Type: thrift.TMessageType(version & 0xff), Name: c.string(), Seq: int32(c.int(4))}
	start := c.pos
	c.skip(thrift.STRUCT, 0)
	if c.err != nil {
		return m, c.err
	}
	m.Body = c.data[start:c.pos]
	if r.buf = r.buf[c.pos:]; c.pos > 4*minRead {
		r.buf = append([]byte(nil), r.buf...) // let a large buffer go with its message
	}
	return m, nil
}

func (r *Reader) view() string { return unsafe.String(unsafe.SliceData(r.buf), len(r.buf)) }

// more grows the buffer only as bytes arrive, so a declared length alone costs nothing.
func (r *Reader) more(n int) (string, error) {
	if n > r.limit {
		return "", fmt.Errorf("%w: the limit is %s", ErrTooLarge, humanize.IBytes(uint64(r.limit)))
	}
	for len(r.buf) < n {
		if cap(r.buf)-len(r.buf) < minRead/8 {
			growth := len(r.buf)
			if growth < 4<<20 {
				growth *= 3
			}
			r.buf = append(make([]byte, 0, len(r.buf)+max(min(growth, r.limit-len(r.buf)), minRead)), r.buf...)
		}
		read, err := r.source.Read(r.buf[len(r.buf):cap(r.buf)])
		if r.buf = r.buf[:len(r.buf)+read]; err != nil && len(r.buf) < n {
			return "", err
		}
	}
	return r.view(), nil
}
