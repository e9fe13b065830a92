package logfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

// lowBitmap starts a 64-bit Roaring bitmap, in the portable format, whose values all fit 32 bits: it
// has one part, whose high half is 0.
const lowBitmap = "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00"

// HasPositionsIn reports whether the block says which rows of the base file of an instant it changes.
func (b Block) HasPositionsIn(baseInstant string) bool {
	return b.Header[HeaderPositions] != "" && b.Header[HeaderPositionsBase] == baseInstant
}

// Positions returns a function that gives, for each record of the block in turn, its row in the base file.
func (b Block) Positions() (next func() (uint32, error), err error) {
	data, err := base64.StdEncoding.DecodeString(b.Header[HeaderPositions])
	data, isLow := bytes.CutPrefix(data, []byte(lowBitmap))
	if err != nil || !isLow {
		return nil, errors.New("its record positions are no bitmap of row numbers")
	}
	bitmap := roaring.New()
	if err = bitmap.UnmarshalBinary(data); err == nil {
		err = bitmap.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("its record positions: %w", err)
	}
	rows := bitmap.Iterator()
	return func() (uint32, error) {
		if !rows.HasNext() {
			return 0, errors.New("it has more records than record positions")
		}
		return rows.Next(), nil
	}, nil
}
