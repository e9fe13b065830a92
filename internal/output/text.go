package output

import (
	"bytes"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/formula"
)

// csvFormat says how CSV is printed.
type csvFormat struct {
	// escaping is called for each text that is escaped for spreadsheets. If it is nil, none is.
	escaping func()
}

func (c csvFormat) appendHeader(dst []byte, columns schema.Schema) []byte {
	for i, f := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = c.appendText(dst, []byte(f.Name))
	}
	return append(dst, '\n')
}

// appendRows writes null as nothing and the empty string as "", which encoding/csv cannot.
func (c csvFormat) appendRows(dst []byte, b *batch.Batch) []byte {
	var scratch []byte
	for row := range b.Len() {
		for _, v := range b.Columns {
			switch kind := v.Type.Kind; {
			case v.IsNull(row):
			case kind == schema.String:
				dst = c.appendText(dst, v.Bytes(row))
			case kind == schema.Binary || kind.IsNested():
				scratch = v.AppendText(scratch[:0], row)
				dst = c.appendText(dst, scratch)
			default:
				dst = v.AppendText(dst, row)
			}
			dst = append(dst, ',')
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

var isSpecialInCSV = [256]bool{',': true, '"': true, '\n': true, '\r': true}

func (c csvFormat) appendText(dst, text []byte) []byte {
	if c.escaping != nil && formula.Is(text) {
		c.escaping()
		return appendQuoted(append(dst, '"', formula.Escape), text)
	}
	// Some readers trim spaces that are not in quotes.
	needsQuotes := len(text) == 0 || text[0] == ' ' || text[len(text)-1] == ' '
	for i := 0; i < len(text) && !needsQuotes; i++ {
		needsQuotes = isSpecialInCSV[text[i]]
	}
	if !needsQuotes {
		return append(dst, text...)
	}
	return appendQuoted(append(dst, '"'), text)
}

// appendQuoted goes on from an opening quote.
func appendQuoted(dst, text []byte) []byte {
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:quote+1]...), '"'), text[quote+1:]
	}
	return append(append(dst, text...), '"')
}

// appendJSONLines is Batch.AppendJSON with the names quoted once for all rows.
func appendJSONLines(dst []byte, b *batch.Batch) []byte {
	names := batch.NewVector(schema.Type{Kind: schema.String})
	labels := make([][]byte, len(b.Schema))
	for i, f := range b.Schema {
		names.AppendString(f.Name)
		labels[i] = append(names.AppendJSON([]byte{','}, i), ':')
	}
	labels[0][0] = '{'
	for row := range b.Len() {
		for i, v := range b.Columns {
			dst = v.AppendJSON(append(dst, labels[i]...), row)
		}
		dst = append(dst, '}', '\n')
	}
	return dst
}
