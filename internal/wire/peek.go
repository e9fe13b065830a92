package wire

import (
	"fmt"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"
)

// Peek follows field ids into an encoded struct, taking the first element of any list on the way. It
// returns the string or 64-bit integer that it comes to, or else "". It fails if a field on the way
// stands twice, as Decode would then take the other.
func Peek(data string, path []int16) (string, error) {
	c := cursor{data: data}
	typ := thrift.TType(thrift.STRUCT)
	for _, id := range path {
		if typ != thrift.STRUCT {
			return "", nil
		}
		for typ = c.typ(); typ != thrift.STOP && int16(c.int(2)) != id; typ = c.typ() {
			c.skip(typ, 0)
		}
		if typ != thrift.STOP && c.isRepeated(typ, id) {
			return "", fmt.Errorf("%w: field %d stands twice", ErrMalformed, id)
		}
		if typ == thrift.LIST {
			if typ = c.typ(); c.length() == 0 {
				return "", nil
			}
		}
	}
	switch typ {
	case thrift.STRING:
		return c.string(), nil
	case thrift.I64:
		return strconv.FormatInt(c.int(8), 10), nil
	}
	return "", nil
}

// isRepeated looks ahead from the value of a field to the end of its struct.
func (c *cursor) isRepeated(typ thrift.TType, id int16) bool {
	for ahead := *c; ; {
		ahead.skip(typ, 0)
		if typ = ahead.typ(); typ == thrift.STOP {
			return false
		}
		if int16(ahead.int(2)) == id {
			return true
		}
	}
}
