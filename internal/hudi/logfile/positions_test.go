package logfile

import (
	"encoding/base64"
	"testing"
)

func FuzzPositions(f *testing.F) {
	// Rows 3, 4 and 5: as Hudi 1.0.2 wrote them, and as a run.
	f.Add([]byte("\x3a\x30\x00\x00\x01\x00\x00\x00\x00\x00\x02\x00\x10\x00\x00\x00\x03\x00\x04\x00\x05\x00"))
	f.Add([]byte("\x3b\x30\x00\x00\x01\x00\x00\x02\x00\x01\x00\x03\x00\x02\x00"))
	f.Add([]byte("\x3a\x30\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, bitmap []byte) {
		block := Block{Header: Header{HeaderPositions: base64.StdEncoding.EncodeToString(append([]byte(lowBitmap), bitmap...))}}
		next, err := block.Positions()
		for count, last := 0, int64(-1); err == nil && count < 1000; count++ {
			var row uint32
			if row, err = next(); err == nil && int64(row) <= last {
				t.Fatalf("row %d follows row %d", row, last)
			}
			last = int64(row)
		}
	})
}

func TestPositionsInARunThatIsNotTheSmallestForm(t *testing.T) {
	const run = "\x3b\x30\x00\x00\x01\x00\x00\x00\x00\x01\x00\x03\x00\x00\x00"
	next, err := Block{Header: Header{HeaderPositions: base64.StdEncoding.EncodeToString([]byte(lowBitmap + run))}}.Positions()
	if err != nil {
		t.Fatal(err)
	}
	row, err := next()
	if _, beyond := next(); row != 3 || err != nil || beyond == nil {
		t.Errorf("got %d, %v, and then %v", row, err, beyond)
	}
}
