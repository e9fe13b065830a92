package input

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

func FuzzShortCutAgreesWithParse(f *testing.F) {
	for _, text := range []string{
		"0", "-12.5", "999.99", "1000", "1.", "2024-02-29", "2027-02-29", "0000-01-01", "9223372036854775807",
		"-0.0", "0.1", "123456.123456789", "2100-02-29", "2199-12-31", "1969-12-31 23:59:59.999", "2027-01-02T03:04:05.000006Z", "2027-01-02 24:00:00",
	} {
		f.Add(text)
	}
	columns := batchtest.Schema(f, "a TINYINT, b INT, c BIGINT, d DECIMAL(5, 2), e DECIMAL(18, 18), f DATE, g DOUBLE, h TIMESTAMP(3), i TIMESTAMP(6)")
	f.Fuzz(func(t *testing.T, text string) {
		for _, v := range batch.New(columns).Columns {
			if appendPlain(v, text) && (v.Parse(text) != nil || string(v.AppendText(nil, 0)) != string(v.AppendText(nil, 1))) {
				t.Fatalf("%q as %s gave %v", text, v.Type, v)
			}
		}
	})
}

func FuzzRecordsAgreeWithEncodingCSV(f *testing.F) {
	for _, text := range []string{"a,b\n1,2", "\"a\"\"\n\",,\"\"\n\n x ,\n", `"open`, strings.Repeat("a\t,,bc\"d,\"e,\n\",f\n", 20)} {
		f.Add(text)
	}
	d := newDialect(',', true, false)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "") // where the two differ on purpose
		oracle := csv.NewReader(strings.NewReader(text))
		oracle.FieldsPerRecord = -1
		for at := 0; at < len(text); {
			fields, next, err := d.record(nil, text, at, true)
			isEmpty := text[at] == '\n'
			if at = next; isEmpty {
				continue
			}
			want, wantErr := oracle.Read()
			if wantErr != nil && !errors.Is(wantErr, io.EOF) {
				return // we take more: 5" is a value
			}
			var got []string
			for _, field := range fields {
				value, _ := d.value(text, field)
				got = append(got, value)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %q (%v), want %q", got, err, want)
			}
		}
	})
}

func FuzzCursorAgreesWithJSONText(f *testing.F) {
	for _, text := range []string{`{"a\"":[1 ,-2e3,{"\\":"]\\\""}], "b" : null}`, `[[],{},true]`, ` 1`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !jsontext.Value(text).IsValid() {
			return
		}
		var agree func(value string)
		agree = func(value string) {
			c, oracle := new(cursor).reset(value), jsontext.NewDecoder(strings.NewReader(value))
			if first, _ := oracle.ReadToken(); first.Kind() != '{' && first.Kind() != '[' {
				return
			}
			for c.enter(); c.more(); {
				want, _ := oracle.ReadValue()
				if got := c.take(); got != string(want) {
					t.Fatalf("took %s, want %s", got, want)
				}
				agree(string(want))
			}
			if _, err := oracle.ReadValue(); err == nil {
				t.Fatalf("%s has more values", value)
			}
		}
		agree(text)
	})
}

func FuzzWordsAgreeWithBytes(f *testing.F) {
	for _, text := range []string{"12345678", "1.5", "0.04", "20915.10", ".5", "5.", "1.2.3", "-1", "1/2", "1:", "\xb1", "a,b\t\xac\r\n\x8a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		padded := "1.,99999" + text + strings.Repeat(",x", chunkSize)
		if n, ok := readShort(padded, batch.Span{Start: 8, End: uint32(8 + len(text))}); ok && n != readPlain(text) {
			t.Fatalf("%q gave %+v", text, n)
		}
		for i, ends := 0, findEnds(padded[:chunkSize], ','); i < chunkSize; i++ {
			if isEnd := padded[i] == ',' || padded[i] <= '\r'; isEnd != (ends>>i&1 == 1) {
				t.Fatalf("%q has the ends %064b", padded, ends)
			}
		}
	})
}
