// Package wire maps Go structs to Thrift's binary protocol.
//
// A struct is a run of fields and a zero byte. Numbers are big-endian.
//
//	field   type:1 id:2 value
//	string  length:4 bytes
//	list    type:1 length:4 values
//	map     key type:1 value type:1 length:4 pairs
//
// Go fields are numbered by position from 1. A tag such as `thrift:"7,optional"` restarts the count
// at 7, and either part may be left out. Unset differs from empty, as it does in Java:
//
//	Go type              left out when
//	pointer, slice, map  nil, unless tagged required
//	string, Encoded      empty, unless tagged required
//	number, bool         zero and tagged optional
//	struct               never
//
// Two more tags apply to slices: map sends key-value structs as a map, for keys that Go cannot hash,
// and repeats says that a message often holds the same list many times over, so that it is encoded
// or decoded once and copied. Its elements must hold no pointers, slices or maps.
package wire

import (
	"errors"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxDepth bounds nesting. Hive's deepest message has about ten levels.
const maxDepth = 64

var (
	// ErrMalformed marks bytes that are not Thrift's binary protocol.
	ErrMalformed = errors.New("malformed Thrift message")
	// ErrTooLarge marks a message beyond a limit of size or nesting.
	ErrTooLarge = errors.New("oversized Thrift message")
)

// Extra keeps what a struct's other fields cannot, so that the struct is encoded as it was decoded.
type Extra struct {
	// Zero has bit n set if field n is sent even when it is empty or zero.
	Zero uint64
	// Unknown holds the encoded fields that the struct does not declare.
	Unknown string
}

// Keep makes the field with this id be sent even when it is empty or zero.
func (e *Extra) Keep(id int) { e.Zero |= 1 << id }

// Kept reports whether the field with this id is sent even when it is empty or zero.
func (e Extra) Kept(id int) bool { return e.Zero&(1<<id) != 0 }

// Encoded is a struct T in wire form. It passes through Append and Decode as it is.
type Encoded[T any] string

// Encode returns the wire form of a struct.
func Encode[T any](value *T) Encoded[T] { return Encoded[T](Append(make([]byte, 0, 512), value)) }

// Decode returns the struct, or nil if e is empty.
func (e Encoded[T]) Decode() (*T, error) {
	if e == "" {
		return nil, nil
	}
	value := new(T)
	return value, Decode(string(e), value)
}

func (Encoded[T]) encodedStruct() {}

type encodedStruct interface{ encodedStruct() }

// fixedSize is the size of a value of each type that has one.
var fixedSize = [256]int8{
	thrift.BOOL: 1, thrift.BYTE: 1, thrift.I16: 2, thrift.I32: 4, thrift.I64: 8, thrift.DOUBLE: 8, thrift.UUID: 16,
}
