package input

import (
	"math/bits"

	"github.com/skep-lake/skep/catalog/batch"
)

// Fields are short and differ in length, so a loop over their bytes ends where the processor does not
// expect it to. These functions take eight bytes at a time as one word, and hardly branch.

const (
	wordSize  = 8
	chunkSize = 64

	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// word returns the first eight bytes of a text, with the first as the lowest.
func word(text string) uint64 {
	_ = text[7]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

// above sets the high bit of each byte that is above a limit, which is below 128. Other bits mean nothing.
func above(w, limit uint64) uint64 { return w | (w&^highBits + (0x7f-limit)*eachByte) }

// findEnds sets a bit for each byte of a chunk that is the delimiter, or a control character up to CR.
func findEnds(chunk string, delimiter byte) uint64 {
	const gather = 0x0002040810204081 // moves the eight high bits into the top byte
	delimiters := uint64(delimiter) * eachByte
	in := func(text string) uint64 {
		w := word(text)
		return (highBits &^ (above(w, '\r') & above(w^delimiters, 0))) * gather >> 56
	}
	_ = chunk[chunkSize-1]
	return in(chunk) | in(chunk[8:])<<8 | in(chunk[16:])<<16 | in(chunk[24:])<<24 |
		in(chunk[32:])<<32 | in(chunk[40:])<<40 | in(chunk[48:])<<48 | in(chunk[56:])<<56
}

// readShort is readPlain for a field of up to eight bytes with no sign.
func readShort(text string, field batch.Span) (n plainNumber, ok bool) {
	size := int(field.End - field.Start)
	if size == 0 || size > wordSize || field.End < wordSize {
		return n, false
	}
	// The field ends the word, and zeros take the place of what is before it.
	before := uint(wordSize-size) * 8 & 63
	w := (word(text[field.End-wordSize:]) ^ '0'*eachByte) >> before << before
	n.whole = size
	if others := above(w, 9) & highBits; others != 0 {
		point := uint(bits.TrailingZeros64(others)) & 56
		n.scale = wordSize - 1 - int(point/8)
		if n.whole -= n.scale + 1; others&(others-1) != 0 || byte(w>>point) != '.'^'0' || n.scale == 0 || n.whole == 0 {
			return plainNumber{}, false
		}
		w = w>>point>>8<<8<<point | w&(1<<point-1)<<8
	}
	w = (w * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	w = (w * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	n.digits = int64(w * (10000<<32 + 1) >> 32)
	return n, true
}
