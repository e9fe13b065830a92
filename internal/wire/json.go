package wire

import (
	"math"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/go-json-experiment/json/jsontext"
)

var jsonTypeNames = map[thrift.TType]string{
	thrift.BOOL: `"tf"`, thrift.BYTE: `"i8"`, thrift.I16: `"i16"`, thrift.I32: `"i32"`, thrift.I64: `"i64"`, thrift.DOUBLE: `"dbl"`,
	thrift.STRING: `"str"`, thrift.STRUCT: `"rec"`, thrift.LIST: `"lst"`, thrift.SET: `"set"`, thrift.MAP: `"map"`, thrift.UUID: `"uid"`,
}

// JSON translates an encoded struct to Thrift's JSON protocol. Binary fields are taken for text, since
// the binary protocol does not tell them apart.
//
//	struct  {"1":{"str":"a"},"4":{"i32":0}}
//	list    ["str",2,"a","b"]
//	map     ["str","str",1,{"k":"v"}]
func JSON(encoded string) (string, error) {
	c := cursor{data: encoded}
	if c.skip(thrift.STRUCT, 0); c.err != nil { // this bounds the nesting
		return "", c.err
	}
	c.pos = 0
	return string(c.appendJSON(make([]byte, 0, 2*len(encoded)), thrift.STRUCT)), nil
}

func (c *cursor) appendJSON(b []byte, typ thrift.TType) []byte {
	switch typ {
	case thrift.STRING:
		return appendJSONString(b, c.string())
	case thrift.UUID:
		return appendJSONString(b, c.take(16))
	case thrift.DOUBLE:
		f := math.Float64frombits(uint64(c.int(8)))
		if special, ok := map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[strconv.FormatFloat(f, 'g', -1, 64)]; ok {
			return appendJSONString(b, special)
		}
		return strconv.AppendFloat(b, f, 'g', -1, 64)
	case thrift.STRUCT:
		b = append(b, '{')
		for t, first := c.typ(), true; t != thrift.STOP; t, first = c.typ(), false {
			if !first {
				b = append(b, ',')
			}
			b = append(strconv.AppendInt(append(b, '"'), c.int(2), 10), `":{`...)
			b = append(c.appendJSON(append(append(b, jsonTypeNames[t]...), ':'), t), '}')
		}
		return append(b, '}')
	case thrift.LIST, thrift.SET:
		elem, n := c.typ(), c.length()
		b = strconv.AppendInt(appendJSONType(append(b, '['), elem), int64(n), 10)
		for range n {
			b = c.appendJSON(append(b, ','), elem)
		}
		return append(b, ']')
	case thrift.MAP:
		return c.appendJSONMap(b)
	default:
		return strconv.AppendInt(b, c.int(int(fixedSize[typ])), 10)
	}
}

func (c *cursor) appendJSONMap(b []byte) []byte {
	key, elem, n := c.typ(), c.typ(), c.length()
	b = append(strconv.AppendInt(appendJSONType(appendJSONType(append(b, '['), key), elem), int64(n), 10), ",{"...)
	for i := range n {
		if i > 0 {
			b = append(b, ',')
		}
		// Thrift quotes a number that is a key, but writes a list that is one as it is.
		if fixedSize[key] > 0 && key != thrift.UUID {
			b = append(c.appendJSON(append(b, '"'), key), '"')
		} else {
			b = c.appendJSON(b, key)
		}
		b = c.appendJSON(append(b, ':'), elem)
	}
	return append(b, "}]"...)
}

// appendJSONType names a type for an empty container that came with none.
func appendJSONType(b []byte, typ thrift.TType) []byte {
	name, ok := jsonTypeNames[typ]
	if !ok {
		name = jsonTypeNames[thrift.STRING]
	}
	return append(append(b, name...), ',')
}

// appendJSONString escapes no more than it must: Hive 3's Thrift reads no escape beyond \u00ff.
func appendJSONString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // bytes that are not UTF-8 are replaced
	return b
}
